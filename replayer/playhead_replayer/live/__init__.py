"""Sends some calls of a replay to the real servers."""
