"""Commands and variables as people write them, often as if for a shell."""

import re
import shlex
from difflib import get_close_matches
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field

from playhead_core.jsonvalue import Json

PLACEHOLDERS = ("{prompt}", "{model}", "{project}", "{workspace}")
_OF_A_SHELL = ("|", "||", "&&", "<", ">", ">>", "2>", "2>&1")


def _split(value: Json) -> Json:
    if not isinstance(value, str):
        return value
    if "\xa0" in value:
        raise ValueError("has a no-break space, which does not part words")
    words = shlex.split(value)
    if words and re.match(r"\w+=", words[0]):
        raise ValueError(f"no shell runs it, so set {words[0].partition('=')[0]} under env")
    if operator := next(
        (each for each in value.split() if each in _OF_A_SHELL and each in words), None
    ):
        raise ValueError(f"no shell runs it, so {operator} would be an argument: use a script")
    return words


def _has_no_slip(word: str) -> str:
    """The agent would be paid to answer the slip itself."""
    found = re.fullmatch(r"(?:[\w-]+=)?(\{+ ?\w+ ?\}+|\$\{\w+\})", word)
    if not found or found[1] in PLACEHOLDERS:
        return word
    if found[1].startswith("$"):
        raise ValueError(f"{found[1]} is not expanded: pass_env lets your own variables through")
    # A program may have placeholders of its own, so only a near one is refused.
    bare = f"{{{found[1].strip('{ }').lower()}}}"
    if near := get_close_matches(bare, PLACEHOLDERS, n=1, cutoff=0.85):
        raise ValueError(f"{found[1]} is not expanded; did you mean {near[0]}?")
    return word


def _fits_a_process(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


Word = Annotated[str, AfterValidator(_fits_a_process)]
_Expanded = Annotated[Word, AfterValidator(_has_no_slip)]
Words = Annotated[
    list[_Expanded],
    Field(min_length=1),
    BeforeValidator(_split, json_schema_input_type=list[str | float] | str),
]
Variables = dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], _Expanded]
