"""Rough forms of a run's texts, by which its steps find their partners in another run.

Equivalence compares two values at a time, so it cannot index thousands. These forms can, and only
ever choose what is compared: a text blurred too far hides no change.
"""

import re
from collections.abc import Sequence

from playhead_analysis.diff.rules import PROVIDER_ID
from playhead_core.equivalence.patterns import LOOPBACK_PORT, UUID
from playhead_core.errors import compile_pattern
from playhead_core.run_info import Surroundings
from playhead_core.secrets import PLACEHOLDER

_DAY_OR_MONTH = r"(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun|Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
_CLOCK = rf"\d+(?:[-/:.T ]\d+){{2,}}|\d\d?:\d\d|\d{{10,}}|{_DAY_OR_MONTH}[a-z]*[\d ,]*"
_TEMP_NAME = r"(?<=<temp>/)[\w.-]+|\btmp\.?\w{6,10}|pytest-\d+"
_NOISE = (UUID, LOOPBACK_PORT, PLACEHOLDER, *map(re.compile, (PROVIDER_ID, _TEMP_NAME, _CLOCK)))


class FuzzyKeys:
    def __init__(self, surroundings: Surroundings, volatile: Sequence[str]) -> None:
        roles = {
            folder: f"<{role}>"
            for role in ("temp", "home", "working")
            for folder in getattr(surroundings, role)
            if len(folder) > 1
        }
        self._roles = sorted(roles.items(), key=lambda each: -len(each[0]))
        self._noise = (*map(compile_pattern, volatile), *_NOISE)
        self._heavy: dict[str, str] = {}

    def lightly(self, text: str) -> str:
        """With the run's folders by their roles."""
        for folder, role in self._roles:
            text = text.replace(folder, role)
        return text

    def heavily(self, text: str) -> str:
        """Also without whatever looks like an id, a time or a temporary name."""
        if (rough := self._heavy.get(text)) is None:
            rough = self.lightly(text)
            for pattern in self._noise:
                rough = pattern.sub("", rough)
            self._heavy[text] = rough
        return rough
