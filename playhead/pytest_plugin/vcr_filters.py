"""Runs a suite's `before_record_*` functions on new exchanges, to learn what they take out.

Their results are not stored, since a replay compares requests and must get the replies that led to
them. The engine drops those headers, and scrubs those values as it does secrets.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import groupby
from typing import Any
from urllib.parse import unquote_plus, urlsplit

from playhead.pytest_plugin.vcr_cassette import VcrRequest, response_of

OPTIONS = ("before_record", "before_record_request", "before_record_response")

# A cassette keeps no header's case, and a function may compare names as they were sent.
_SPELLINGS = (str.lower, str.title, str.upper)
_JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?')
_WORD = re.compile(r"\w+(?:[-.@+]+\w+)*")


def removed_by(config: Mapping[str, Any], interactions: Iterable[Any]) -> dict[str, list[str]]:
    """Return the `headers` and `values` that the functions remove, and the `problems` met."""
    on_request = config.get("before_record_request") or config.get("before_record")
    on_response = config.get("before_record_response")
    found: dict[str, set[str]] = {"headers": set(), "values": set(), "problems": set()}
    for interaction in interactions:
        for view, functions in ((VcrRequest, on_request), (response_of, on_response)):
            for spelling in _SPELLINGS if functions else ():
                try:
                    for kind, what in _removals(view(interaction, spelling), functions):
                        found[kind].add(what)
                except Exception as error:
                    found["problems"].add(f"one raised {type(error).__name__}")
    return {kind: sorted(each) for kind, each in found.items()}


def _removals(message: Any, functions: Any) -> Iterator[tuple[str, str]]:
    headers, place, texts = _parts(message)
    for function in functions if isinstance(functions, Iterable) else [functions]:
        if (message := function(message)) is None:
            yield "problems", "a replay needs the calls that they leave out"
            return
    new_headers, new_place, new_texts = _parts(message)
    yield from (("headers", name) for name, it in headers.items() if new_headers.get(name) != it)
    if new_place != place:
        yield "problems", "a replay needs the hosts and paths that they change"
    kept = {word for text in new_texts for word in _WORD.findall(text)}
    for text in texts:
        for is_kept, group in groupby(_WORD.finditer(text), lambda word: word[0] in kept):
            if not is_kept:
                words = list(group)
                yield "values", text[words[0].start() : words[-1].end()]


def _parts(message: Any) -> tuple[dict[str, str], str, list[str]]:
    """Return the headers of a request or a response, its URL less the query, and its texts."""
    if isinstance(message, Mapping):
        headers, url, body = message["headers"], "", message["body"]["string"]
    else:
        headers, url, body = message.headers, message.uri, message.body
    texts = [*_form_values(urlsplit(url).query), *_texts(body)]
    return {name.lower(): str(it) for name, it in headers.items()}, url.partition("?")[0], texts


def _texts(body: object) -> Iterator[str]:
    """Yield the strings in JSON or its events, the values of a form, or else the whole text."""
    text = body.decode(errors="replace") if isinstance(body, bytes) else str(body or "")
    if re.match(r"\s*(?:[{\[]|data:|event:)", text):
        for literal, is_key in _JSON_STRING.findall(text):
            with suppress(ValueError):
                yield "" if is_key else json.loads(literal)
        yield from _WORD.findall(_JSON_STRING.sub(" ", text))
    else:
        yield from _form_values(text) if re.fullmatch(r"[\w.%-]+=\S*", text) else [text]


def _form_values(form: str) -> list[str]:
    return [unquote_plus(pair.partition("=")[2]) for pair in form.split("&")]
