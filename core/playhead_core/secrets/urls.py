"""Finds and blanks the credentials in a URL."""

import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import unquote, unquote_plus
from zlib import crc32

from playhead_core.secrets import rules
from playhead_core.secrets.rules import Naming

# Stands for a header, cookie or query value, which replay does not compare.
BLANK = "__scrubbed__"

_USER_INFO = re.compile(r"(?<=://)[^/?#]*@(?=[^/?#]+(?:[/?#]|$))")
_QUERY_PAIR = re.compile(r"(?<=[?&#])([^=&#]+)=([^&#]+)")
# These are credentials in some APIs and data in others.
_AMBIGUOUS = ("key", "token")


@lru_cache(maxsize=256)
def blank_url(url: str) -> str:
    """Return the URL without its user, its password and the parameters that are credentials."""
    return _QUERY_PAIR.sub(_blank_parameter, _USER_INFO.sub("", url, count=1))


def credentials_of(url: str) -> Iterator[tuple[str, bool]]:
    """Yield what `blank_url` removes, and whether each is a secret wherever else it stands."""
    if user_info := _USER_INFO.search(url):
        yield unquote(user_info[0][:-1].rpartition(":")[2]), True
    for pair in _QUERY_PAIR.finditer(url):
        if (blanked := _blank_parameter(pair)) != pair[0]:
            value = unquote_plus(pair[2])
            yield value, blanked.endswith(BLANK) or rules.is_secret_under("key", value)


def _blank_parameter(pair: re.Match[str]) -> str:
    name, value = map(unquote_plus, pair.groups())
    is_ambiguous = name.lower() in _AMBIGUOUS
    if rules.naming(name) is Naming.SECRET and not is_ambiguous:
        return f"{pair[1]}={BLANK}"
    if rules.naming(name) is Naming.INNOCENT or "__scrubbed" in value:
        return pair[0]
    if is_ambiguous:
        may_be_secret = len(value) > 4 and not rules.is_path(value)
    else:
        may_be_secret = len(value) >= rules.SHORTEST_SECRET and rules.looks_random(value)
    # Twelve bits of a hash let a replay tell one value from another, and give no secret away.
    return (
        f"{pair[1]}=__scrubbed_k{crc32(value.encode()) & 0xFFF:03x}__" if may_be_secret else pair[0]
    )
