"""Serves a mock over MCP: runs its tool calls, keeps its state, and answers the protocol.

It speaks the revisions with and without `initialize`, over stdio and HTTP, and keeps no sessions.
"""

import asyncio
import hashlib
import re
import threading
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from uuid import UUID

from msgspec.structs import replace

from playhead_core import jsonvalue
from playhead_core.errors import LimitError, PlayheadError
from playhead_core.exchange import CALL, STDIO, Request
from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_core.protocols import mcp
from playhead_core.protocols.mcp_validation import (
    HANDSHAKE_VERSIONS,
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    PARSE_ERROR,
    STATELESS_VERSION,
    RpcError,
    is_stateless,
    method_not_found,
    validate,
)
from playhead_core.protocols.refusals import answer_at_once
from playhead_core.source import Call, Reply
from playhead_core.trial import MockState
from playhead_core.words import shorten
from playhead_replayer.mocks.file import MockFile
from playhead_replayer.mocks.handlers import as_json
from playhead_replayer.mocks.templates import TemplateScope
from playhead_replayer.mocks.tools import MockError, Tool, as_error

_CAPABILITIES = {"tools": {"listChanged": False}}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
MAX_SECONDS = 60
# What differs between two runs of one agent: its folders, and readings of its clock.
_VOLATILE = re.compile(
    rb"(?<![\w.@+-])(?:/[\w.@+-]+)+?(?=/[\w-]+\.\w+(?![\w./-])|(?![\w./@+-]))"
    rb"|\d{4}-\d\d-\d\d(?:[T ]\d\d:[\d:.]+(?:Z|[+-][\d:]+)?)?"
)

# Gives the value to answer with and the next state, and leaves the scope as it was.
type Responder = Callable[[TemplateScope], tuple[Json, JsonObject]]


class ToolCalls:
    """Runs a mock's tool calls one at a time, logs each, and keeps the state."""

    def __init__(
        self,
        server: str,
        file: MockFile,
        tools: dict[str, Tool],
        responders: dict[str, Responder],
        explain: Callable[[MockError], str],
    ) -> None:
        self.tools = tools
        self.errors: list[str] = []
        self._server = server
        self._file = file
        self._responders = responders
        self._explain = explain
        # A copy, in which no two places are one because of a YAML alias.
        self._state: JsonObject = as_json(file.seed)
        self._log: list[JsonObject] = []
        self._repeats: Counter[bytes] = Counter()
        self._lock = asyncio.Lock()
        self._under_way: set[asyncio.Task[JsonObject | RpcError]] = set()

    def snapshot(self) -> MockState:
        calls = [dict(entry) for entry in self._log]
        return MockState(as_json(self._file.seed), as_json(self._state), calls)

    async def run(self, name: Json, arguments: Json) -> JsonObject:
        entry = {"tool": name, "arguments": arguments, "error": "the call has not finished"}
        self._log.append(entry)
        try:
            jsonvalue.check_depth(arguments)
        except LimitError as error:
            entry.update(arguments=None, error=str(error))
            raise RpcError(INVALID_PARAMS, str(error)) from None
        task = asyncio.create_task(self._logged(entry))
        self._under_way.add(task)
        task.add_done_callback(self._under_way.discard)
        # As on a real server, a call takes effect even if its client stops waiting.
        if isinstance(outcome := await asyncio.shield(task), RpcError):
            raise outcome
        return outcome

    async def _logged(self, entry: JsonObject) -> JsonObject | RpcError:
        try:
            result = await self._answer(entry["tool"], entry["arguments"])
        except RpcError as refusal:
            entry["error"] = str(refusal)
            return refusal
        entry["error"] = _error_in(result)
        return result

    async def _answer(self, name: Json, arguments: Json) -> JsonObject:
        if not isinstance(name, str) or name not in self.tools:
            raise RpcError(INVALID_PARAMS, f"Unknown tool: {shorten(str(name), 100)}")
        if not isinstance(arguments, dict):
            raise RpcError(INVALID_PARAMS, "The arguments must be an object")
        async with self._lock:
            scope = TemplateScope(
                arguments, self._state, self._file.now, self._uuid(name, arguments)
            )
            try:
                async with asyncio.timeout(MAX_SECONDS):
                    result, self._state = await _in_thread(lambda: self._work(name, scope))
            except Exception as error:
                self.errors.append(problem := f"{self._server}.{name}: {self._describe(error)}")
                raise RpcError(INTERNAL_ERROR, f"playhead: mock {problem}") from None
            return result

    def _work(self, name: str, scope: TemplateScope) -> tuple[JsonObject, JsonObject]:
        tool = self.tools[name]
        if problem := tool.violation("inputSchema", scope.args):
            return as_error(f"Invalid arguments: {problem}"), scope.state
        value, state = self._responders[name](scope)
        if state is not scope.state:
            # A state that no snapshot could hold must fail this call.
            as_json(state)
        return tool.result(value), state

    def _uuid(self, name: str, arguments: JsonObject) -> str:
        """Derive a UUID from the call and how often it was made, and from no other call."""
        call = _VOLATILE.sub(b"", jsonvalue.dump([self._server, name, arguments], sort_keys=True))
        key = hashlib.sha256(call).digest()
        self._repeats[key] += 1
        digest = hashlib.sha256(b"%d %s" % (self._repeats[key], key)).digest()
        return UUID(bytes=digest[:16], version=4).hex

    def _describe(self, error: Exception) -> str:
        match error:
            case MockError():
                return self._explain(error)
            case TimeoutError():
                return f"it took longer than the limit of {MAX_SECONDS} s"
            case PlayheadError():
                return str(error)
        return f"{type(error).__name__}: {shorten(str(error), 200)}"


