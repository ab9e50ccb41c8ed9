"""Defines the tool that describes the SQL tables, the checks and the YAML files."""

import json
import re
from typing import Annotated, Any

from pydantic import Field

from playhead.mcp_server.bounds import Result
from playhead.scenarios.scenario import schema_of
from playhead_analysis.db.tables import TABLES
from playhead_core.errors import PlayheadError
from playhead_core.jsonvalue import JsonObject, dig
from playhead_core.words import did_you_mean

_FILES = ("scenario", "suite", "mock", "script")


class Description(Result):
    value: dict[str, Any]


def describe(
    topic: Annotated[
        str,
        Field(
            description=f"'tables' or one table; 'checks' or one kind of check; or a kind of YAML "
            f"file: {', '.join(_FILES)}."
        ),
    ],
) -> Description:
    """Look up the SQL tables, the kinds of check, or the JSON Schema of a file to edit."""
    parts = schema_of("scenario")["$defs"]
    checks = {
        kind: part for part in parts.values() if (kind := dig(part, "properties", "kind", "const"))
    }
    if topic == "tables":
        value = {
            table.name: {"about": table.description, "columns": [c.name for c in table.columns]}
            for table in TABLES
        }
        return Description(value=value, notes=["Describe a table for its columns' meanings."])
    if topic == "checks":
        value = {kind: part.get("description") for kind, part in checks.items()}
        return Description(value=value, notes=["Describe a kind for its keys."])
    if topic in checks:
        return Description(value=_with_its_parts(checks[topic], parts))
    if topic in _FILES:
        return _file(topic)
    for table in TABLES:
        if table.name == topic:
            return Description(value={c.name: f"{c.type}. {c.description}" for c in table.columns})
    known = ["tables", "checks", *_FILES, *checks, *(table.name for table in TABLES)]
    hint = did_you_mean(topic, known) or f"; there are {', '.join(known)}"
    raise PlayheadError(f"there is no topic {topic!r}{hint}")


def _file(kind: str) -> Description:
    schema = schema_of(kind)
    parts = schema.pop("$defs", {})
    if assertions := schema["properties"].get("assertions"):
        # All the kinds would be most of the answer.
        assertions["items"] = {"description": "A check, by its `kind`: describe 'checks'."}
    return Description(value=_with_its_parts(schema, parts))


def _with_its_parts(schema: JsonObject, parts: JsonObject) -> JsonObject:
    needed: JsonObject = {}
    while names := set(re.findall(r'#/\$defs/([^"]+)', json.dumps([schema, needed]))) - set(needed):
        needed |= {name: parts[name] for name in sorted(names)}
    return schema | {"$defs": needed} if needed else schema
