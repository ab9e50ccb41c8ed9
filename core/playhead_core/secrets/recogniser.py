"""Decides whether a value is a credential, from the value, its name and its place."""

import re
from enum import Enum, IntEnum, auto
from functools import lru_cache

from playhead_core.secrets.values import (
    SHORTEST_SECRET,
    SURELY_RANDOM,
    is_distinctive,
    is_dummy,
    is_random,
    is_reference,
)


class Verdict(IntEnum):
    # Kept, and compared.
    ORDINARY = 0
    # Hidden where it stands, and compared by its digest.
    DOUBTFUL = 1
    # Removed everywhere, and still compared, since it may be an id. A dummy may take its place.
    LIKELY = 2
    # Removed everywhere. Another credential or a dummy may take its place.
    SURE = 3


class Place(Enum):
    """Where a value stands. The more a place is made for credentials, the less it must show."""

    REQUEST_HEADER = auto()
    REPLY_HEADER = auto()
    COOKIE = auto()
    # A parameter of the request's own URL, or of a form.
    QUERY = auto()
    # A parameter of a URL that a text holds.
    LINK = auto()
    # An environment variable or a command's option, also as a line of a text.
    VARIABLE = auto()
    # A field that the agent sends to a server, or the password in a URL.
    FIELD = auto()
    # Any other assignment or field, which may be code, a schema or an example.
    TEXT = auto()
    # After a name and a mere space or comma.
    PROSE = auto()


class Naming(IntEnum):
    INNOCENT = 0
    # `key`, `sellToken`: a credential in one API, and data in another.
    DOUBTFUL = 1
    # A `SHOP_TOKEN` that a program is given or sends: mostly a credential, and at times an id.
    LIKELY = 2
    # `api_key`, `client_secret`, `password`.
    SECRET = 3


# Each name that is not innocent holds one of these, so that a text need only be searched for them.
KEYWORDS = (
    *("key", "token", "secret", "pass", "pw", "auth", "cred", "sig", "sess", "cookie"),
    *("jwt", "bearer", "assertion", "verifier", "_pat", "code", "appid", "salt", "pepper"),
    *("psk", "mnemonic", "phrase"),
)
# The words from which a wallet's keys are made.
SEED_WORDS = r"(?:[a-z]{3,8} ){11,23}[a-z]{3,8}\b"
NAMES_SEED = re.compile(r"mnemonic|(?:seed|recovery)[ _-]?phrase", re.IGNORECASE)

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
# These are matched against a name's words, in lower case with a space between.
_KINDS_OF_KEY = (
    "api|access|private|secret|app|application|auth|admin|client|consumer|encryption|license"
    "|master|service|shared|signing|subscription|functions|webhook|hmac|openai|anthropic"
    "|(?:storage|service) (?:account|role)"
)
_KINDS_OF_TOKEN = (
    "access|refresh|id|session|auth|authorization|api|app|bearer|bot|security|identity|private"
    "|personal|secret|service|subject|user|admin|client|deploy|vault|github|gitlab|slack|npm"
    "|gh|hf|hub|pypi|telegram|discord|notion|jira"
)
_SECRET = re.compile(
    r"(?:pass ?(?:word|wd|phrase|code)|secret|credential|authorization|\w (?:pass|pwd?|pat)"
    r"|(?:db|ftp|ssh|smtp)pass|(?:bind|root)pw|\bpsk"
    r"|mnemonic(?: seed| phrase)?|(?:seed|recovery) ?phrase"
    rf"|\b(?:(?:{_KINDS_OF_KEY}) ?key|o?(?:{_KINDS_OF_TOKEN}) ?token|jwt|bearer|pwd)"
    r"|code verifier|(?:client|saml) ?assertion)s?"
    # A name may go on to say which of several it is, or how it is written.
    r"(?: (?:string|binary|value|base|b|data|plain|raw|old|new|prod|production|live|staging|dev"
    r"|test|primary|secondary|confirm|confirmation))*$"
)
_DOUBTFUL = re.compile(
    r"(?:key|token|secret|password)s?\b|\b(?:pass|pw|auth|authentication|cookie|assertion)$"
    r"|(?:sess|session|sessionid|sessid)$"
)
_INNOCENT = re.compile(
    # About a credential, as in TOKEN_FILE.
    r" (?:file|path|dir|sock|url|uri|endpoint|name|type|mode|method|flow|count|limit|user|username"
    r"|domain|host|provider|region|expires|expiration|scopes|enabled|version|algorithm|encoding"
    r"|arn|ref|hash|sha|digest|fingerprint|prefix|address|length|size|pattern|regex|chars"
    r"|mint|symbol|marker)$|token account$"
    r"|(?<!secret) ids?$|allow credentials$|^(?:old ?)?pwd dir|^old ?pwd$"
    # Another kind of key or token.
    r"|(?:page|next|continuation|pagination|paging|sync|skip|delta|cursor|resume|progress|request"
    r"|idempotency|change|sell|buy|base|quote|from|to|input|output|eos|bos|pad|stop|scroll|after"
    r"|before|prev|previous) ?tokens?$"
    r"|(?:public|pub|publishable|idempotency|cache|sort|partition|row|foreign|socket|object"
    r"|surrogate|routing|dedup|issue|host|site|gpg|start|evaluated|entity|mon|hot|tur) ?keys?$"
    r"|\b(?:file|sheet|spreadsheet|doc|document|item|record|ticket|thread|blob|lookup) ?keys?$"
    r"|^(?:static )?account keys$"
)
# Only in a URL do these grant access. Elsewhere they are a checksum, or any code.
_SIGNATURE = re.compile(r"(?:^| )(?:sig|signature)$")
_BARE = re.compile(r"^(?:secret|credential)s?$|sig(?:nature)?$", re.IGNORECASE)
# Azure's keys have this name. A table's is an id: shorter, or hexadecimal.
_PRIMARY_KEY = re.compile(r"primary[ _-]?keys?$", re.IGNORECASE)
_ID = re.compile(r".{0,31}|[\da-fA-F-]+|[^A-Z]+")
_DOUBTFUL_IN_URL = ("code", "appid")
_SESSION_COOKIE = re.compile(r"sess|auth|token|sid\b|[cx]srf|jwt|login|remember", re.IGNORECASE)
# Public, though it looks random.
_PUBLIC = re.compile(r"0x[0-9a-fA-F]{40}|pk_(?:live|test)_\w+|sha\d+[-:].*")


