"""Record an AI agent's model and MCP traffic, replay it in CI, and query it in SQL."""

# Import nothing here: the stdio wrapper starts through this package, and must start at once.
