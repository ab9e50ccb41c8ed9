"""Builds the report: one HTML file that needs nothing else.

`document` gathers the data as JSON, from `run_data` for each run and `side_by_side` for diffs.
`page` puts it in a file with the styles and scripts of `assets/`, which draw it in the browser.
"""
