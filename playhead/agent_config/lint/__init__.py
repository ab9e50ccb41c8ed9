"""Finds what is wrong with cassettes and with a coding agent's own files. Runs none of them."""
