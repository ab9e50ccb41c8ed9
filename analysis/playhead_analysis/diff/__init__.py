"""Compares the behaviour of two runs: the *baseline* and the *candidate*.

A *step* is a model call, a tool call or another request. `steps` lists those of each run,
`alignment` pairs them, and `comparison` finds the *changes* in each pair, with `prompts` and
`schemas` for model requests and tool definitions. `values` decides whether two values differ, by
the equivalence rules of replay. `gate` decides which changes fail, and `report` prints them.
"""
