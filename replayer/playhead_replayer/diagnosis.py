"""`playhead doctor`'s replay: it plays on past what varies, and notes what would cover it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import Literal, NamedTuple

from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.equivalence import MISSING, Difference, Equivalence, View, pruning, text
from playhead_core.equivalence.ids import volatile_bridges
from playhead_core.equivalence.pairing import Bridge, Gap, Pair
from playhead_core.exchange import Channel, Request
from playhead_core.jsonvalue import JsonPath, dig
from playhead_replayer import noise
from playhead_replayer.matching import Hit, Matcher
from playhead_replayer.misses import Ambiguous, Miss, Unmatched
from playhead_replayer.nearest import nearest

type Setting = Literal["volatile", "ignore", "volatile-result", "in-turn"]

# A text that needs more than this is not noisy but different.
_MOST_PATTERNS_A_TEXT = 8
# Settings that shape the answer: a change in one is a change, however small.
_CHOICES = frozenset({"model", "role", "type", "temperature", "top_p", "max_tokens", "stream"})


class Finding(NamedTuple):
    setting: Setting
    value: str
    # Where it was first needed.
    seq: int
    example: Difference | None = None


class Diagnosis(Matcher):
    def __init__(self, cassette: Cassette, equivalence: Equivalence, *, in_turn: bool) -> None:
        super().__init__(cassette, equivalence, in_turn=in_turn)
        self.asked: list[tuple[Channel, Request, float]] = []
        self._cassette = cassette
        self._found: dict[tuple[Setting, str], Finding] = {}

    @property
    def findings(self) -> list[Finding]:
        """Places that differ only in their indexes become one, with a wildcard."""
        alike: dict[tuple[Setting, str], list[Finding]] = defaultdict(list)
        for finding in self._found.values():
            general = re.sub(r"\[\d+\]", "[*]", finding.value)
            alike[finding.setting, general if finding.setting == "ignore" else finding.value] += [
                finding
            ]
        return [
            group[0] if len(group) == 1 else group[0]._replace(value=general)
            for (_, general), group in alike.items()
        ]

    def view(self, channel: Channel, request: Request, at_ms: float) -> View:
        self.asked.append((channel, request, at_ms))
        return super().view(channel, request, at_ms)

    def find(self, live: View) -> Hit | Miss:
        found = super().find(live)
        if isinstance(found, Ambiguous):
            first = found.candidates[0]
            self._found.setdefault(("in-turn", ""), Finding("in-turn", "", first.seq))
            return Hit(first, self.equivalence.compare(first.view, live))
        near = isinstance(found, Unmatched) and nearest(live, self.recordings, self.equivalence)
        if not near or near.recording.is_played or not near.same_call:
            return found
        covers = [
            self._cover(each, near.recording.view, live) for each in near.comparison.differences
        ]
        if not all(covers):
            return found
        for finding in (finding for cover in covers for finding in cover):
            self._found.setdefault(finding[:2], finding)
        return Hit(near.recording, near.comparison)

    def _cover(self, difference: Difference, old: View, new: View) -> list[Finding]:
        """The narrowest rules for a difference; none, if it looks like a real change."""
        path, seq = _real_path(difference.path, old, new), old.seq or 0
        old_value, new_value = dig(old.fields, *path), dig(new.fields, *path)
        are_texts = isinstance(old_value, str) and isinstance(new_value, str)
        if path[-1] in _CHOICES:
            return []
        if are_texts and (patterns := self._patterns(old_value, new_value, old, new)):
            return [Finding("volatile", pattern, seq, difference) for pattern in patterns]
        if tool := self._tool_reported_at(path, new):
            return [Finding("volatile-result", tool, seq, difference)]
        is_item = isinstance(path[-1], int) and MISSING in (difference.old, difference.new)
        if is_item or not all(map(_is_single_value, (old_value, new_value))):
            return []
        match path:
            case ("body", *inside) if inside:
                rooted = jsonvalue.format_path(["body", *inside]).replace("body", "$", 1)
                return [Finding("ignore", rooted, seq, difference)]
            case ("query", name, *_):
                return [Finding("ignore", f"?{name}", seq, difference)]
        return []

    def _patterns(self, old_text: str, new_text: str, old: View, new: View) -> list[str]:
        """One for each place where the texts part, or none at all."""
        patterns: list[str] = []
        usual = self.equivalence.bridges(old.at_ms, new.at_ms)

        def bridges(gap: Gap, made: Sequence[Pair]) -> list[Bridge]:
            return [*usual(gap, made), *volatile_bridges(gap, [*map(re.compile, patterns)])]

        while len(patterns) <= _MOST_PATTERNS_A_TEXT:
            gap = text.explain(old_text, new_text, (), bridges)
            if not isinstance(gap, Gap):
                return patterns
            if not (pattern := noise.pattern_for(gap)) or pattern in patterns:
                break
            patterns.append(pattern)
        return []

    def _tool_reported_at(self, path: JsonPath, live: View) -> str | None:
        for tool in dict.fromkeys(self._called_tools.values()):
            places = pruning.ToolResults([tool], self._called_tools)(live.fields["body"])
            if any(path[1 : len(place) + 1] == place for place in places):
                return tool
        return None

    @cached_property
    def _called_tools(self) -> dict[str, str]:
        return pruning.called_tools(self._cassette.exchanges)


def _real_path(path: JsonPath, old: View, new: View) -> JsonPath:
    """A path may lead on into JSON that a string holds, where no JSONPath can follow."""
    for length in range(1, len(path)):
        if all(isinstance(dig(view.fields, *path[:length]), str) for view in (old, new)):
            return path[:length]
    return path


def _is_single_value(value: object) -> bool:
    """A number, an id or nothing: ignoring a sentence or a whole message would hide too much."""
    return not isinstance(value, dict | list) and not re.search(r"\s", str(value))
