"""Finds the emails and the phone, card and account numbers in a text.

Patterns propose candidates, and phonenumbers and python-stdnum check them. Many ids pass such a
check by chance, so a number must also be written as people write one, or follow a word that says
what it is.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from typing import NamedTuple

import phonenumbers
from stdnum import iban, luhn


class Kind(StrEnum):
    EMAIL = "email address"
    PHONE = "phone number"
    CARD = "card number"
    IBAN = "IBAN"
    ACCOUNT = "account number"
    NAMED = "named value"


class Value(NamedTuple):
    kind: Kind
    # The same for each spelling: no separators, one case, and a phone's national number.
    plain: str
    # A phone's calling code, or 0 if that is not known.
    country: int = 0


# Scripts without spaces have letters right beside a value, so only these count as joined to it.
LETTER = "A-Za-z0-9À-ÖØ-öø-ɏЀ-ӿ"
EMAIL = re.compile(
    rf"(?<![{LETTER}_])([{LETTER}_](?:[{LETTER}_.+-]|(?<=\b[oOdD])'){{0,63}}+)@"
    rf"((?:[{LETTER}-]{{1,63}}+\.){{1,8}}(?:[a-z]{{2,24}}|[A-Z]{{2,24}}|Com))(?![{LETTER}_])"
)
_SEPARATOR = "[ .+/\u00a0\u202f\u2010-\u2015-]"
# Groups of digits that are not part of a word. They may be several numbers.
DIGITS = re.compile(
    rf"(?<![{LETTER}])(?=[0-9][^A-Za-z]{{5}})"
    rf"[0-9]++(?:(?:{_SEPARATOR}?[()]{_SEPARATOR}?|{_SEPARATOR}| [/-] )[0-9]++)*+"
)
GROUP = re.compile("[0-9]+")
_IBAN = re.compile(
    rf"(?<![{LETTER}])(?=([A-Za-z]{{2}}[0-9]{{2}}(?:[ +\u00a0-]?[A-Za-z0-9]){{11,30}}))"
)
_SHORTEST_IBAN = 15
_MOST_GROUPS = 8
# How far back a word can say what a number is.
_CONTEXT = 40

# `logo@2x.png` and `getty@tty1.service` are files.
_FILE_ENDING = re.compile(
    r"png|jpe?g|gif|svg|webp|ico|[cm]?js|tsx?|jsx|css|json|html?|txt|ya?ml|toml|gz|tgz|zip|whl|pdf"
    r"|service|socket|timer|patch"
)
_NO_PERSON = re.compile(r"git|hg|(?:do-?)?not?[-_]?reply")
_URL_USER = re.compile(r"://(?:[^\s/@\"]*:)?$")
# Each network's first digits, which a stand-in keeps, by the length of its numbers.
CARD_NETWORKS = {
    13: re.compile("4"),
    14: re.compile("3[68]|30[0-5]"),
    15: re.compile("3[47]"),
    16: re.compile("4|5[1-5]|220[0-4]|222[1-9]|22[3-9]|2[3-7]|6011|64[4-9]|6[25]|352[89]|35[3-8]"),
    19: re.compile("4|62"),
}
_CARD_GROUPS = ([4, 4, 4, 4], [4, 6, 5], [4, 6, 4], [4, 4, 4, 3], [4, 4, 4, 4, 3])


def _said(words: str) -> Callable[[str], object]:
    """Make the test for one of these words, with only the likes of `number is` after it."""
    filler = r"number|num|no|nr|is|was|me|us|him|her|them|at|on|to|my|e164"
    return re.compile(rf"(?<![a-z])(?:{words})(?:[\W_]*+(?:{filler}))*[\W_]*+$").search


_PHONE_WORDS = "(?:tele|cell|mobile|home|work)?phones?|tel|mobile|fax|msisdn|whatsapp"
_NAMES_PHONE = _said(_PHONE_WORDS)
_HINTS_PHONE = _said(_PHONE_WORDS + r"|call|text|sms|cell|reach|contact|dial|my number|wa\.me")
_NAMES_CARD = _said("(?:credit|debit|master)?card|cc|pan|visa|amex")
_NAMES_ID = _said(r"\w*ids?|order|invoice|tracking|seed|nonce|hash|\w*time\w*|ts|at|ns|imei|size")
_NAMES_ACCOUNT = _said(
    r"(?:account|acct|a/c)[\W_]*(?:number|num|no|nr|#)|acct"
    r"|(?:bank|checking|savings|my|your|to|from)[\W_]*account"
)
_NORTH_AMERICAN = re.compile(r"(?:1[ .-]?)?(?:\(?\d{3}\) ?\d{3}[ .-]?|\d{3}(\D)\d{3}\1)\d{4}")
_YEAR, _DAY = r"(?:19|20)\d\d", r"[0-3]?\d"
_DATE = re.compile(rf"(?:{_YEAR}([./-]){_DAY}\1{_DAY}|{_DAY}([./-]){_DAY}\2{_YEAR})(?!\d)")
# A decimal, an IP address, or an object identifier.
_DOTTED = re.compile(r"\d+\.\d+|(?:\d{1,3}\.){3}\d{1,3}|\d+(?:\.\d+){6,}")
# As in `call_39096608`.
_IN_AN_ID = re.compile(r"\w[-_]$").search
# After a word or a bracket, a plus adds, or is a space in a URL.
_PLUS = re.compile(rf"(?<![{LETTER})\]_+])\+\(?$").search
_CAMEL = re.compile("(?<=[a-z])(?=[A-Z])")


def values_in(text: str, regions: Sequence[str]) -> Iterator[tuple[Value, str]]:
    """Yield each value, and how it is written. `regions` are those of national phone numbers."""
    for found in EMAIL.finditer(text) if "@" in text else ():
        is_file = _FILE_ENDING.fullmatch(found[2].rpartition(".")[2].lower())
        is_login = _URL_USER.search(text[max(0, found.start() - 80) : found.start()])
        if not (is_file or is_login or _NO_PERSON.fullmatch(found[1].lower())):
            yield Value(Kind.EMAIL, found[0].lower()), found[0]
    for start, stop, plain in ibans_in(text):
        yield Value(Kind.IBAN, plain), text[start:stop]
        # Its groups of four could pass for a card.
        text = text[:start] + "x" * (stop - start) + text[stop:]
    for run in DIGITS.finditer(text):
        if len(run[0]) >= 6:
            yield from _numbers(text, groups_of(run), regions)


def ibans_in(text: str) -> Iterator[tuple[int, int, str]]:
    for found in _IBAN.finditer(text):
        # The candidate may have run on into the next words.
        for word in re.finditer("[A-Za-z0-9]+", found[1]):
            plain = re.sub(r"\W", "", found[1][: word.end()]).upper()
            stop = found.start() + word.end()
            is_whole = len(plain) >= _SHORTEST_IBAN and not is_joined(text, stop)
            if is_whole and iban.is_valid(plain, check_country=False):
                yield found.start(), stop, plain
                break


def groups_of(run: re.Match[str]) -> list[re.Match[str]]:
    groups = list(GROUP.finditer(run.string, *run.span()))
    # An extension may follow a phone number at once.
    is_extension = re.match(r"(?:x|ext)\.? ?\d", run.string[run.end() : run.end() + 6])
    return groups[:-1] if is_joined(run.string, run.end()) and not is_extension else groups


def is_joined(text: str, at: int) -> bool:
    return re.match(f"[{LETTER}]", text[at : at + 1]) is not None


def _numbers(
    text: str, groups: list[re.Match[str]], regions: Sequence[str]
) -> Iterator[tuple[Value, str]]:
    """Find the numbers in a run of groups. One may start or stop only at a space or a slash."""
    edges = [at for at in range(1, len(groups)) if text[groups[at - 1].end()] in " /+"]
    edges = [0, *edges, len(groups)]
    taken = 0
    for nth, first in enumerate(edges[:-1]):
        for last in reversed(edges[nth + 1 : nth + 1 + _MOST_GROUPS]) if first >= taken else ():
            parts = [each[0] for each in groups[first:last]]
            if not 6 <= sum(map(len, parts)) <= 19:
                continue
            start, stop = groups[first].start(), groups[last - 1].end()
            before, written = text[max(0, start - _CONTEXT) : start], text[start:stop]
            if _DATE.match(written) and not _PLUS(before):
                continue
            is_alone = first - taken + len(groups) - last <= 2
            number = _Candidate(written, parts, before, _CAMEL.sub(" ", before).lower(), is_alone)
            if value := _card_or_account(number) or _phone(number, regions):
                opening = re.search(r"\(?\+?$" if ")" in written else r"\+?$", before)
                yield value, (opening[0] if opening else "") + written
                taken = last
                break


class _Candidate(NamedTuple):
    written: str
    groups: list[str]
    # The text before it, as it stands and as words in lower case.
    before: str
    words: str
    # False among other numbers, as in a table, where some neighbours always look like one.
    is_alone: bool

    @property
    def digits(self) -> str:
        return "".join(self.groups)


def _card_or_account(number: _Candidate) -> Value | None:
    written, groups, before, words, is_alone = number
    if "." in written:
        return None
    if not _is_card(digits := number.digits):
        return Value(Kind.ACCOUNT, digits) if is_alone and _NAMES_ACCOUNT(words) else None
    is_bare = len(groups) == 1 and len(digits) in (15, 16) and not _NAMES_ID(words)
    is_grouped = [*map(len, groups)] in _CARD_GROUPS and (is_alone or " " not in written)
    is_usual = (is_bare or is_grouped) and not _IN_AN_ID(before)
    is_named = _NAMES_CARD(words) or _NAMES_ACCOUNT(words)
    return Value(Kind.CARD, digits) if is_usual or is_named else None


def _phone(number: _Candidate, regions: Sequence[str]) -> Value | None:
    written, groups, before, words, is_alone = number
    digits, is_hinted = number.digits, _HINTS_PHONE(words)
    if not 7 <= len(digits) <= 17 or _IN_AN_ID(before) or _DOTTED.fullmatch(written):
        return None
    if _PLUS(before):
        # A possible number may be in a range that is newer than the library.
        is_likely = is_alone and (len(digits) > 10 or is_hinted)
        is_possible = is_likely and phonenumbers.is_possible_number_string("+" + digits, "US")
        if is_possible or _valid_phone("+" + digits, None):
            return _unless_toll_free(phonenumbers.parse("+" + digits))
    is_american = _NORTH_AMERICAN.fullmatch(written) and (is_alone or written.count(" ") < 2)
    has_trunk = digits[0] == "0" and len(groups[0]) > 1 and len(groups) > 1 and len(digits) > 8
    for region in regions:
        is_usual = is_american if region in ("US", "CA") else has_trunk and is_alone
        is_likely = is_hinted or (is_usual and not _NAMES_ID(words.removesuffix("at ")))
        if is_likely and (phone := _valid_phone(digits, region)):
            return _unless_toll_free(phone)
    abroad = "+" + digits.removeprefix("00")
    if is_hinted and len(digits) > 10 and (phone := _valid_phone(abroad, None)):
        return _unless_toll_free(phone)
    is_named = _NAMES_PHONE(words) or (is_hinted and (is_american or has_trunk))
    is_named = is_named or (is_american and ")" in written)
    national = digits.lstrip("0")
    return Value(Kind.PHONE, national) if is_named and is_alone and len(national) > 6 else None


def _is_card(digits: str) -> bool:
    network = CARD_NETWORKS.get(len(digits))
    return bool(network and network.match(digits) and luhn.is_valid(digits))


def _valid_phone(number: str, region: str | None) -> phonenumbers.PhoneNumber | None:
    try:
        phone = phonenumbers.parse(number, region)
    except phonenumbers.NumberParseException:
        return None
    return phone if phonenumbers.is_valid_number(phone) else None


def _unless_toll_free(phone: phonenumbers.PhoneNumber) -> Value | None:
    if phonenumbers.number_type(phone) == phonenumbers.PhoneNumberType.TOLL_FREE:
        return None
    national = phonenumbers.national_significant_number(phone)
    return Value(Kind.PHONE, national, phone.country_code or 0)
