"""Cassettes as DuckDB tables, and the metrics and diffs made from them."""
