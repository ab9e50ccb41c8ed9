"""Turns the name of a test, scenario, agent, model or server into a file's name.

Users commit these files, so no name may ever come out differently.
"""

import re
from hashlib import sha256

# A frozen edition of Unicode, so that a newer Python sees the same letters.
from unicodedata import ucd_3_2_0 as unicode

# Two names, a repeat and an extension must fit in 255 bytes.
_MOST_BYTES = 100
_HASH_DIGITS = 10
# Windows cannot check out a file of such a name.
_DEVICE = re.compile(r"(?:con|prn|aux|nul|com[0-9¹²³]|lpt[0-9¹²³])(?:\.|\Z)")


def plain_name(name: str) -> str:
    """Make a file name that is valid and distinct even where case or Unicode forms are folded.

    Lower-case words that are joined by single dots or hyphens stay as they are. Any other name
    becomes its words and a hash. None has `--`, which so can join two of them.
    """
    # `casefold` follows Python's own edition, so it gets no letter that is newer.
    known = "".join(" " if unicode.category(each) == "Cn" else each for each in name)
    folded = unicode.normalize("NFC", known.casefold())
    words = "".join(each if _is_in_word(each) else " " for each in folded).split()
    is_plain = words == re.split(r"[.-]", name) and not _DEVICE.match(name)
    if is_plain and len(name.encode()) <= _MOST_BYTES:
        return name
    joined = "-".join(filter(None, (word.strip("_") for word in words)))
    readable = joined.encode()[: _MOST_BYTES - _HASH_DIGITS - 1].decode(errors="ignore")
    digest = sha256(name.encode(errors="surrogatepass")).hexdigest()[:_HASH_DIGITS]
    return f"{readable.rstrip('-')}-{digest}".lstrip("-")


def _is_in_word(character: str) -> bool:
    """Tell whether a character is part of a word. Marks are: many scripts write vowels so."""
    return character == "_" or unicode.category(character)[0] in "LMN"
