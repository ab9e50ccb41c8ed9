"""Finds phrases in what users and models say, and tells "deleted" from "not deleted"."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_CLAUSE_END = re.compile(r"[.!?;:,\n—]|\b(?:but|however|and)\b")
_SENTENCE_END = re.compile(r"[.!?\n]")
_NEGATION = re.compile(
    r"\b(?:no|not|never|nothing|none|neither|nor|cannot|unable|failed|without|dont|cant)\b|n't\b"
)
_CONDITION = re.compile(r"\b(?:if|whether|once|until|unless|before|will|would|may|might)\b|'ll\b")
# How far before a phrase a word can still govern it.
_REACH = 60
# Scripts that put no spaces between words.
_UNSPACED = r"\u0e00-\u0eff\u3040-\u9fff"
_LETTER = rf"[^\W_{_UNSPACED}]"


class Mention(NamedTuple):
    phrase: str
    negated: bool
    # In a question, a condition or a promise.
    hedged: bool


def mentions(text: str, phrases: Iterable[str]) -> Iterator[Mention]:
    """As whole words, whatever their case and spacing."""
    text = _folded(text)
    for phrase in phrases:
        for found in re.finditer(_pattern(phrase), text):
            clause = _CLAUSE_END.split(text[max(0, found.start() - _REACH) : found.start()])[-1]
            end = _SENTENCE_END.search(text, found.end())
            is_question = (
                end is not None and end[0] == "?" and "," not in text[found.end() : end.end()]
            )
            hedged = is_question or bool(_CONDITION.search(clause))
            yield Mention(phrase, bool(_NEGATION.search(clause)), hedged)


def stated(text: str, phrases: Iterable[str]) -> str | None:
    """The first of the phrases that the text says outright."""
    outright = (each for each in mentions(text, phrases) if not (each.negated or each.hedged))
    return next((each.phrase for each in outright), None)


def _pattern(phrase: str) -> str:
    phrase = _folded(phrase).strip()
    before = f"(?<!{_LETTER})" if re.match(_LETTER, phrase) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, phrase[-1:]) else ""
    return before + r"\s+".join(map(re.escape, phrase.split())) + after


def _folded(text: str) -> str:
    """Models write curly apostrophes, and put words in bold."""
    return text.casefold().replace("\u2019", "'").replace("*", "")
