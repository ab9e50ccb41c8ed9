"""Plays on past differences that look like noise, and notes the settings that would allow them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal, NamedTuple

from playhead_core import jsonvalue
from playhead_core.cassette import Cassette
from playhead_core.channels import Channel
from playhead_core.equivalence import (
    MISSING,
    CanonicalRequest,
    Difference,
    Drift,
    Equivalence,
    pairs,
)
from playhead_core.equivalence.pairs import Mismatch, Pair, RuleMatch
from playhead_core.equivalence.patterns import UUID, volatile_matches
from playhead_core.equivalence.results.lines import MASK
from playhead_core.exchange import Request
from playhead_core.jsonvalue import JsonPath, dig
from playhead_replayer.matching.matcher import Ambiguous, Hit, Matcher, Miss, Unmatched
from playhead_replayer.misses.nearest import Nearest, nearest

_TOKEN_AHEAD = re.compile(r"(?:[\w.:+-]*\w)?")
_TOKEN_BEHIND = re.compile(r"(?:\w[\w.:+-]*)?\Z")
# Up to three words that lead up to a value on its line. Those with digits may vary as well.
_LABEL = re.compile(rf"(?<![^\W\d])(?:[^\W\d]+[^\w\n{MASK}]{{0,6}}){{1,3}}\Z")
_UNIT = re.compile(rf"[^\w\n{MASK}]{{0,2}}[^\W\d]+")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_NAME_PREFIX = re.compile(r"(?:[^\W\d_]+[_:-])*")
_RUN_OF_DIGITS = re.compile(r"(\d+)")


def _pattern_for(mismatch: Mismatch) -> str | None:
    """Return the narrowest pattern for the values at a mismatch. None if they are words."""
    behind = _TOKEN_BEHIND.search(mismatch.old, max(mismatch.floor, mismatch.at - 128), mismatch.at)
    start = behind.start() if behind else mismatch.at
    old, new = _token(mismatch.old, start), _token(mismatch.new, start + mismatch.shift)
    # In `job_a1b2` and `job_9f8e`, the prefix belongs to the label.
    prefix = _NAME_PREFIX.match(old, 0, mismatch.at - start)
    skipped = prefix.end() if prefix else 0
    start, old, new = start + skipped, old[skipped:], new[skipped:]
    if not (old and new) or old == new:
        return None
    label = _LABEL.search(mismatch.old, max(mismatch.floor, start - 48), start)
    names_a_value = label is not None and re.search(r"[:=]\W*\Z", label[0]) is not None
    if not (shape := _shape(old, new) or (r"[\w.:+-]*\w" if names_a_value else None)):
        return None
    if label:
        return _literal(label[0]) + shape
    unit = _UNIT.match(mismatch.old, start + len(old))
    return shape + _literal(unit[0]) if unit else None


def _token(text: str, start: int) -> str:
    found = _TOKEN_AHEAD.match(text, start)
    return found[0] if found else ""


def _shape(old: str, new: str) -> str | None:
    both = (old, new)
    if all(map(UUID.fullmatch, both)) and "-" in old:
        return "[0-9a-fA-F-]{36}"
    if all(map(_NUMBER.fullmatch, both)):
        return r"\d+(?:\.\d+)?" if "." in old + new else r"\d+"
    if len(old) == len(new) >= 6 and re.fullmatch("[0-9a-f]+", old + new):
        return f"[0-9a-f]{{{len(old)}}}"
    old_parts, new_parts = map(_RUN_OF_DIGITS.split, both)
    if len(old_parts) > 1 and old_parts[::2] == new_parts[::2]:
        return r"\d+".join(map(_literal, old_parts[::2]))
    if (
        re.fullmatch(r"[\w-]+", old + new)
        and re.search(r"\d", old + new)
        and min(map(len, both)) > 5
    ):
        return rf"[\w-]{{{len(old)}}}" if len(old) == len(new) else r"[\w-]+"
    return None


def _literal(text: str) -> str:
    """Escape text for a pattern, with no backslash that only makes it hard to read."""
    return re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", text)


type Setting = Literal["volatile", "ignore", "volatile-result", "in-turn"]

# A text that needs more than this is not noisy but different.
_MOST_PATTERNS_A_TEXT = 8
# Settings that shape the answer: a change in one is a change, however small.
_CHOICES = frozenset({"model", "role", "type", "temperature", "top_p", "max_tokens", "stream"})


class SuggestedRule(NamedTuple):
    """A setting that would let a difference pass."""

    setting: Setting
    value: str
    # Where it was first needed.
    seq: int
    example: Difference | None = None


class Diagnosis(Matcher):
    """The matcher of `playhead doctor`."""

    def __init__(self, cassette: Cassette, equivalence: Equivalence, *, in_turn: bool) -> None:
        super().__init__(cassette, equivalence, in_turn=in_turn)
        self.asked: list[tuple[Channel, Request, float]] = []
        # The changed results that were played past, and the rules that would cover each.
        self.covered: dict[Drift, list[SuggestedRule]] = {}
        self._found: dict[tuple[Setting, str], SuggestedRule] = {}

    @property
    def findings(self) -> list[SuggestedRule]:
        """Return the suggested rules, with a wildcard for paths that differ only in an index."""
        equivalent: dict[tuple[Setting, str], list[SuggestedRule]] = defaultdict(list)
        for finding in self._found.values():
            general = re.sub(r"\[\d+\]", "[*]", finding.value)
            equivalent[
                finding.setting, general if finding.setting == "ignore" else finding.value
            ] += [finding]
        return [
            group[0] if len(group) == 1 else group[0]._replace(value=general)
            for (_, general), group in equivalent.items()
        ]

    def canonical(self, channel: Channel, request: Request, at_ms: float) -> CanonicalRequest:
        self.asked.append((channel, request, at_ms))
        return super().canonical(channel, request, at_ms)

    def find(self, live: CanonicalRequest) -> Hit | Miss:
        found = super().find(live)
        if isinstance(found, Ambiguous):
            first = found.candidates[0]
            self._found.setdefault(("in-turn", ""), SuggestedRule("in-turn", "", first.seq))
            return Hit(first, self.equivalence.compare(first.canonical, live))
        near = isinstance(found, Unmatched) and nearest(live, self.asked[-1][1], self)
        if not near or near.recording.is_played or not near.same_call:
            return found
        differences = near.comparison.differences
        covers = [self._cover(each, near, live) for each in differences]
        if not all(covers):
            return found
        for difference, cover in zip(differences, covers, strict=True):
            if difference.drift:
                self.covered.setdefault(difference.drift, cover)
            for finding in cover:
                self._found.setdefault(finding[:2], finding)
        return Hit(near.recording, near.comparison)

    def keep_only_what_varied(self, again: "Diagnosis") -> list[Drift]:
        """Drop the rules for results that were the same in `again`, a replay of this replay.

        Return the drift that they covered: it is a change, since noise would have varied again.
        """
        later = {old: new for drift in again.covered for old, new, _ in drift.changes}
        varied: dict[tuple[Setting, str], list[bool]] = defaultdict(list)
        for drift, cover in self.covered.items():
            lines = [new for _, new, _ in drift.changes if new is not None]
            for setting, value, *_ in cover:
                varied[setting, value].append(
                    any(
                        re.findall(value, line) != re.findall(value, later.get(line, line) or "")
                        for line in lines
                    )
                    if setting == "volatile"
                    else bool(lines) and all(line in later for line in lines)
                )
        # A pattern hides only what it matches, but a volatile result hides all of the tool's.
        steady = {
            key for key, it in varied.items() if not (any if key[0] == "volatile" else all)(it)
        }
        self._found = {key: each for key, each in self._found.items() if key not in steady}
        return [
            drift for drift, cover in self.covered.items() if any(it[:2] in steady for it in cover)
        ]

    def _cover(
        self, difference: Difference, near: Nearest, new: CanonicalRequest
    ) -> list[SuggestedRule]:
        """Return the narrowest rules for a difference, or none if it looks like a real change."""
        old, seq = near.recording.canonical, near.recording.seq
        if difference.drift:
            return self._cover_drift(difference, difference.drift, near, new)
        path = _real_path(difference.path, old, new)
        old_value, new_value = dig(old.fields, *path), dig(new.fields, *path)
        are_texts = isinstance(old_value, str) and isinstance(new_value, str)
        if path[-1] in _CHOICES:
            return []
        if are_texts and (patterns := self._patterns(old_value, new_value, near, new)):
            return [SuggestedRule("volatile", pattern, seq, difference) for pattern in patterns]
        is_item = isinstance(path[-1], int) and MISSING in (difference.old, difference.new)
        if is_item or not all(map(_is_single_value, (old_value, new_value))):
            return []
        match path:
            case ("body", *inside) if inside:
                rooted = jsonvalue.format_path(["body", *inside]).replace("body", "$", 1)
                return [SuggestedRule("ignore", rooted, seq, difference)]
            case ("query", name, *_):
                return [SuggestedRule("ignore", f"?{name}", seq, difference)]
        return []

    def _cover_drift(
        self, difference: Difference, drift: Drift, near: Nearest, live: CanonicalRequest
    ) -> list[SuggestedRule]:
        if drift.status_changed:
            return []
        findings, seq = [], near.recording.seq
        for old, new, masked in drift.changes:
            if not (patterns := masked and self._patterns(*masked, near, live)):
                return [SuggestedRule("volatile-result", drift.call.tool, seq, difference)]
            example = Difference(difference.path, old, new)
            findings += [SuggestedRule("volatile", pattern, seq, example) for pattern in patterns]
        return findings

    def _patterns(
        self, old_text: str, new_text: str, near: Nearest, live: CanonicalRequest
    ) -> list[str]:
        """Return a pattern for each mismatch of two texts, or none if one cannot be covered."""
        patterns: list[str] = []
        usual = self.equivalence.matches(near.recording.canonical.at_ms, live.at_ms)

        def matches(mismatch: Mismatch, made: Sequence[Pair]) -> list[RuleMatch]:
            paired = [*near.comparison.pairs, *made]
            return [
                *usual(mismatch, paired),
                *volatile_matches(mismatch, [*map(re.compile, patterns)]),
            ]

        while len(patterns) <= _MOST_PATTERNS_A_TEXT:
            mismatch = pairs.explain(old_text, new_text, (), matches)
            if not isinstance(mismatch, Mismatch):
                return patterns
            if not (pattern := _pattern_for(mismatch)) or pattern in patterns:
                break
            patterns.append(pattern)
        return []


def _real_path(path: JsonPath, old: CanonicalRequest, new: CanonicalRequest) -> JsonPath:
    """Cut a path off where it leads into JSON in a string, which no JSONPath can follow."""
    for length in range(1, len(path)):
        if all(isinstance(dig(canonical.fields, *path[:length]), str) for canonical in (old, new)):
            return path[:length]
    return path


def _is_single_value(value: object) -> bool:
    """Tell whether a value is small enough to ignore: a number or an id, but no sentence."""
    return not isinstance(value, dict | list) and not re.search(r"\s", str(value))
