"""Recognises the dates and times that differ only because the clock has moved.

A *reading* is a date or a time in a text. It can be meant in several ways: day or month first,
local or UTC. Two readings are the current time if, read the same way, each is near its own run's
clock. They are a relative date, such as `today + 5 days`, if each is equally far from it.
"""

import re
from collections.abc import Container, Hashable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from itertools import product
from typing import NamedTuple

from playhead_core.equivalence import patterns
from playhead_core.equivalence.pairs import Mismatch, Pair, PairKind, RuleMatch, Span

TOLERANCE = timedelta(minutes=5)

# Not from `calendar`, whose names follow the locale.
_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def _names(names: Sequence[str], *others: str) -> str:
    spellings = [*names, *others, *(name[:3] for name in names)]
    return f"(?i:{'|'.join(spellings)})(?![a-z])"


_MONTH, _WEEKDAY = _names(_MONTHS, "Sept"), _names(_WEEKDAYS, "Tues", "Thurs")
_DAY, _YEAR = r"\d\d?(?:st|nd|rd|th)?(?![\d:])", r"(?:19|20)\d\d"
_DATE = (
    rf"{_YEAR}[-/._]\d\d?[-/._]\d\d?|{_YEAR}[01]\d[0-3]\d|\d\d?[-/.]\d\d?[-/.](?:{_YEAR}|\d\d)"
    rf"|{_YEAR}年\d\d?月\d\d?日|{_MONTH}\.? +{_DAY}(?:,? {_YEAR})?|{_MONTH},? {_YEAR}"
    rf"|\d\d-{_MONTH}-\d\d(?!\d)|{_YEAR}-[01]\d(?![\w-])"
    rf"|(?:the )?{_DAY}\.?(?: of |[ /-]){_MONTH}(?:[.,]?[ /-]{_YEAR})?"
)
_TIME = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp]\.?[Mm]\b)?"
# Only next to a date are these a time: 2026-12-25_05-03-45, 20261225T050345Z.
_PACKED_TIME = r"(?<=[\dT_-])[0-2]\d(?:(?:[0-5]\d){1,2}|(?:-[0-5]\d){1,2})(?:[.-]\d{3,6})?"
_ZONE = (
    r"(?:(?: ?(?:UTC|GMT))? ?[+-]\d\d(?::?\d\d)?(?!\d)| ?UTC|Z| [A-Z]{1,3}T\b)"
    r"(?: \([A-Z][\w +:/-]+\))?| \(?(?:[A-Z][a-z]+(?:/[A-Z][\w-]+)+|UTC)\)?"
)
READING = re.compile(
    rf"(?<!\d)(?:(?<![A-Za-z])|(?<=\\[nt])|(?=\d))(?=\w)"
    rf"(?P<weekday>{_WEEKDAY})?"
    rf"(?:(?(weekday)\.?,? )(?P<date>{_DATE}))?"
    rf"(?:(?(date)(?:,? (?:at |- )?|[T_-]|)|(?(weekday),? (?:at )?))"
    rf"(?P<time>{_TIME}|(?(date){_PACKED_TIME}|(?!)))(?P<zone>{_ZONE})?"
    rf"(?(date)(?: (?P<year>{_YEAR}))?"
    rf"|(?:(?:,| on)? (?:(?P<weekday2>{_WEEKDAY}),? )?(?P<date2>{_DATE}))?))?"
    rf"(?:(?<=\d)(?P<weekday3>, {_WEEKDAY}| \({_WEEKDAY}\)))?(?!\d)"
)
_EPOCH = re.compile(r"(?<![\d.])\d{10}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)")
_LONGEST_READING = 96
# Where either of them may begin.
_BEGINNING = rf"(?<!\d)\d|the (?=\d)|(?i:{'|'.join(name[:3] for name in _MONTHS + _WEEKDAYS)})"

# The moments at which one side may have read its clock, in that side's time zone.
type Moments = Sequence[datetime]


def matches(
    mismatch: Mismatch,
    old_moments: Moments,
    new_moments: Moments,
    among: Container[tuple[str, str]] | None = None,
) -> Iterator[RuleMatch]:
    """Yield the readings at a mismatch that are the current time in both runs."""
    window = mismatch.around(_LONGEST_READING)
    for pattern, ways_to_read in ((READING, _ways_to_read), (_EPOCH, _ways_to_read_epoch)):
        for old in pattern.finditer(mismatch.old, *window):
            if not old[0] or not old.start() <= mismatch.at <= old.end():
                continue
            new = pattern.match(mismatch.new, old.start() + mismatch.shift)
            if not new or (among is not None and (old[0], new[0]) not in among):
                continue
            if pattern is READING and _renames_zone(old, new, old_moments, new_moments):
                continue
            # Both must be the clock when read the same way: day first or month first, local or UTC.
            if new[0] and ways_to_read(old, old_moments) & ways_to_read(new, new_moments):
                yield RuleMatch(old.start(), Pair(PairKind.CLOCK, old[0], new[0], mismatch.path))


