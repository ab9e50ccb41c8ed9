"""`playhead mcp-server`: the engine's commands as tools for a coding agent.

The server's own process only speaks the protocol. Whatever reads or drafts a file is a plain
function that the `reader` runs, in a process that is held to the workspace and can be ended.
Whatever runs the user's code is a child of a `keeper`.
"""
