"""The report: one HTML file that needs nothing else.

`document` gathers what the rest of analysis says of each run, as JSON. `page` puts that in a file
with the styles and scripts of `assets/`, which draw one view of it at a time.
"""
