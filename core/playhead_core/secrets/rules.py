"""Decides whether a name, and the value under it, look like a credential."""

import re
from enum import IntEnum
from functools import lru_cache

SHORTEST_SECRET = 8


class Naming(IntEnum):
    INNOCENT = 0
    # A `key` may be a credential or an id. Only its value can tell.
    DOUBTFUL = 1
    SECRET = 2


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These are matched against a name's words, in lower case with a space between.
_SECRET = re.compile(
    r"(?:pass(?:word|wd|phrase)|secret|credential|(?:api|access|private) ?key)s?\b|token\b"
    r"|\w (?:pass|pwd|pat)$|\b(?:jwt|sig|signature|dsn|bearer|authorization|cookie)\b"
)
_DOUBTFUL = re.compile(r"\b(?:key|pass|auth|authentication)\b")
# About a credential, as in TOKEN_FILE, or about some other kind of key or token.
_INNOCENT = re.compile(
    r" (?:file|path|dir|sock|url|uri|endpoint|name|type|mode|method|flow|count|limit|user|username"
    r"|domain|host|provider|region|expires|expiration|scopes|enabled|version|algorithm)$"
    r"|\b(?:page|next|continuation|pagination|sync) token$|allow credentials$"
    r"|\b(?:public|idempotency|cache|sort|partition|primary|foreign|websocket|socket) key$"
)
_DUMMY_WORDS = frozenset(
    {"test", "testing", "dummy", "fake", "mock", "example", "placeholder", "changeme", "none"}
    | {"sk", "api", "key", "token", "secret", "password", "your", "my", "here", "not", "no", "goes"}
    | {"needed", "required", "redacted", "filtered", "scrubbed", "playhead", "lm", "studio"}
    | {"access", "openai", "anthropic", "development", "production"}
)
_PATH = re.compile(r"[~.]{0,2}(?:/[\w.-]+)*/\.?[a-z][a-z\d_.-]*|(?:[\w.-]+/)*[\w-]+\.[a-z]{2,5}")
_TICKET = re.compile(r"[A-Z]+-\d+")
_RANDOM = re.compile(r"(?=.*[A-Za-z])(?=.*\d)|.*[a-z][A-Z].*[A-Z][A-Z]|.{20}")
_CODE = re.compile(
    r"[A-Z]+(?:_[A-Z]+)+|[a-z]+(?:_[a-z]+)+|[A-Za-z_]+(?:[./][A-Za-z_]+)+|.*[<>{}()].*|\$\w+"
)


@lru_cache(maxsize=1024)
def naming(name: str) -> Naming:
    """Classify the name of a header, query parameter, option or environment variable."""
    words = " ".join(_WORD.findall(name)).lower()
    if _INNOCENT.search(words):
        return Naming.INNOCENT
    if _SECRET.search(words):
        return Naming.SECRET
    return Naming.DOUBTFUL if _DOUBTFUL.search(words) else Naming.INNOCENT


def is_secret_under(name: str, value: str) -> bool:
    """Tell whether the value should be looked for, and removed, wherever else it stands."""
    if naming(name) is Naming.SECRET:
        return not (value[:1] in "/~." and _PATH.fullmatch(value))
    return naming(name) is Naming.DOUBTFUL and len(value) >= 12 and looks_random(value)


def looks_random(value: str) -> bool:
    return bool(_RANDOM.match(value)) and not (
        is_path(value) or _TICKET.fullmatch(value) or is_code(value)
    )


def is_path(value: str) -> bool:
    return _PATH.fullmatch(value) is not None


def is_code(value: str) -> bool:
    """Tell whether the value only refers to a secret, as `settings.api_key` or `YOUR_KEY` do."""
    return _CODE.fullmatch(value) is not None


def is_distinctive(value: str) -> bool:
    """Tell whether the value can be removed everywhere without damaging ordinary text."""
    if len(value) < SHORTEST_SECRET or len(set(value)) < 4:
        return False
    if value.isdigit() or (value.isalpha() and (value[1:].islower() or value.isupper())):
        return len(value) > 10 and value.lower() not in _DUMMY_WORDS
    return not _DUMMY_WORDS.issuperset(re.findall(r"[a-z]+|\d{2,}", value.lower()))
