"""Holds the kinds of check. Each is listed in `registry.OnCassette` and in docs/checks.md."""
