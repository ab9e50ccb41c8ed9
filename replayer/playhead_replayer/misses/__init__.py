"""Explains the requests that no recording answers."""
