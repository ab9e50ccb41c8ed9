"""Answers calls from the real servers."""
