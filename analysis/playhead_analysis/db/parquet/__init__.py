"""A folder of Parquet tables, as `export --to parquet` leaves it: its manifest, and reading it."""
