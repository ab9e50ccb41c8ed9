"""Reads and writes the protocols that agents speak.

`mcp` reads JSON-RPC messages, and `dialects` decodes each model API. `providers` lists the vendors'
hosts and variables. `outcome` judges whether an exchange succeeded, and `refusals` writes
Playhead's own errors in the caller's protocol.
"""
