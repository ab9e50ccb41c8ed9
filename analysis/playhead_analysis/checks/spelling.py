"""Tells a name that a rule misspelt, which would pass every run, from one that a run just lacks."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from playhead_analysis.checks.verdicts import Finding, Status, nothing_to_see

_JOINT = "(?:__|[./:])"
_SERVER_PREFIX = re.compile(f".*{_JOINT}")
_SHORTEST_SLIPPED = 3


def misspelt(name: str, known: Iterable[str]) -> Finding | None:
    """Inconclusive, if the run lacks the name and has one that it may stand for."""
    if name in (known := sorted(known, key=lambda each: (len(each), each))):
        return None
    if meant := next((each for each in known if _may_mean(name, each)), None):
        return _doubt(name, meant)
    return None


def misqualified(name: str, tools: Iterable[tuple[str, str]]) -> Finding | None:
    """The same for `shop.refund`, where the run has only `refund` of the server `shop`."""
    for server, tool in tools:
        if re.fullmatch(f"(?:mcp__)?{re.escape(server)}{_JOINT}{re.escape(tool)}", name):
            return _doubt(name, tool)
    return None


def _doubt(name: str, meant: str) -> Finding:
    return nothing_to_see(f"the run has no {name}; did you mean {meant}?", Status.INCONCLUSIVE)


def _may_mean(written: str, name: str) -> bool:
    """Far stricter than a suggestion: a ban on `set_user` must pass beside `get_user`."""
    forms = (name, _SERVER_PREFIX.sub("", name))
    return any(fnmatchcase(each, written) or _is_slip(written, each) for each in forms)


def _is_slip(written: str, name: str) -> bool:
    """Of case, of punctuation, or of one letter after the first. Another number is another name."""
    from rapidfuzz.distance import OSA

    one, other = (re.sub(r"[\W_]", "", each.casefold()) for each in (written, name))
    return one == other or (
        min(len(one), len(other)) >= _SHORTEST_SLIPPED
        and one[0] == other[0]
        and re.findall(r"\d", one) == re.findall(r"\d", other)
        and OSA.distance(one, other) == 1
    )
