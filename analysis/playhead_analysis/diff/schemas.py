"""What changed in the tools that servers list and that models are offered."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from playhead_analysis.diff.breaking import members, narrowing
from playhead_analysis.diff.changes import Change
from playhead_analysis.diff.sameness import Sameness
from playhead_analysis.run import AnalysedRun
from playhead_core import jsonvalue
from playhead_core.jsonvalue import Json, JsonObject, JsonPath
from playhead_core.protocols.dialects.neutral import OfferedTool
from playhead_core.protocols.dialects.shapes import mapping, objects

# Tools by name, each with its `description`, its `schema` and whatever else a server says of it.
type Definitions = Mapping[str, JsonObject]

# Keywords whose lists are sets, that hold schemas by name, and that hold one schema.
_UNORDERED = ("required", "enum", "type", "anyOf", "oneOf", "allOf")
_NAMED_SCHEMAS = ("properties", "$defs", "definitions")
_ONE_SCHEMA = ("items", "additionalProperties")
_OUTPUT = "outputSchema"


def definition(tool: OfferedTool) -> JsonObject:
    return {"description": tool.description, "schema": tool.schema}


def listed_definition(tool: JsonObject) -> JsonObject:
    """Of a tool as an MCP server lists it."""
    said = {key: tool[key] for key in ("title", "annotations", _OUTPUT) if key in tool}
    return {"description": tool.get("description"), "schema": tool.get("inputSchema"), **said}


def listings(run: AnalysedRun) -> dict[str, tuple[int | None, Definitions]]:
    """For each server that was asked for its tools: the exchange, and the tools."""
    found: dict[str, tuple[int | None, dict[str, JsonObject]]] = {}
    for operation in run.wire.operations:
        if operation.method == "tools/list" and (
            result := jsonvalue.dig(operation.response, "result")
        ):
            seq = operation.first.seq
            _, tools = found.setdefault(run.wire.servers[seq], (seq, {}))
            for tool in objects(jsonvalue.dig(result, "tools")):
                tools[str(tool.get("name") or "")] = listed_definition(tool)
    return dict(found)


class SchemaComparison:
    """Tells each change once, though a tool is listed and then offered on every turn."""

    def __init__(self, sameness: Sameness) -> None:
        self._sameness = sameness
        # For each change, less its tool's name: the tools it was told of, and who listed them.
        self._told: dict[bytes, list[tuple[str, str | None]]] = defaultdict(list)

    def changes(self, old: Definitions, new: Definitions, server: str | None) -> Iterator[Change]:
        for name in {**old, **new}:
            root = jsonvalue.format_path(("tools", name))
            for change in self._tool(("tools", name), old.get(name), new.get(name)):
                # An agent may reword a whole tool, and it is still the same tool that came or went.
                inside = change.where.removeprefix(root)
                values = [change.before, change.after] if inside else []
                key = jsonvalue.dump([change.action, inside, values], sort_keys=True)
                if server or not any(_is_named(name, *each) for each in self._told[key]):
                    self._told[key].append((name, server))
                    yield change

    def _tool(
        self, path: JsonPath, old: JsonObject | None, new: JsonObject | None
    ) -> Iterator[Change]:
        jsonvalue.check_depth([old, new])
        where = jsonvalue.format_path(path)
        if old is None:
            yield Change("schemas", "added", where, after=new)
        elif new is None:
            yield _marked(Change("schemas", "removed", where, old), "the tool is gone")
        elif old != new:
            for key in old | new:
                was, now = old.get(key), new.get(key)
                if key in ("schema", _OUTPUT) and isinstance(was, dict) and isinstance(now, dict):
                    yield from self._schema((*path, key), was, now)
                else:
                    yield from self._keyword(path, key, old, new)

    def _schema(self, path: JsonPath, old: JsonObject, new: JsonObject) -> Iterator[Change]:
        for keyword in old | new:
            was, now = old.get(keyword), new.get(keyword)
            if keyword in _NAMED_SCHEMAS:
                yield from self._named((*path, keyword), mapping(was), mapping(now))
            elif keyword in _ONE_SCHEMA and isinstance(was, dict) and isinstance(now, dict):
                yield from self._schema((*path, keyword), was, now)
            elif keyword not in _UNORDERED or _as_set(was) != _as_set(now):
                why = _why_it_breaks(keyword, old, new, is_output=path[2] == _OUTPUT)
                yield from (_marked(each, why) for each in self._keyword(path, keyword, old, new))

    def _named(self, path: JsonPath, old: JsonObject, new: JsonObject) -> Iterator[Change]:
        for name in old | new:
            if isinstance(old.get(name), dict) and isinstance(new.get(name), dict):
                yield from self._schema((*path, name), old[name], new[name])
            else:
                gone = path[-1] == "properties" and new.get(name, False) is False
                why = "the property is gone" if gone else None
                yield from (_marked(each, why) for each in self._keyword(path, name, old, new))

    def _keyword(self, path: JsonPath, key: str, old: JsonObject, new: JsonObject) -> list[Change]:
        was, now = ({key: side[key]} if key in side else {} for side in (old, new))
        found = self._sameness.differences("schemas", path, was, now)
        # A set reads better whole than by its indexes, which mean nothing.
        if found and was and now and key in ("required", "enum", "type"):
            where = jsonvalue.format_path((*path, key))
            return [Change("schemas", "changed", where, old[key], new[key])]
        return found


def _why_it_breaks(keyword: str, old: JsonObject, new: JsonObject, is_output: bool) -> str | None:
    if not is_output:
        return narrowing(keyword, old, new)
    # A caller sends the input and receives the output, so there it is widening that surprises it.
    return "the result may take a new form" if narrowing(keyword, new, old) else None


def _marked(change: Change, why: str | None) -> Change:
    return replace(change, breaking=True, note=why) if why else change


def _as_set(value: Json) -> set[bytes]:
    return {jsonvalue.dump(member, sort_keys=True) for member in members(value)}


def _is_named(offered: str, told: str, server: str | None) -> bool:
    """Agents offer a server's `refund` as `mcp__shop__refund` or the like."""
    prefixed = offered.endswith(told) and not offered.removesuffix(told)[-1:].isalnum()
    return offered == told or (server is not None and prefixed)
