"""Data as text. Whatever was recorded stays text: never markup, an escape code or a formula."""
