"""Finds mistakes in cassettes and in a coding agent's configuration files. Runs none of them.

`discovery` finds the files and their kinds. `linting` hands each to the module for its kind, which
reports **problems** under the names in `rules`. A problem with its file and severity is a
**finding**.
"""
