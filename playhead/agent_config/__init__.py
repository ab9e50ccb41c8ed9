"""Lints a coding agent's own files, and tests its hooks."""
