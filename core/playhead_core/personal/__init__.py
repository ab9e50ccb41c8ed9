"""Finds personal data in cassettes, and replaces it with **stand-ins** of the same shape.

It takes two passes, since a value may be plain to see in one place only: as a bare number in a
prompt, and under the key `phone` in a tool's result. The first pass *learns* the values that
`recognising` is sure of. The second replaces each of those wherever it stands, in any spelling
(`values`). Both read a text with its escapes undone (`unescaping`), and `cassettes` applies them to
each part of a run.

`stand_ins` are numbered in order of appearance, so they say nothing of what they replace. They
come from narrow ranges, by which they are known and left alone afterwards.

Importing this package loads phonenumbers and python-stdnum.
"""

from playhead_core.personal.cassettes import learn, replaced
from playhead_core.personal.values import PersonalValues

__all__ = ["PersonalValues", "learn", "replaced"]
