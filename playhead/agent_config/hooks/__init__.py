"""Fires events at Claude Code's command hooks, and decides by its rules. No model takes part.

An **event** is the JSON that Claude Code sends at a point in its work, such as before a tool call.
A **hook** is a command configured for an event. Its **decision** is to allow, ask, defer or block.

`config` reads the hooks, `events` builds an event, `matching` selects the hooks that apply, and
`firing` runs them and interprets their output. `check` does this for a recorded run.
"""
