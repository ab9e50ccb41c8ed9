"""Accepts the agent's connections, and turns what arrives on them into calls."""
