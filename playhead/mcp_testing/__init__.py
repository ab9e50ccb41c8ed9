"""Tests MCP servers and clients with no agent's run around them.

`mock_server` serves one mock to any client, and `mock_drafting` writes a mock from a cassette.
`verify` sends a cassette's requests to a live server through `client`, and compares the answers.
"""
