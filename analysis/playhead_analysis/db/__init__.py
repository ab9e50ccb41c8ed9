"""Loads runs into DuckDB tables, and queries them.

`tables/` declares each table, in the terms of `schema`. A `Store` holds the rows of many runs, and
a `Database` shows the selected runs as the views that users query. `index` caches a store on disk,
and `parquet_reader` opens an export in its place. `metrics` queries the views of metrics.
"""
