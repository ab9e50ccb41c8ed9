"""Traffic in bulk, and the proxies that it is sent through."""
