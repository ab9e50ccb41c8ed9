"""Lints a coding agent's configuration files, and tests its hooks.

`agent_file` parses one such file and keeps each value's line. `lint` reports mistakes in them
without running anything. `hooks` runs the hooks that they configure.
"""
