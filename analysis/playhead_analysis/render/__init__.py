"""Prints rows and values as a table, JSON, CSV or Markdown.

Recorded text stays text: it never becomes markup, an escape code or a spreadsheet formula.
"""
