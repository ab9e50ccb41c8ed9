"""Whether two requests mean the same, for replay and for diff. docs/matching.md gives the rules.

Values are compared pairwise, and never normalised first: equal text always matches, and a rule
is asked only where two texts part.
"""

from playhead_core.equivalence.canonical import CanonicalRequest
from playhead_core.equivalence.comparison import MISSING, Comparison, Difference, Equivalence
from playhead_core.equivalence.pairs import Pair, PairKind
from playhead_core.equivalence.results.lines import Drift

__all__ = [
    "MISSING",
    "CanonicalRequest",
    "Comparison",
    "Difference",
    "Drift",
    "Equivalence",
    "Pair",
    "PairKind",
]
