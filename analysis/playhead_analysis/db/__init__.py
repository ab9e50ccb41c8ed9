"""Loads runs into DuckDB tables."""
