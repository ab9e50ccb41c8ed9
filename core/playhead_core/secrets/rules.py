"""What makes a name or a value look like a credential."""

import re
from functools import lru_cache
from typing import NamedTuple


class Shape(NamedTuple):
    kind: str
    # Every match starts with one of these, which are far quicker to look for than the pattern.
    starts: tuple[str, ...]
    pattern: re.Pattern[str]


def _shape(kind: str, starts: str, rest: str) -> Shape:
    heads = tuple(starts.split())
    # Not in the middle of a word or of base64, though an escape such as \n or %20 may lead in.
    edge = r"(?:(?<![A-Za-z0-9+_-])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
    either = "|".join(map(re.escape, heads))
    return Shape(kind, heads, re.compile(f"{edge}(?:{either}){rest}", re.ASCII))


PRIVATE_KEY_START = "-----BEGIN"
_PEM_KIND = r"[A-Z0-9 ]*PRIVATE KEY(?: BLOCK)?-----"

SHAPES = (
    # Words joined by hyphens, as in sk-learn-style-estimators, are not a key.
    _shape("API key", "sk-", r"(?=ant-|proj-|[\w-]*[A-Z\d])[\w-]{20,}"),
    _shape("API key", "AIza", r"[\w-]{35,}"),
    _shape("API key", "gsk_ xai- pplx- nvapi- tvly- lsv2_ r8_", r"(?=[\w-]*\d)[\w-]{28,}"),
    _shape("API key", "sk_live_ sk_test_ rk_live_ whsec_", r"[A-Za-z0-9]{16,}"),
    _shape("API key", "SG.", r"[\w-]{20,}\.[\w-]{30,}"),
    _shape("AWS key", "AKIA ASIA", r"[A-Z0-9]{16}(?![A-Za-z0-9+/=])"),
    _shape("token", "ghp_ gho_ ghu_ ghs_ ghr_ hf_ npm_", r"[A-Za-z0-9]{30,}"),
    _shape("token", "github_pat_ glpat- pypi-AgE", r"[\w-]{20,}"),
    _shape("token", "xoxb- xoxp- xoxa- xoxs- xapp-", r"\d[\w-]{10,}"),
    _shape("token", "ya29. GOCSPX-", r"[\w.-]{19,}[\w-]"),
    _shape("token", "eyJ", r"[\w-]{8,}\.eyJ[\w-]{5,}\.[\w-]{8,}"),
    Shape(
        "private key",
        (PRIVATE_KEY_START,),
        # To its last line, or as far as its base64 goes if it was cut short.
        re.compile(
            rf"{PRIVATE_KEY_START}{_PEM_KIND}(?:(?:[\w\s+/=\\:,]|-(?!--)){{16,}}+-----END{_PEM_KIND}"
            r"|(?:(?:\s|\\+[nr])+[A-Za-z0-9+/=]{16,})+)"
        ),
    ),
)

# Fields that hold a credential whatever its shape: OAuth's, and those of provider-run MCP calls.
_FIELDS = (
    r"(?:access|refresh|id|session|authorization)_?token|client_?(?:secret|assertion)"
    r"|code_verifier|secret_?access_?key|(?:x-)?api[_-]?key|authorization"
)
FIELD_HINTS = ("token", "secret", "assertion", "key", "authorization", "verifier")
JSON_FIELD = re.compile(
    rf'"(?:{_FIELDS})\\*"\s*:\s*\\*"(?:(?:Bearer|Basic) )?((?:[^"\\\s]|\\/)+)\\*"', re.IGNORECASE
)
FORM_FIELD = re.compile(rf"(?:^|[?&])(?:{_FIELDS}|password)=([\w.~%+/=-]+)", re.IGNORECASE)
OAUTH_CODE = re.compile(r"(?:^|&)(?:code|assertion|device_code)=([^&\s]+)")
URL_PASSWORD = re.compile(r"://[^\s/:@\"']*:([^\s/@\"'${}<>]+)@")
BEARER = re.compile(r"Bearer ((?=[\w.~+/-]*\d)[\w.~+/-]{15,}[\w~+/-]=*)")

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_SECRET_WORD = re.compile(
    r"key|pass|pat|jwt|sig|dsn|bearer|auth|authorization|authentication|signature|credentials?"
    r"|cookie|\w*(?:apikey|accesskey|secretkey|privatekey|token|secret|password|passwd|passphrase)"
)
# A name with one of these is about a credential, or about some other kind of key or token.
_INNOCENT_WORDS = frozenset(
    {"file", "path", "dir", "sock", "url", "uri", "endpoint", "name", "type", "mode", "method"}
    | {"public", "idempotency", "cache", "sort", "partition", "websocket", "count", "limit"}
    | {"page", "next", "continuation", "pagination", "sync", "allow", "ratelimit", "user"}
    | {"username", "domain", "host", "provider", "region", "expires", "expiration", "scopes"}
)
_DUMMY_WORDS = frozenset(
    {"test", "testing", "dummy", "fake", "mock", "example", "placeholder", "changeme", "none"}
    | {"sk", "api", "key", "token", "secret", "password", "your", "my", "here", "not", "no"}
    | {"needed", "required", "redacted", "filtered", "scrubbed", "playhead", "lm", "studio"}
    | {"access", "openai", "anthropic", "development", "production"}
)
SHORTEST_SECRET = 8


@lru_cache(maxsize=1024)
def is_secret_name(name: str) -> bool:
    """For a header, a query parameter, a command's option or an environment variable."""
    words = [word.lower() for word in _WORD.findall(name)]
    return any(map(_SECRET_WORD.fullmatch, words)) and _INNOCENT_WORDS.isdisjoint(words)


def is_distinctive(value: str) -> bool:
    """Whether the value can be removed wherever it stands without shredding ordinary text."""
    if len(value) < SHORTEST_SECRET or len(set(value)) < 4:
        return False
    if value.isdigit() or (value.isalpha() and value[1:].islower()):
        return len(value) > 10 and value.lower() not in _DUMMY_WORDS
    return not _DUMMY_WORDS.issuperset(re.findall(r"[a-z]+|\d{2,}", value.lower()))
