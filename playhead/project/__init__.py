"""Finds a user's project, its settings and its cassettes."""
