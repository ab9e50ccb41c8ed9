"""What Playhead knows of MCP, of model APIs and of their providers."""
