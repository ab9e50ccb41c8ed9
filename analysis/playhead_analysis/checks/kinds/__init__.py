"""The kinds of check. Each is listed in `rules.OnCassette`, and described in docs/checks.md."""
