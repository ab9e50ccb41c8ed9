"""Defines the checks that need more than a cassette, and the rules file that lists any checks.

A **check** is one assertion about a run. Those that need only the cassette are in
`playhead_analysis.checks`. Here, `files` looks at the agent's workspace, and `judge` has a model
score the run against a **rubric**. `context` carries what they need, and `rules` joins all kinds.
"""
