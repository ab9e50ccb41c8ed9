"""Builds and reads the exchanges of the channel `tool`: calls of the agent's own tools.

Each is stored as MCP's `tools/call` to one server, so whatever handles an MCP call handles it too.
A *hook* is the code in the agent's process that hands such a call to the run.
"""

from collections.abc import Sequence
from itertools import takewhile

from playhead_core import jsonvalue
from playhead_core.exchange import CALL, OWN_TOOLS, Exchange, Request, header
from playhead_core.jsonvalue import Json, JsonObject, dig, mapping, objects, string
from playhead_core.protocols import mcp

# On any request: the id of the tool call that made it, or `none`.
WITHIN = "playhead-within"
# On any request: the hooks that are in place in the process that sent it.
HOOKS = "playhead-hooks"
# In a call's `_meta`.
HOOK = "playhead/hook"
# The hook in front of a coding agent's shell.
SHELL_HOOK = "shell"
# In a result's `_meta`: what the hook needs to rebuild the object or the exception.
NATIVE = "playhead/native"
# In a result's `_meta`: its trace does not say whether the call failed.
UNFLAGGED = "playhead/unflagged"
# In a call's or a result's `_meta`: its trace does not hold the arguments, or the result.
UNCAPTURED = "playhead/uncaptured"
# In place of a result: why the call cannot be replayed, and must run again.
LEFT_TO_RUN = "leftToRun"
# How the error of an injected timeout begins.
TIMED_OUT = "The request timed out."

_FILE_CONTENT = ("kind", "text", "base64", "moved_from", "kept_lines")


def request(
    number: int, name: str, arguments: Json, *, hook: str | None = None, use_id: str | None = None
) -> Request:
    """Build a call. `number` is unique in its run, and `use_id` is the model's id for the call."""
    meta = {key: value for key, value in ((HOOK, hook), ("callId", use_id)) if value}
    params = {"name": name, "arguments": arguments} | ({"_meta": meta} if meta else {})
    body = {"jsonrpc": "2.0", "id": number, "method": mcp.TOOL_CALL, "params": params}
    return Request(CALL, f"tool:{OWN_TOOLS}", [], body)


def result(
    value: Json = None,
    *,
    text: str | None = None,
    error: str | None = None,
    native: Json = None,
    effects: Json = None,
) -> JsonObject:
    """Build a result from a value, shown as `text`, or from an error."""
    shown = next((each for each in (error, text) if each is not None), jsonvalue.as_text(value))
    built: JsonObject = {"content": [{"type": "text", "text": shown}]}
    if error is not None:
        built["isError"] = True
    elif value != shown or value_in(built) != value:
        built["structuredContent"] = {"result": value}
    built |= {"effects": effects} if effects else {}
    return built | ({"_meta": {NATIVE: native}} if native else {})


def response(number: Json, answer: JsonObject) -> JsonObject:
    return {"jsonrpc": "2.0", "id": number, "result": answer}


def text_in(answer: JsonObject) -> str:
    return "".join(string(block.get("text")) or "" for block in objects(answer.get("content")))


def value_in(answer: JsonObject) -> Json:
    """Return the value that a result stands for, whether a tool, a mock or a fault made it."""
    if isinstance(structured := answer.get("structuredContent"), dict):
        return structured["result"] if [*structured] == ["result"] else structured
    parsed = jsonvalue.parse_container(text := text_in(answer))
    return text if parsed is None else parsed


def effects_to_compare(answer: JsonObject) -> JsonObject | None:
    """Return what a shell command did besides printing, or None if that was partly chance."""
    effects = mapping(answer.get("effects"))
    if effects.get("stopped") or effects.get("parallel"):
        return None
    files = {
        str(change.get("path")): {key: change[key] for key in _FILE_CONTENT if key in change}
        for change in objects(effects.get("changes"))
    }
    return {"exit_code": effects.get("exit_code"), "cwd": effects.get("cwd"), "files": files}


def name_of(exchange: Exchange) -> str:
    return str(dig(exchange.request.body, "params", "name"))


def hook_of(exchange: Exchange) -> str:
    return string(dig(exchange.request.body, "params", "_meta", HOOK)) or ""


def hooks_of_sender(sent: Request) -> set[str]:
    return set(filter(None, (header(sent.headers, HOOKS) or "").split(",")))


def is_command(exchange: Exchange) -> bool:
    return exchange.traits.is_own and hook_of(exchange) == SHELL_HOOK


def why_left_to_run(exchange: Exchange) -> str | None:
    if not exchange.traits.is_own or LEFT_TO_RUN.encode() not in exchange.reply:
        return None
    return string(dig(jsonvalue.parse_container(exchange.reply), "result", LEFT_TO_RUN))


def owners(exchanges: Sequence[Exchange]) -> dict[int, int]:
    """Map the `seq` of each exchange that a recorded tool made to that of the tool's own call."""
    calls: dict[str | None, int] = {}
    found = {}
    for each in exchanges:
        if calls and (owner := calls.get(header(each.request.headers, WITHIN))) is not None:
            found[each.seq] = owner
        if each.traits.is_own:
            number = str(mapping(each.request.body).get("id"))
            if not why_left_to_run(each):
                calls[number] = each.seq
            elif each.seq in found:
                calls[number] = found[each.seq]
            else:
                calls.pop(number, None)
    return found


def enclosed(exchanges: Sequence[Exchange]) -> set[int]:
    """Return the exchanges of unknown origin that began and ended during a recorded tool's call.

    No hook marks what a tool's child process sends, so these may be the tool's. But the agent
    goes on while a command runs in the background, and its model calls show in how it names itself.
    """
    found = set()
    first = takewhile(lambda each: not each.traits.is_own, exchanges)
    agents = {header(each.request.headers, "user-agent") for each in first if each.traits.is_model}

    def is_agents(each: Exchange) -> bool:
        return each.traits.is_model and header(each.request.headers, "user-agent") in agents

    for call in exchanges:
        if call.traits.is_own and call.ending and not why_left_to_run(call):
            last = call.seq + call.ending.overlaps
            found |= {
                each.seq
                for each in exchanges[call.seq + 1 : last + 1]
                if header(each.request.headers, WITHIN) is None
                and each.seq + (each.ending.overlaps if each.ending else 0) <= last
                and not (is_command(call) and is_agents(each))
            }
    return found
