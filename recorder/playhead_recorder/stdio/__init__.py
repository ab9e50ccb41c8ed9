"""Intercepts the traffic between an agent and its stdio MCP servers.

The wrapper (`playhead wrap`) runs in place of a server. It finds its run and relays
the bytes to that run's stdio listener. A shim (`path_shims`) is a script on PATH that starts the
wrapper when the agent starts the server's usual command.
"""
