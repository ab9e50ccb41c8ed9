"""The intercepting proxy: the listeners, the live upstream and the tap."""