def _error_in(result: JsonObject) -> str | None:
    if not result.get("isError"):
        return None
    text = str(dig(result, "content", 0, "text") or "error")
    error = dig(jsonvalue.parse_container(text), "error")
    return error if isinstance(error, str) and error else text


def _in_thread[Result](work: Callable[[], Result]) -> asyncio.Future[Result]:
    """Run work in a daemon thread, so that a stuck handler cannot keep the process alive."""
    future: Future[Result] = Future()
    future.set_running_or_notify_cancel()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)


class MockServer:
    def __init__(self, name: str, instructions: str | None, calls: ToolCalls) -> None:
        self.name = name
        # What went wrong in the mock itself, such as a template that failed.
        self.errors: list[str] = calls.errors
        self._calls = calls
        self._info = {"name": name, "version": "mock"}
        self._about = {"capabilities": _CAPABILITIES} | (
            {"instructions": instructions} if instructions else {}
        )

    @property
    def tool_names(self) -> list[str]:
        return list(self._calls.tools)

    def snapshot(self) -> MockState:
        return self._calls.snapshot()

    async def answer(self, call: Call, reply: Reply) -> None:
        if call.request.method not in (STDIO, CALL, "POST"):
            # There is no stream to listen to, and no session to end.
            await answer_at_once(call, reply, "mock", 405, headers=[("allow", "POST")])
            return
        status, response = await self._respond(call.request)
        await answer_at_once(call, reply, "mock", status, response)

    async def _respond(self, request: Request) -> tuple[int, Json]:
        """Return the HTTP status and the response for a message, or for a batch of them."""
        body = request.body
        if request.method == STDIO and isinstance(body, bytes) and not body.strip():
            return 202, None
        if not (isinstance(body, list) and body) or is_stateless(request):
            return await self._respond_to_one(request)
        answers = [await self._respond_to_one(replace(request, body=each)) for each in body]
        responses = [response for _, response in answers if response]
        return (200, responses) if responses else (202, None)

    async def _respond_to_one(self, request: Request) -> tuple[int, Json]:
        message = request.body
        try:
            if isinstance(message, bytes):
                raise RpcError(PARSE_ERROR, "Parse error", 400)
            validate(request, self._input_schema(dig(message, "params", "name")))
            if mcp.is_message(message) and mcp.is_response(message):
                return 202, None
            if not mcp.is_message(message) or not isinstance(message.get("method"), str):
                raise RpcError(INVALID_REQUEST, "Invalid request", 400)
            if not mcp.is_request(message):
                return 202, None
            result = await self._result(message["method"], request)
        except RpcError as refusal:
            return refusal.status, refusal.response(dig(message, "id"))
        return 200, {"jsonrpc": "2.0", "id": message["id"], "result": result}

    def _input_schema(self, name: Json) -> Json:
        tool = self._calls.tools.get(name) if isinstance(name, str) else None
        return tool.definition.get("inputSchema") if tool else None

    async def _result(self, method: str, request: Request) -> JsonObject:
        result = await self._serve(method, request)
        if not is_stateless(request) and method != "server/discover":
            return result
        meta = {**(result.get("_meta") or {}), "io.modelcontextprotocol/serverInfo": self._info}
        caching = {} if method == mcp.TOOL_CALL else _UNCACHED
        return result | caching | {"resultType": "complete", "_meta": meta}

    async def _serve(self, method: str, request: Request) -> JsonObject:
        params = dig(request.body, "params")
        match method:
            case "initialize":
                asked = dig(params, "protocolVersion")
                version = asked if asked in HANDSHAKE_VERSIONS else HANDSHAKE_VERSIONS[-1]
                return {"protocolVersion": version, "serverInfo": self._info, **self._about}
            case mcp.TOOL_CALL:
                arguments = dig(params, "arguments")
                return await self._calls.run(
                    dig(params, "name"), {} if arguments is None else arguments
                )
            case "tools/list":
                return {"tools": [tool.definition for tool in self._calls.tools.values()]}
            case "server/discover":
                return {"supportedVersions": [STATELESS_VERSION], **self._about}
            case "ping" | "logging/setLevel":
                return {}
        raise method_not_found(method, request)
