"""A small shop, for coding agents to work on."""
