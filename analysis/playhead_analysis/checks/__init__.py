"""Assertions about a run, decided from its cassette.

A kind of check is a model in `kinds/` and a row in `rules.OnCassette`. It reads a `Context` and
returns a `Finding`; `Check.judge` then withdraws any finding that missing traffic could overturn.
"""
