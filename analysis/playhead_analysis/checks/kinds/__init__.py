"""The kinds of check. Each is listed in `rules.Assertion`, and described in docs/checks.md."""
