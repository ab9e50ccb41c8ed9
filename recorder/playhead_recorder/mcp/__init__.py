"""What MCP needs of the recorder beyond one request and one reply."""