@lru_cache(maxsize=4096)
def naming(name: str, place: Place) -> Naming:
    """Tell how plainly a name says that its value is a credential."""
    words = " ".join(_WORD.findall(name)).lower()
    if _INNOCENT.search(words) or (place is Place.VARIABLE and name == "PWD"):
        return Naming.INNOCENT
    # In that spelling it is Azure's. Any other `account_key` may say which account is meant.
    if _SECRET.search(words) or name == "AccountKey":
        return Naming.SECRET
    is_own = place in (Place.VARIABLE, Place.REQUEST_HEADER)
    if (is_own and words.rpartition(" ")[2] == "token") or (place, words) == (Place.LINK, "token"):
        return Naming.LIKELY
    # A program's own setting. As a field, a salt is public.
    if name.isupper() and words.endswith(("salt", "pepper")):
        return Naming.LIKELY
    if place in (Place.QUERY, Place.LINK):
        if _SIGNATURE.search(words):
            return Naming.SECRET
        if words in _DOUBTFUL_IN_URL:
            return Naming.DOUBTFUL
    elif place is Place.REQUEST_HEADER and _SIGNATURE.search(words):
        return Naming.DOUBTFUL
    elif place in (Place.FIELD, Place.TEXT) and words in ("key", "keys", "tokens", "session"):
        # Any map or index has these.
        return Naming.INNOCENT
    return Naming.DOUBTFUL if _DOUBTFUL.search(words) else Naming.INNOCENT


def judge(name: str, value: str, place: Place) -> Verdict:
    """Tell whether the value under this name is surely a credential, may be one, or is not."""
    named = Naming.DOUBTFUL if place is Place.COOKIE else naming(name, place)
    if not named or not value or "__scrubbed" in value:
        return Verdict.ORDINARY
    at_most = Verdict.SURE if named is Naming.SECRET else Verdict.LIKELY
    if named >= Naming.LIKELY and place is Place.REQUEST_HEADER:
        return at_most
    if is_dummy(value) or is_reference(value) or _PUBLIC.fullmatch(value):
        return Verdict.ORDINARY
    if named >= Naming.LIKELY:
        return at_most if _is_enough(name, value, place) else Verdict.ORDINARY
    if place is Place.PROSE:
        # A protocol's command, or a Dockerfile's `ENV SHOP_TOKEN value`.
        is_given = name.endswith(("AUTH", "TOKEN")) and is_random(value, SURELY_RANDOM)
        return Verdict.DOUBTFUL if is_given else Verdict.ORDINARY
    if _PRIMARY_KEY.search(name) and _ID.fullmatch(value):
        return Verdict.ORDINARY
    if not is_random(value):
        is_session = place is Place.COOKIE and _SESSION_COOKIE.search(name)
        return Verdict.SURE if is_session and is_distinctive(value) else Verdict.ORDINARY
    # A program is given a random `SHOP_KEY`, or sends an `X-Shop-Key`, mostly to get in.
    is_own = place in (Place.VARIABLE, Place.REQUEST_HEADER)
    return Verdict.LIKELY if is_own and name.strip("-").lower() != "key" else Verdict.DOUBTFUL


def is_suspect(name: str, value: str, place: Place) -> bool:
    """Tell whether a value that is kept might still be a credential, as only `lint` need know."""
    if place is Place.PROSE or "__scrubbed" in value or is_reference(value):
        return False
    if naming(name, place) >= Naming.LIKELY:
        return is_distinctive(value) and " " not in value and any(map(str.isdigit, value))
    return name.lower() == "key" and is_random(value, 2 * SURELY_RANDOM)


def _is_enough(name: str, value: str, place: Place) -> bool:
    """Tell whether a value under a plainly secret name looks enough like a credential."""
    if NAMES_SEED.search(name) and re.fullmatch(SEED_WORDS, value):
        # The public phrase of test networks repeats one word.
        return len(set(value.split())) > 6
    # A mnemonic is also a processor's instruction.
    if place is Place.PROSE or NAMES_SEED.search(name):
        return is_random(value, SURELY_RANDOM)
    if is_random(value, SHORTEST_SECRET):
        return True
    is_password = re.search("pass|pwd", name, re.IGNORECASE)
    if place in (Place.TEXT, Place.LINK, Place.REPLY_HEADER):
        # As people write a strong password: `Summer2024!`.
        has_all = all(re.search(each, value) for each in (r"\d", "[A-Za-z]", r"[!@#$%^&*?]"))
        return bool(is_password) and has_all and is_distinctive(value) and " " not in value
    if place is Place.QUERY and is_password:
        return True
    # A bare `secret` is as often the name of one, and a `signature` that of a function.
    is_bare = place is not Place.VARIABLE and _BARE.search(name)
    if place is Place.QUERY and not is_bare and re.fullmatch(r"(?=.*\d)(?=.*[A-Za-z])\S+", value):
        return True
    return is_distinctive(value) and not is_bare and (bool(is_password) or " " not in value)
