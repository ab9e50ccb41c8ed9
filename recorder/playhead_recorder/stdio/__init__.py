"""Gets between an agent and its stdio MCP servers."""