def tells_time(text: str, moments: Moments) -> bool:
    """Tell whether the text holds a time of day that is near one of the moments."""
    return any(found["time"] and _ways_to_read(found, moments) for found in READING.finditer(text))


def variable_spans(text: str) -> Iterator[Span]:
    for beginning in re.finditer(f"(?={_BEGINNING})", text):
        found = (pattern.match(text, beginning.start()) for pattern in (READING, _EPOCH))
        yield from (each.span() for each in found if each and each[0])


def _renames_zone(old: re.Match[str], new: re.Match[str], *sides: Moments) -> bool:
    """Tell whether the zone's name changed although the runs' own zone did not."""
    offsets = {moments[0].utcoffset() for moments in sides if moments}
    names = [re.sub(r"[^A-Z]", "", found["zone"] or "") for found in (old, new)]
    return (
        len(offsets) == 1
        and names[0] != names[1]
        and "UTC" not in names
        and all(name.endswith("T") for name in names)
    )


def _ways_to_read_epoch(found: re.Match[str], moments: Moments) -> set[object]:
    digits = found[0].partition(".")[0]
    near = any(abs(int(digits[:10]) - at.timestamp()) <= TOLERANCE.seconds for at in moments)
    return {len(digits)} if near else set()


def _day_in(reading: re.Match[str]) -> tuple[str, str]:
    """Return a reading's weekday and its date, as they are written. Either may be empty."""
    weekday = reading["weekday"] or reading["weekday2"] or (reading["weekday3"] or "").strip(" ,()")
    return weekday, " ".join(filter(None, reading.group("date", "date2", "year")))


def _ways_to_read(found: re.Match[str], moments: Moments) -> set[object]:
    weekday, day_text = _day_in(found)
    form = (bool(weekday), bool(day_text))
    ways: set[object] = set()
    for moment in moments:
        for zone_name, day in _days(found, moment):
            if not weekday or _WEEKDAYS[day.weekday()][:3] == weekday[:3].title():
                ways |= {(form, zone_name, order) for order in _orders(day_text, day)}
    return ways


def _days(found: re.Match[str], moment: datetime) -> Iterator[tuple[str, date]]:
    """Yield the reading's day for each zone in which its time is near the moment."""
    if not found["time"]:
        yield "day", moment.date()
        # The clock may have been read just before midnight.
        yield "day", (moment - TOLERANCE).date()
        return
    for zone_name, zone in _zones(found["zone"] or "", moment):
        there = moment.astimezone(zone)
        midnight = there.replace(hour=0, minute=0, second=0, microsecond=0)
        for days in (-1, 0, 1):
            reading = midnight + timedelta(days) + _since_midnight(found["time"])
            if abs(reading - there) <= TOLERANCE:
                yield zone_name, reading.date()


def _zones(text: str, moment: datetime) -> list[tuple[str, tzinfo | None]]:
    if offset := re.search(r"([+-])([01]\d):?([0-5]\d)?", text):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return [("stated", timezone(size if offset[1] == "+" else -size))]
    if text:
        return [("stated", UTC if text.split()[0] in ("Z", "UTC", "GMT") else moment.tzinfo)]
    return [("local", moment.tzinfo), ("utc", UTC)]


def _since_midnight(text: str) -> timedelta:
    hour, minute, *rest = map(int, re.findall(r"\d\d?", text))
    if half := re.search("[AP]", text.upper()):
        hour = hour % 12 + (12 if half[0] == "P" else 0)
    return timedelta(hours=hour, minutes=minute, seconds=rest[0] if rest else 0)


def _orders(text: str, day: date) -> set[str]:
    """Return the orders of year, month and day in which the text means this day."""
    if not text:
        return {""}
    if text.isdigit():
        return {"ymd"} if text == f"{day:%Y%m%d}" else set()
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    fields = {"y": (day.year, day.year % 100), "m": (day.month,), "d": (day.day,)}
    orders: tuple[str, ...] = ("ymd", "dmy", "mdy", "ym")
    if month := re.search(_MONTH, text):
        same_month = month[0][:3].title() == _MONTHS[day.month - 1][:3]
        # Alone beside a month, a number under 100 is a day.
        fields["y"] = fields["y"][: len(numbers)]
        orders = ("dy", "d", "y") if same_month else ()
    return {
        order
        for order in orders
        if len(order) == len(numbers)
        and all(number in fields[field] for field, number in zip(order, numbers, strict=True))
    }


