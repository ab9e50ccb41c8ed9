"""Sends recorded replies to the agent."""
