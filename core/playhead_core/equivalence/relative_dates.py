"""Recognises dates and times that a tool worked out from its clock, such as `today + 5 days`.

Each side's text is read in every way that it could be meant: day or month first, local or UTC. Each
way gives a distance from that run's clock. The two agree if some way gives both the same distance.
"""

import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from itertools import product
from typing import NamedTuple

from playhead_core.equivalence import clock, ids
from playhead_core.equivalence.pairs import Mismatch, Pair, PairKind, RuleMatch

# As Python's `repr` writes them, which is what a framework sends of a dictionary.
_PYTHON = re.compile(r"(?:(?<=\bdate\()|(?<=\bdatetime\())\d{4}(?:, \d{1,6}){2,6}")
_DAY = 86400


class _Distance(NamedTuple):
    """The least and the most that a value may lie ahead of the clock, in seconds."""

    way: Hashable
    least: float
    most: float


def bridges(
    gap: Mismatch, old_moments: clock.Moments, new_moments: clock.Moments
) -> Iterator[RuleMatch]:
    """Yield the dates at the gap that moved with the clock. Moments are a run's start, and now."""
    for pattern in (clock.READING, clock.EPOCH, _PYTHON) if old_moments and new_moments else ():
        for old in ids.covering(pattern, gap, clock.LONGEST_READING):
            new = pattern.match(gap.new, old.start() + gap.shift)
            if (old[0] and new and new[0]) and any(
                was.way == now.way and was.least <= now.most and now.least <= was.most
                for was, now in product(_distances(old, old_moments), _distances(new, new_moments))
            ):
                yield RuleMatch(old.start(), Pair(PairKind.MOVED_DATE, old[0], new[0], gap.path))


def _distances(found: re.Match[str], moments: clock.Moments) -> Iterator[_Distance]:
    # Not every number that has the form of a date is one.
    with suppress(ValueError, OverflowError):
        if found.re is clock.EPOCH:
            digits = found[0].partition(".")[0]
            yield _ahead(len(digits), datetime.fromtimestamp(int(digits[:10]), UTC), 1, moments)
        elif found.re is _PYTHON:
            year, month, day, *rest = map(int, found[0].split(", "))
            of_day = timedelta(**dict(zip(("hours", "minutes", "seconds"), rest, strict=False)))
            for way, zone in clock.zones("", moments[0]):
                yield from _of_value(
                    way, date(year, month, day), of_day if rest else None, 1, zone, moments
                )
        else:
            yield from _of_reading(found, moments)


def _of_reading(found: re.Match[str], moments: clock.Moments) -> Iterator[_Distance]:
    weekday, day_text = clock.day_in(found)
    of_day = clock.since_midnight(found["time"]) if found["time"] else None
    precision = 1 if len(re.findall(r"\d\d?", found["time"] or "")) > 2 else 60
    for zone_name, zone in clock.zones(found["zone"] or "", moments[0]):
        today = moments[0].astimezone(zone).date()
        for order, day in _days_spelt(day_text, today) if day_text else _days_near(today):
            if not weekday or clock.WEEKDAYS[day.weekday()][:3] == weekday[:3].title():
                way = zone_name, order, bool(weekday)
                # With neither a date nor a weekday, a time says nothing about its day.
                has_day = bool(day_text or weekday)
                found_here = _of_value(way, day, of_day, precision, zone, moments)
                yield from (each for each in found_here if has_day or each.way == way)


def _of_value(
    way: Hashable,
    day: date,
    of_day: timedelta | None,
    precision: int,
    zone: tzinfo | None,
    moments: clock.Moments,
) -> Iterator[_Distance]:
    # A fixed hour of a day that moves, as in "tomorrow at nine".
    days = [(day - moment.astimezone(zone).date()).days * _DAY for moment in moments]
    yield _Distance((way, of_day), min(days), max(days))
    if of_day is not None:
        yield _ahead(way, datetime.combine(day, time(), zone) + of_day, precision, moments)


def _ahead(way: Hashable, value: datetime, precision: int, moments: clock.Moments) -> _Distance:
    """The clock was read at some point between the first moment and the last."""
    most, least = ((value - moment).total_seconds() for moment in (moments[0], moments[-1]))
    return _Distance(way, least - 1, most + precision)


def _days_near(today: date) -> list[tuple[str, date]]:
    return [("", today + timedelta(days)) for days in range(-1, 7)]


def _days_spelt(text: str, today: date) -> Iterator[tuple[str, date]]:
    """Yield each day that the text could mean, with the order of its year, month and day."""
    packed = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.findall(r"\d+", text)
    numbers = {int(number) for number in packed}
    years = {each if each > 99 else 2000 + each for each in numbers} | {today.year, today.year + 1}
    named = {at for at, name in enumerate(clock.MONTHS, 1) if name[:3].lower() in text.lower()}
    for year, month, day in product(years, named or numbers, numbers):
        with suppress(ValueError):
            candidate = date(year, month, day)
            for order in clock.orders_spelling(text, candidate):
                if "d" in order and ("y" in order or year - today.year in (0, 1)):
                    yield order, candidate
