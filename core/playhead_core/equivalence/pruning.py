"""Removes from a request the parts that matching is to ignore."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import Json, JsonObject, JsonPath, mapping

if TYPE_CHECKING:
    from jsonpath_rfc9535 import JSONPathQuery


def without(value: Json, paths: Iterable[JsonPath]) -> Json:
    """Return the value less those places. What is untouched is shared with the original."""
    below: dict[str | int, list[JsonPath]] = defaultdict(list)
    for path in paths:
        if not path:
            return None
        below[path[0]].append(path[1:])
    if not below:
        return value
    items = value.items() if isinstance(value, dict) else enumerate(value)
    kept = [
        (key, without(item, below[key]) if key in below else item)
        for key, item in items
        if () not in below.get(key, ())
    ]
    return dict(kept) if isinstance(value, dict) else [item for _, item in kept]


def places(value: Json, pattern: Sequence[str], lead: JsonPath = ()) -> Iterator[JsonPath]:
    """Yield the paths in the value that fit the pattern, where `*` is any index or key."""
    if not pattern:
        yield lead
    elif pattern[0] == "*" and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(item, pattern[1:], (*lead, key))
    elif isinstance(value, dict) and pattern[0] in value:
        yield from places(value[pattern[0]], pattern[1:], (*lead, pattern[0]))


def dotted_finder(patterns: Sequence[str]) -> Callable[[Json], Iterable[JsonPath]]:
    """Return a function that finds a profile's paths, such as `input.*.id`, in a value."""
    split = [pattern.split(".") for pattern in patterns]
    return lambda value: [path for steps in split for path in places(value, steps)]


def ignored_parameters(queries: Iterable[str]) -> set[str]:
    return {query[1:] for query in queries if query.startswith("?")}


def jsonpath_finder(query: str) -> Callable[[Json], Iterable[JsonPath]]:
    if ignored_parameters([query]):
        return lambda value: ()
    compiled = compile_jsonpath(query)
    return lambda value: [node.location for node in compiled.finditer(value)]


def compile_jsonpath(query: str) -> "JSONPathQuery":
    """Compile an RFC 9535 query, or a path as a miss prints it, without the `$.`."""
    import jsonpath_rfc9535

    rooted = query if query.startswith("$") else f"${'' if query[:1] in '.[' else '.'}{query}"
    try:
        return jsonpath_rfc9535.compile(rooted)
    except jsonpath_rfc9535.JSONPathError as error:
        cause = str(error).partition("\n")[0]
        raise PlayheadError(f"{query!r} is not a JSONPath: {cause}") from None


def without_reminders(body: Json, patterns: Sequence[str]) -> Json:
    """Return a model request less the reminders that its agent adds when time has passed.

    They are paragraphs of the system's messages inside the conversation.
    """
    if not (patterns and isinstance(messages := mapping(body).get("messages"), list)):
        return body
    reminder = re.compile("|".join(patterns))
    kept: list[Json] = []
    for message in messages:
        blocks = _blocks(message) if kept and mapping(message).get("role") == "system" else []
        paragraphs = [it for each in blocks for it in str(each.get("text")).split("\n\n")]
        rest = [each for each in paragraphs if not reminder.fullmatch(each)]
        if len(rest) == len(paragraphs):
            kept.append(message)
            continue
        # The end of what is cached is marked on the last block, whichever that is.
        mark = {key: blocks[-1][key] for key in blocks[-1] if key == "cache_control"}
        if rest:
            text = "\n\n".join(rest)
            content = [{"type": "text", "text": text, **mark}] if mark else text
            kept.append(message | {"content": content})
        elif mark and (earlier := _blocks(kept[-1])):
            kept[-1] = kept[-1] | {"content": [*earlier[:-1], earlier[-1] | mark]}
    return body | {"messages": kept}


def _blocks(message: Json) -> list[JsonObject]:
    if isinstance(content := mapping(message).get("content"), str):
        return [{"type": "text", "text": content}]
    return [*map(mapping, content)] if isinstance(content, list) else []
