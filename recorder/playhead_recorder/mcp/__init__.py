"""Handles what MCP needs beyond one request and one reply.

`config` reads and names a project's servers, and `oauth` recognises their logins. Over stdio and
HTTP+SSE all replies share one stream, which `demux` splits into exchanges.
"""
