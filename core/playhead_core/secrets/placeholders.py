"""Makes and reads what stands in a cassette where a value was removed."""

import base64
import hashlib
import re
import zlib
from collections.abc import Callable
from functools import lru_cache

from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.jsonvalue import JsonObject

# What a replayed agent is given for a key.
DUMMY_KEY = "playhead-dummy-key"
# Stands for a credential in a header or a query, where it does not matter which one it was.
BLANK = "__scrubbed__"
# Each is unchanged by URL, JSON and shell quoting.
DIGEST = re.compile(r"__scrubbed_h[0-9a-f]{20}__")
# The first release wrote twelve bits of a hash for a doubtful parameter.
SHORT_HASH = re.compile(r"__scrubbed_k[0-9a-f]{3}__")
PLACEHOLDER = re.compile(r"__scrubbed_(?:\d{1,9}|h[0-9a-f]{20}|k[0-9a-f]{3})__")
# A JWT whose signature is a placeholder, filled up to whole base64.
_VOID_JWT = r"eyJ[\w-]{1,1024}+\.eyJ[\w-]{1,7000}+\.__scrubbed_\d{1,9}__A{0,3}"
LONGEST_STAND_IN = 8192
STAND_IN = re.compile(f"{_VOID_JWT}|{PLACEHOLDER.pattern}|{BLANK}")

# The salt in the verifier of a value that nobody can guess, whose hash need not be slow.
UNSALTED = "0"

_ANY_IN_BYTES = re.compile(f"{PLACEHOLDER.pattern}|{BLANK}".encode())
_TIME_CLAIMS = ("exp", "iat", "nbf")


def holds_placeholder(data: bytes) -> bool:
    """Tell whether bytes hold any kind of placeholder. A void JWT has one for its signature."""
    return _ANY_IN_BYTES.search(data) is not None


def digest(value: str) -> str:
    """Return the placeholder of a doubtful value. That is random, so it cannot be guessed."""
    hashed = hashlib.blake2b(value.encode(errors="replace"), digest_size=10, person=b"playhead")
    return f"__scrubbed_h{hashed.hexdigest()}__"


def short_hash(value: str) -> str:
    return f"__scrubbed_k{zlib.crc32(value.encode(errors='replace')) & 0xFFF:03x}__"


@lru_cache(maxsize=256)
def verifier(value: str, salt: str) -> str:
    """Return `LENGTH:SALT:HASH`, by which a replay knows a secret, as passwords are stored."""
    data, cost = value.encode(errors="replace"), 2 if salt == UNSALTED else 1 << 14
    hashed = hashlib.scrypt(data, salt=salt.encode(), n=cost, r=8, p=1, dklen=6)
    return f"{len(value)}:{salt}:{hashed.hex()}"


def verified_value(stored: str, text: str, start: int) -> str | None:
    """Return the value at `start`, if it is the one whose verifier was stored."""
    if not (parts := re.fullmatch(r"(\d{1,6}):(\w+):\w+", stored)):
        return None
    value = text[start : start + int(parts[1])]
    return value if verifier(value, parts[2]) == stored else None


def void_jwt(token: str, placeholder: str, scrub: Callable[[JsonObject], JsonObject]) -> str | None:
    """Return a JWT that a client can read and no server accepts, or None if `token` is no JWT."""
    if (claims := _claims(token)) is None:
        return None
    signature = placeholder + "A" * (-len(placeholder) % 4)
    void = _with_claims(token, {"scrubbed": True} | scrub(claims), signature)
    return void if STAND_IN.fullmatch(void) else None


def renewed_jwt(token: str, recorded_at: float, now: float) -> str:
    """Move a void JWT's times to this run if half its life is over, lest it be renewed."""
    claims = _claims(token) or {}
    times = {name: claims[name] for name in _TIME_CLAIMS if type(claims.get(name)) in (int, float)}
    if "exp" not in times or 2 * now < times["exp"] + recorded_at:
        return token
    moved = {name: at + int(now - recorded_at) for name, at in times.items()}
    return _with_claims(token, claims | moved, token.rpartition(".")[2])


def _claims(token: str) -> JsonObject | None:
    if not token.startswith("eyJ") or token.count(".") != 2 or len(token) > LONGEST_STAND_IN:
        return None
    try:
        claims = jsonvalue.parse(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        jsonvalue.check_depth(claims)
    except (ValueError, LimitError):
        return None
    return claims if isinstance(claims, dict) else None


def _with_claims(token: str, claims: JsonObject, signature: str) -> str:
    payload = base64.urlsafe_b64encode(jsonvalue.dump(claims)).decode().rstrip("=")
    return f"{token.partition('.')[0]}.{payload}.{signature}"
