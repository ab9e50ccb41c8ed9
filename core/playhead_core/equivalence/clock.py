"""Readings of the clock: a time near its own request or its run's start, or that local day."""

import re
from collections.abc import Container, Iterator, Sequence
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo

from playhead_core.equivalence.pairs import Mismatch, Pair, PairKind, RuleMatch
from playhead_core.equivalence.text import Span

TOLERANCE = timedelta(minutes=5)

# Not from `calendar`, whose names follow the locale.
MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July"),
    *("August", "September", "October", "November", "December"),
)
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def _names(names: Sequence[str], *others: str) -> str:
    spellings = [*names, *others, *(name[:3] for name in names)]
    return f"(?i:{'|'.join(spellings)})(?![a-z])"


_MONTH, _WEEKDAY = _names(MONTHS, "Sept"), _names(WEEKDAYS, "Tues", "Thurs")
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
EPOCH = re.compile(r"(?<![\d.])\d{10}(?:\d{3}){0,3}(?:\.\d+)?(?!\d)")
LONGEST_READING = 96
# Where either of them may begin.
_BEGINNING = rf"(?<!\d)\d|the (?=\d)|(?i:{'|'.join(name[:3] for name in MONTHS + WEEKDAYS)})"

# The moments at which one side may have read its clock, in that side's time zone.
type Moments = Sequence[datetime]


def bridges(
    gap: Mismatch,
    old_moments: Moments,
    new_moments: Moments,
    among: Container[tuple[str, str]] | None = None,
) -> Iterator[RuleMatch]:
    window = max(gap.floor, gap.at - LONGEST_READING), gap.at + LONGEST_READING
    for pattern, ways_to_read in ((READING, _ways_to_read), (EPOCH, _ways_to_read_epoch)):
        for old in pattern.finditer(gap.old, *window):
            if not old[0] or not old.start() <= gap.at <= old.end():
                continue
            new = pattern.match(gap.new, old.start() + gap.shift)
            if not new or (among is not None and (old[0], new[0]) not in among):
                continue
            if pattern is READING and _renames_zone(old, new, old_moments, new_moments):
                continue
            # Both must be the clock when read the same way: day first or month first, local or UTC.
            if new[0] and ways_to_read(old, old_moments) & ways_to_read(new, new_moments):
                yield RuleMatch(old.start(), Pair(PairKind.CLOCK, old[0], new[0], gap.path))


def tells_time(text: str, moments: Moments) -> bool:
    """Tell whether the text holds a time of day that is near one of the moments."""
    return any(found["time"] and _ways_to_read(found, moments) for found in READING.finditer(text))


def leeway(text: str) -> Iterator[Span]:
    """All that has the form of a reading, whatever time it tells."""
    for beginning in re.finditer(f"(?={_BEGINNING})", text):
        found = (pattern.match(text, beginning.start()) for pattern in (READING, EPOCH))
        yield from (each.span() for each in found if each and each[0])


def _renames_zone(old: re.Match[str], new: re.Match[str], *sides: Moments) -> bool:
    """A zone's name is taken on trust as the local one, so it may change only where that did."""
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


def day_in(reading: re.Match[str]) -> tuple[str, str]:
    """Return a reading's weekday and its date, as they are written. Either may be empty."""
    weekday = reading["weekday"] or reading["weekday2"] or (reading["weekday3"] or "").strip(" ,()")
    return weekday, " ".join(filter(None, reading.group("date", "date2", "year")))


def _ways_to_read(found: re.Match[str], moments: Moments) -> set[object]:
    weekday, day_text = day_in(found)
    form = (bool(weekday), bool(day_text))
    ways: set[object] = set()
    for moment in moments:
        for zone_name, day in _days(found, moment):
            if not weekday or WEEKDAYS[day.weekday()][:3] == weekday[:3].title():
                ways |= {(form, zone_name, order) for order in orders_spelling(day_text, day)}
    return ways


def _days(found: re.Match[str], moment: datetime) -> Iterator[tuple[str, date]]:
    """The day that it was, in each zone where the reading's time is near the moment."""
    if not found["time"]:
        yield "day", moment.date()
        # The clock may have been read just before midnight.
        yield "day", (moment - TOLERANCE).date()
        return
    for zone_name, zone in zones(found["zone"] or "", moment):
        there = moment.astimezone(zone)
        midnight = there.replace(hour=0, minute=0, second=0, microsecond=0)
        for days in (-1, 0, 1):
            reading = midnight + timedelta(days) + since_midnight(found["time"])
            if abs(reading - there) <= TOLERANCE:
                yield zone_name, reading.date()


def zones(text: str, moment: datetime) -> list[tuple[str, tzinfo | None]]:
    if offset := re.search(r"([+-])([01]\d):?([0-5]\d)?", text):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return [("stated", timezone(size if offset[1] == "+" else -size))]
    if text:
        return [("stated", UTC if text.split()[0] in ("Z", "UTC", "GMT") else moment.tzinfo)]
    return [("local", moment.tzinfo), ("utc", UTC)]


def since_midnight(text: str) -> timedelta:
    hour, minute, *rest = map(int, re.findall(r"\d\d?", text))
    if half := re.search("[AP]", text.upper()):
        hour = hour % 12 + (12 if half[0] == "P" else 0)
    return timedelta(hours=hour, minutes=minute, seconds=rest[0] if rest else 0)


def orders_spelling(text: str, day: date) -> set[str]:
    """The orders of year, month and day in which the text spells this day."""
    if not text:
        return {""}
    if text.isdigit():
        return {"ymd"} if text == f"{day:%Y%m%d}" else set()
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    fields = {"y": (day.year, day.year % 100), "m": (day.month,), "d": (day.day,)}
    orders: tuple[str, ...] = ("ymd", "dmy", "mdy", "ym")
    if month := re.search(_MONTH, text):
        same_month = month[0][:3].title() == MONTHS[day.month - 1][:3]
        # Alone beside a month, a number under 100 is a day.
        fields["y"] = fields["y"][: len(numbers)]
        orders = ("dy", "d", "y") if same_month else ()
    return {
        order
        for order in orders
        if len(order) == len(numbers)
        and all(number in fields[field] for field, number in zip(order, numbers, strict=True))
    }
