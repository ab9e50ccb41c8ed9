"""Lists the stand-ins that can take a value's place, and tells whether a value is one."""

import random
import re
from collections.abc import Iterator
from functools import cache
from itertools import count

import phonenumbers
from stdnum import iban, luhn

from playhead_core.personal.recognising import CARD_NETWORKS, Kind, Value

# By calling code, ranges that regulators keep for fiction. Each X is any digit.
_FICTIONAL = {
    1: [f"{area}55501XX" for area in (208, 307, 308, 406, 605, 701, 802, 906, 907, 928)],
    33: ["26191XXXX"],
    44: ["1134960XXX", "1144960XXX"],
    49: ["6990009XXX", "176040690XX"],
    61: ["27010XXXX"],
}
_EMAIL = re.compile(r"person\d+@example\.com")
_CARD = re.compile(r"\d{1,4}0{4,}90\d{5}")
_NINES = re.compile(r"9{3,}\d{3}|9{4,}\d{5}")
_UNUSED = re.compile(r"(\d)(?:\1{3,}|0{3,})\d{3}")
_COUNTED_IN_IBAN = 5


def candidates(value: Value) -> Iterator[str]:
    """Yield stand-ins in a fixed order. They keep only a length, a country or a network."""
    plain = value.plain
    match value.kind:
        case Kind.EMAIL:
            yield from (f"person{number}@example.com" for number in count(1))
        case Kind.PHONE:
            for pattern in _phone_ranges(value.country, len(plain)):
                yield from _filled(pattern)
            yield from _nines(len(plain))
        case Kind.CARD:
            network = CARD_NETWORKS[len(plain)].match(plain)
            start = (network[0] if network else "").ljust(len(plain) - 7, "0")
            yield from (each + luhn.calc_check_digit(each) for each in _filled(start + "90XXXX"))
        case Kind.IBAN:
            yield from _ibans(plain)
        case Kind.ACCOUNT:
            yield from _nines(len(plain))
        case Kind.NAMED:
            words = (_word(plain, random.Random(seed)) for seed in range(10_000))
            yield from (each for each in words if each[0] != plain[0])


def is_stand_in(value: Value) -> bool:
    plain = value.plain
    match value.kind:
        case Kind.EMAIL:
            return bool(_EMAIL.fullmatch(plain))
        case Kind.CARD:
            return bool(_CARD.fullmatch(plain))
        case Kind.IBAN:
            digits = re.sub("Z", "", plain[4:])[:-_COUNTED_IN_IBAN]
            return set(digits) in ({"9"}, {"0"})
        case Kind.PHONE:
            # Written without its country, it may have been read as another's.
            codes = [value.country, *_FICTIONAL]
            if not value.country and _UNUSED.fullmatch(plain):
                return True
            ranges = [each for code in codes for each in _phone_ranges(code, len(plain))]
            if plain.startswith(tuple(each.rstrip("X") for each in ranges)):
                return True
    return bool(_NINES.fullmatch(plain))


def _filled(pattern: str) -> Iterator[str]:
    places = pattern.count("X")
    return (f"{pattern[:-places]}{number:0{places}}" for number in range(1, 10**places))


def _nines(length: int) -> Iterator[str]:
    return _filled(("X" * (3 if length < 9 else 5)).rjust(length, "9"))


@cache
def _phone_ranges(country: int, length: int) -> list[str]:
    """Return a country's ranges for fiction, or else one that it gives to nobody."""
    if fictional := [each for each in _FICTIONAL.get(country, ()) if len(each) == length]:
        return fictional
    starts = [digit.ljust(length - 3, fill or digit) for fill in ("", "0") for digit in "987654321"]
    return [f"{start}XXX" for start in starts if not _is_in_use(country, start)][:1]


def _is_in_use(country: int, start: str) -> bool:
    numbers = (int(f"{start}{digit}01") for digit in range(10))
    return any(
        phonenumbers.is_valid_number(phonenumbers.PhoneNumber(country, it)) for it in numbers
    )


def _ibans(plain: str) -> Iterator[str]:
    """Yield IBANs of a bank that is all nines, or all zeros where that is refused."""
    shape = re.sub("[0-9]", "{}", re.sub("[A-Z]", "Z", plain[4:]))
    places = shape.count("{}")
    for filler in "90":
        refused = 0
        for digits in _filled(("X" * _COUNTED_IN_IBAN).rjust(places, filler)):
            account = shape.format(*digits[-places:])
            whole = plain[:2] + iban.calc_check_digits(f"{plain[:2]}00{account}") + account
            # Some countries have check digits of their own, which one in a hundred fits.
            if iban.is_valid(whole):
                refused = 0
                yield whole
            elif (refused := refused + 1) > 1000:
                break


def _word(like: str, chance: random.Random) -> str:
    """Make up a word that can be pronounced, with digits where the given one has them."""
    alphabets = ("bdfgklmnprstvz", "aeiou")
    return "".join(
        chance.choice("123456789" if each.isdigit() else alphabets[at % 2])
        for at, each in enumerate(like)
    )
