"""Whether a change to a JSON Schema keyword may refuse a value that used to be accepted."""

from collections.abc import Callable

from playhead_core.jsonvalue import Json, JsonObject
from playhead_core.protocols.dialects.shapes import mapping

_TYPES = ("string", "number", "integer", "boolean", "null", "array", "object")
_LOWER_BOUNDS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER_BOUNDS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
# Whatever these become, something that met the old value may not meet the new.
_CONSTRAINTS = ("const", "pattern", "format", "multipleOf", "not", "allOf", "if", "then", "else")


def narrowing(keyword: str, old: JsonObject, new: JsonObject) -> str | None:
    """How the keyword makes the new schema accept less than the old, if it does."""
    if keyword == "nullable":
        # Unlike any other keyword, it accepts less by being left out.
        is_lost = old.get(keyword) and not new.get(keyword) and "null" not in _types(new)
        return "no longer accepts null" if is_lost else None
    if keyword not in new or new[keyword] == old.get(keyword):
        return None
    rule = _RULES.get(keyword)
    return rule(keyword, old, new) if rule else None


def members(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [] if value is None else [value]


def _alternatives(schema: JsonObject) -> list[JsonObject]:
    listed = members(schema.get("anyOf") or schema.get("oneOf"))
    return [mapping(each) for each in listed] or [schema]


def _types(schema: JsonObject) -> list[str]:
    """`any` stands for no limit. Gemini writes the names in capitals."""
    listed = (members(each.get("type")) or ["any"] for each in _alternatives(schema))
    names = (str(name).lower() for each in listed for name in each)
    # A tool that the provider defines has a `type` too, which says nothing of its arguments.
    return [name if name in _TYPES else "any" for name in names]


def _type(_: str, old: JsonObject, new: JsonObject) -> str | None:
    accepted = _types(new) + (["integer"] if "number" in _types(new) else [])
    lost = [name for name in _types(old) if name not in accepted]
    if not lost or "any" in accepted:
        return None
    return "the type is now limited" if "any" in lost else f"no longer accepts {' or '.join(lost)}"


def _enum(_: str, old: JsonObject, new: JsonObject) -> str | None:
    allowed = [
        value
        for each in _alternatives(old)
        for value in members(each.get("enum", each.get("const")))
    ]
    if not allowed:
        return "the values are now limited"
    lost = [str(value) for value in allowed if value not in members(new["enum"])]
    return f"no longer accepts {', '.join(lost)}" if lost else None


def _required(_: str, old: JsonObject, new: JsonObject) -> str | None:
    added = [name for name in members(new["required"]) if name not in members(old.get("required"))]
    return f"now requires {', '.join(map(str, added))}" if added else None


def _bound(keyword: str, old: JsonObject, new: JsonObject) -> str | None:
    was, now = old.get(keyword), new[keyword]
    if isinstance(was, int | float) and isinstance(now, int | float):
        tighter = now > was if keyword in _LOWER_BOUNDS else now < was
        return "a tighter limit" if tighter else None
    return "a new limit"


def _choice(keyword: str, old: JsonObject, new: JsonObject) -> str | None:
    def covers(wider: JsonObject, schema: JsonObject) -> bool:
        return not any(narrowing(each, schema, wider) for each in wider)

    choices = [mapping(each) for each in members(new[keyword])]
    if all(any(covers(choice, each) for choice in choices) for each in _alternatives(old)):
        return None
    return _type(keyword, old, new) or "accepts fewer forms"


def _nested(keyword: str, old: JsonObject, new: JsonObject) -> str | None:
    was, now = mapping(old.get(keyword)), mapping(new[keyword])
    if new[keyword] is False:
        return "no longer accepts others"
    if old.get(keyword) is False:
        return None
    return next(filter(None, (narrowing(each, was, now) for each in now)), None)


def _properties(keyword: str, old: JsonObject, new: JsonObject) -> str | None:
    was, now = mapping(old.get(keyword)), mapping(new[keyword])
    reasons = (_nested(name, was, now) if name in now else f"{name} is gone" for name in was)
    return next(filter(None, reasons), None)


def _unique(keyword: str, _: JsonObject, new: JsonObject) -> str | None:
    return "a new limit" if new[keyword] else None


def _constraint(keyword: str, old: JsonObject, _: JsonObject) -> str | None:
    return "another constraint" if keyword in old else "a new constraint"


_RULES: dict[str, Callable[[str, JsonObject, JsonObject], str | None]] = {
    "type": _type,
    "enum": _enum,
    "required": _required,
    "properties": _properties,
    "uniqueItems": _unique,
    **dict.fromkeys(("anyOf", "oneOf"), _choice),
    **dict.fromkeys(("items", "additionalProperties"), _nested),
    **dict.fromkeys((*_LOWER_BOUNDS, *_UPPER_BOUNDS), _bound),
    **dict.fromkeys((*_CONSTRAINTS, "$ref"), _constraint),
}
