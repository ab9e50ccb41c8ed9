"""Tells what a value looks like, whatever its name: random, a dummy, or a mere reference."""

import re

SHORTEST_SECRET = 8
# A random value of this length could be a credential with nothing else to say so.
SURELY_RANDOM = 16

_SEPARATORS = re.compile(r"[-_./:,=\s]+|%[0-9A-F]{2}")
_SYMBOLS = re.compile(r"[^A-Za-z0-9]+")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNPRONOUNCEABLE = re.compile(
    r"[^aeiouy]{6}|q[^ul]|j[^aeiouswy]|[vz][^aeiouyzl]|[^aeiouynr]x|[^aeiouybdnrt][jz]"
    r"|^(?![cpst]h|[bcfgps]l|[bcdfgptw]r|s[cklmnpqtw]|kn|[dkpt]w|wh|js|db|ht|ps)[^aeiouy]{2}|.{25}"
)
_SHORT_WORD = re.compile(r"a[nst]|b[ey]|db|do|go|i[dfnpst]|my|no|o[fnrs]|to|u[ips]|v")
_HEX = re.compile(r"(?=.*\d)(?=.*[a-f])[0-9a-f][0-9a-f-]{15,}", re.IGNORECASE)

# These say that a value is not real.
_MARKS = frozenset(
    {"test", "testing", "dummy", "fake", "mock", "example", "sample", "placeholder", "changeme"}
    | {"none", "null", "empty", "unused", "redacted", "filtered", "invalid", "your", "replace"}
    | {"needed", "required", "xx", "xxx", "foo", "demo", "notreal", "stub", "ollama"}
)
_NOUNS = frozenset({"sk", "key", "apikey", "token", "secret", "password", "pass", "credential"})
_FILLERS = frozenset(
    {"api", "my", "here", "not", "no", "goes", "a", "the", "me", "real", "value", "v", "bar", "ci"}
    | {"access", "openai", "anthropic", "ant", "proj", "playhead", "some", "abc", "dev", "local"}
)
_OBVIOUS = re.compile(r"EXAMPLE|[xX*]{8}|\.\.\.|…|^lm-studio$|^x$|TUVWXYZabcdefghijklmnopqrst")
_REFERENCE = re.compile(
    r"\$[A-Z_][A-Z\d_]*|\$[a-z_]+|%\w+%|%(?:\(\w+\))?s|[$#]?\{.*|\$\(.*|<.*>|\[.*\]"
    r"|[a-z]+://.*|arn:.*"
)
# A call, an index or an attribute.
_CODE = re.compile(r"[A-Za-z_][\w.]{2,}[(\[].*|\.?(?:[A-Za-z_]\w*\.)+[A-Za-z_]\w*(?:[-+;,)].*)?")
_PATH = re.compile(
    r"(?:~|\.\.?|[A-Z]:)?[/\\].*|.*\.(?:json|pem|key|txt|ya?ml|toml|p12|p8|pfx|crt|env|ini|py|js"
    r"|csv|pdf|png|jpe?g|gz|zip|html?|md)"
)


def is_random(value: str, shortest: int = 12) -> bool:
    """Tell whether a value looks made by a machine, and not of words and numbers."""
    if len(value) < shortest or not value.isascii() or " " in value:
        return False
    # A long value is judged by its two ends.
    sample = value if len(value) <= 256 else value[:128] + value[-128:]
    if len(set(sample)) < 5:
        return False
    if _HEX.fullmatch(sample):
        return True
    parts = (_SYMBOLS.sub("", part) for part in _SEPARATORS.split(sample))
    noise = sum(len(part) for part in parts if not reads_as_words(part))
    return noise >= max(7, shortest * 2 // 3, min(len(sample) * 2 // 5, 16))


def reads_as_words(part: str) -> bool:
    """Tell whether letters and digits read as a person writes them: `getUser2`, `sha256`, `db`."""
    if len(part) <= 3 or part.isdigit():
        return True
    if len(part) >= 20 and re.search(r"[a-z]\d+[a-z]", part):
        return False
    pieces = [piece.lower() for piece in _PIECE.findall(part)]
    words = [piece for piece in pieces if _is_word(piece)]
    numbers = [piece for piece in pieces if piece.isdigit()]
    odd = len(part) - sum(map(len, words + numbers))
    longest = max(map(len, words), default=0)
    if len(numbers) <= 2 and re.search("Key|Pass|Token|Secret", part):
        return True
    if len(pieces) <= 2:
        return odd <= 4
    # Abbreviations pass among real words, the more so where underscores set them apart.
    return len(numbers) <= 2 and longest >= 4 and odd <= len(part) // 4 and (
        len(part) + 2 * part.count("_") >= 3.3 * len(pieces)
    )  # fmt: skip


def _is_word(piece: str) -> bool:
    if len(piece) <= 2:
        return _SHORT_WORD.fullmatch(piece) is not None
    vowels = sum(map(piece.count, "aeiouy"))
    return 6 * vowels >= len(piece) and not _UNPRONOUNCEABLE.search(piece)


def is_dummy(value: str) -> bool:
    """Tell whether a value says of itself that it is not real: `test`, `your-api-key-here`."""
    if _OBVIOUS.search(value):
        return True
    if len(value) > 64 or len(value.split()) != 1:
        return False
    words = {piece.lower() for piece in _PIECE.findall(value) if not piece.isdigit()}
    has_mark, has_noun = not words.isdisjoint(_MARKS), not words.isdisjoint(_NOUNS)
    if words <= _MARKS | _NOUNS | _FILLERS:
        return (has_mark or has_noun) and not re.search(r"\d{11}", value)
    return has_mark and has_noun and not is_random(value, SHORTEST_SECRET)


def is_reference(value: str) -> bool:
    """Tell whether a value only says where a secret is: `$KEY`, `get_key()`, `keys/prod.pem`."""
    if _REFERENCE.fullmatch(value):
        return True
    if _CODE.fullmatch(value):
        words = re.findall(r"[A-Za-z0-9]+", value[:256])
        if any(len(word) > 2 and reads_as_words(word) for word in words[:3]):
            return not any(is_random(word, 20) and not word.isalpha() for word in words)
    # Base64 may begin with a slash too.
    return bool(_PATH.fullmatch(value)) and ("." in value or not is_random(value, 24))


def is_distinctive(value: str) -> bool:
    """Tell whether a value is unlikely to stand in ordinary text by chance."""
    if len(value) < SHORTEST_SECRET or len(set(value)) < 4 or is_dummy(value):
        return False
    if is_random(value, SHORTEST_SECRET):
        return True
    if re.fullmatch(r"[A-Z]+(?:_[A-Z]+)+|[\w.-]+(?:/[\w.-]+)+|[A-Za-z_]+(?:\.[A-Za-z_]+)+", value):
        return False
    is_words = re.fullmatch(r"(?:[^\W\d]|[ -])+", value)
    return len(value) >= 16 if is_words else len(value) > 10 or not value.isdigit()
