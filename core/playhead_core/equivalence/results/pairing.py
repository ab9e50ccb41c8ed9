"""Explains how two lines of a result differ, by new ids, relative dates and the general rules."""

import re
from collections.abc import Iterator, Sequence

from playhead_core.equivalence import clock, ids, text
from playhead_core.equivalence.pairs import Mismatch, Pair, PairKind, RuleMatch
from playhead_core.equivalence.results.noise import ActiveRule
from playhead_core.equivalence.rules import EquivalenceRules, RequestTimes
from playhead_core.jsonvalue import JsonPath

# The recorded one, and the live one.
type OldAndNew = tuple[str, str]

# By the kind of the rule that finds them.
PAIRED_KINDS = {
    "id": PairKind.OPAQUE_ID,
    "commit": PairKind.COMMIT,
    "pid": PairKind.PID,
    "port": PairKind.PORT,
}

_PREFIX = re.compile(r"(?:[A-Za-z]+[_.-]|\d{4,8}-)*")
_HEX = re.compile(r"[0-9a-f-]+|[0-9A-F-]+")
_WORDS = re.compile(r"(?:[A-Za-z][a-z]{2,}+[_-]?|[A-Z]{3,}+[_-]|By|Id|To|Of)+v?\d{0,4}")
# From a letter to a digit or back, or from a small letter to a capital.
_SWITCH = re.compile(r"(?=[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z])")


class LinePairing:
    """Adds what it pairs to `pairs`, which holds what the comparison has paired so far."""

    def __init__(
        self, rules: EquivalenceRules, pairs: list[Pair], when: RequestTimes, path: JsonPath
    ) -> None:
        self.rules = rules
        self._pairs = pairs
        self._when = when
        self._path = path

    def explains(self, lines: OldAndNew, masked: OldAndNew, noise: Sequence[ActiveRule]) -> bool:
        """Tell whether all that the masks leave is explained. Nothing is paired unless it is."""
        before = len(self._pairs)
        self.pair_ids(*lines, noise)
        dates = next((each.name for each in noise if each.rule.kind == "date"), None)

        def bridges(gap: Mismatch, made: Sequence[Pair]) -> Iterator[RuleMatch]:
            general = self.rules.bridges(gap, [*self._pairs, *made], self._when)
            # A profile's facts are masked already, by patterns that need the whole text.
            yield from (each for each in general if each.pair.kind is not PairKind.AGENTS_FACT)
            for start, pair in self.rules.moved_date_bridges(gap, self._when) if dates else ():
                yield RuleMatch(start, pair._replace(rule=dates))
            # A port may be named without its host.
            for bridge in ids.shape_bridges(ids.PID, PairKind.PORT, gap):
                if self.rules.pairs.holds(bridge.pair, self._pairs):
                    yield bridge

        found = text.explain(*masked, self._path, bridges)
        if isinstance(found, Mismatch):
            del self._pairs[before:]
            return False
        self._pairs += found
        return True

    def pair_ids(self, old: str, new: str, noise: Sequence[ActiveRule]) -> None:
        """Pair the ids that each rule finds in the two lines, in their order."""
        for rule in (each for each in noise if each.rule.kind in PAIRED_KINDS):
            olds, news = (
                [line[a:b] for a, b in sorted({*rule.spans(line)})] for line in (old, new)
            )
            for was, now in zip(olds, news, strict=True) if len(olds) == len(news) else ():
                is_uuid = ids.UUID.fullmatch(was) and ids.UUID.fullmatch(now)
                kind = PairKind.ID if is_uuid else PAIRED_KINDS[rule.rule.kind]
                pair = Pair(kind, was, now, self._path, rule.name)
                if was != now and self._may_pair(pair, rule):
                    self._pairs.append(pair)

    def is_dated_now(self, passage: str, side: int) -> bool:
        """Tell whether the text holds a time of the recorded run (0), or of the live one (1)."""
        return clock.tells_time(passage, self.rules.moments(self._when)[side])

    def _may_pair(self, pair: Pair, rule: ActiveRule) -> bool:
        pairs = self.rules.pairs
        if pairs.holds(pair, self._pairs) or not pairs.allows(pair, self._pairs):
            return False
        # Numbers recur by chance, and the same hash may be shortened to another length.
        if pair.kind in (PairKind.PID, PairKind.PORT) or len({*pair.identities}) == 1:
            return True
        length = min(len(pair.old), len(pair.new)) if pair.kind is PairKind.COMMIT else None
        looks_right = rule.rule.only != "random" or _look_random(
            pair.old[:length], pair.new[:length]
        )
        return looks_right and self.rules.is_made_up(pair, self._when)


def _look_random(old: str, new: str) -> bool:
    """Tell whether two ids look drawn by chance, and not counted up or chosen by a person."""
    prefix = _PREFIX.match(old, 0, text.common_length(old, new))
    old, new = (each[prefix.end() if prefix else 0 :] for each in (old, new))
    differing = sum(was != now for was, now in zip(old, new, strict=False))
    if len(old) != len(new) or len(old) < 6 or differing < min(len(old) // 2, 8):
        return False
    if _HEX.fullmatch(old + new):
        return not (old + new).replace("-", "").isdigit()
    switches = max(len(_SWITCH.findall(each)) for each in (old, new))
    return switches >= 2 and not (_WORDS.fullmatch(old) and _WORDS.fullmatch(new))