# As Python's `repr` writes them, which is what a framework sends of a dictionary.
_PYTHON = re.compile(r"(?:(?<=\bdate\()|(?<=\bdatetime\())\d{4}(?:, \d{1,6}){2,6}")
_SECONDS_A_DAY = 86400


class _Distance(NamedTuple):
    """The least and the most that a value may lie ahead of the clock, in seconds."""

    way: Hashable
    least: float
    most: float


def relative_date_matches(
    mismatch: Mismatch, old_moments: Moments, new_moments: Moments
) -> Iterator[RuleMatch]:
    """Yield the readings at a mismatch that moved as far as the clock did."""
    for pattern in (READING, _EPOCH, _PYTHON) if old_moments and new_moments else ():
        for old in patterns.matches_around(pattern, mismatch, _LONGEST_READING):
            new = pattern.match(mismatch.new, old.start() + mismatch.shift)
            if (old[0] and new and new[0]) and any(
                was.way == now.way and was.least <= now.most and now.least <= was.most
                for was, now in product(_distances(old, old_moments), _distances(new, new_moments))
            ):
                yield RuleMatch(
                    old.start(), Pair(PairKind.MOVED_DATE, old[0], new[0], mismatch.path)
                )


def _distances(found: re.Match[str], moments: Moments) -> Iterator[_Distance]:
    # Not every number that has the form of a date is one.
    with suppress(ValueError, OverflowError):
        if found.re is _EPOCH:
            digits = found[0].partition(".")[0]
            yield _ahead(len(digits), datetime.fromtimestamp(int(digits[:10]), UTC), 1, moments)
        elif found.re is _PYTHON:
            year, month, day, *rest = map(int, found[0].split(", "))
            of_day = timedelta(**dict(zip(("hours", "minutes", "seconds"), rest, strict=False)))
            for way, zone in _zones("", moments[0]):
                yield from _of_value(
                    way, date(year, month, day), of_day if rest else None, 1, zone, moments
                )
        else:
            yield from _of_reading(found, moments)


def _of_reading(found: re.Match[str], moments: Moments) -> Iterator[_Distance]:
    weekday, day_text = _day_in(found)
    of_day = _since_midnight(found["time"]) if found["time"] else None
    precision = 1 if len(re.findall(r"\d\d?", found["time"] or "")) > 2 else 60
    for zone_name, zone in _zones(found["zone"] or "", moments[0]):
        today = moments[0].astimezone(zone).date()
        for order, day in _days_meant(day_text, today) if day_text else _days_near(today):
            if not weekday or _WEEKDAYS[day.weekday()][:3] == weekday[:3].title():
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
    moments: Moments,
) -> Iterator[_Distance]:
    # A fixed hour of a day that moves, as in "tomorrow at nine".
    days = [(day - moment.astimezone(zone).date()).days * _SECONDS_A_DAY for moment in moments]
    yield _Distance((way, of_day), min(days), max(days))
    if of_day is not None:
        yield _ahead(way, datetime.combine(day, time(), zone) + of_day, precision, moments)


def _ahead(way: Hashable, value: datetime, precision: int, moments: Moments) -> _Distance:
    """Return a value's distance from a clock that was read between the first and last moment."""
    most, least = ((value - moment).total_seconds() for moment in (moments[0], moments[-1]))
    return _Distance(way, least - 1, most + precision)


def _days_near(today: date) -> list[tuple[str, date]]:
    return [("", today + timedelta(days)) for days in range(-1, 7)]


def _days_meant(text: str, today: date) -> Iterator[tuple[str, date]]:
    """Yield each day that the text could mean, with the order of its year, month and day."""
    packed = [text[:4], text[4:6], text[6:]] if text.isdigit() else re.findall(r"\d+", text)
    numbers = {int(number) for number in packed}
    years = {each if each > 99 else 2000 + each for each in numbers} | {today.year, today.year + 1}
    named = {at for at, name in enumerate(_MONTHS, 1) if name[:3].lower() in text.lower()}
    for year, month, day in product(years, named or numbers, numbers):
        with suppress(ValueError):
            candidate = date(year, month, day)
            for order in _orders(text, candidate):
                if "d" in order and ("y" in order or year - today.year in (0, 1)):
                    yield order, candidate
