"""`playhead verify`: a contract test of a live MCP server against a cassette, with no agent."""
