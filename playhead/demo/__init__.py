"""`playhead demo`: the whole loop on a small agent, with no key and no network."""
