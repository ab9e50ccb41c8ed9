"""Offers Playhead to a coding agent as MCP tools.

The **workspace** is the folder that tools may not leave. The server's own process only speaks the
protocol. A tool that reads or drafts files is a plain function, which the **reader** runs in a
process confined to the workspace. A tool that runs the user's code starts it through `runs`.
Results come in pages, cut to size by `bounds`.
"""
