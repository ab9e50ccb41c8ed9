"""Explains the requests that no recording answers.

`nearest` finds the recording that a request was most likely meant for, `excerpts` shows how the two
differ, and `reports` says what kind of miss it is and what would mend it. `changes` has
the differences as data, and groups those of many runs by field. `diagnosis` is the
matcher of `playhead doctor`, which plays on past a miss and suggests a rule for it.
"""
