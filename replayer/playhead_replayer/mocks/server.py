"""Speaks MCP for a mock, in both eras and over both transports. It keeps no sessions."""

from playhead_core.exchange import STDIO, Body
from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_core.protocols import mcp
from playhead_core.protocols.refusals import answer_at_once
from playhead_core.source import Call, Reply
from playhead_core.trial import MockState
from playhead_replayer.mocks.calls import Calls, RefusedError

_WITH_HANDSHAKE = ("2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25")
_MODERN = "2026-07-28"
_META = "io.modelcontextprotocol/"
_CAPABILITIES = {"tools": {"listChanged": False}}
_UNCACHED = {"ttlMs": 0, "cacheScope": "private"}
_PARSE_ERROR, _INVALID_REQUEST, _NO_METHOD, _NO_VERSION = -32700, -32600, -32601, -32022


class MockServer:
    def __init__(self, name: str, instructions: str | None, calls: Calls) -> None:
        self.name = name
        # What went wrong in the mock itself, such as a template that failed.
        self.faults: list[str] = calls.faults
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
        if call.request.method not in (STDIO, "POST"):
            # There is no stream to listen to, and no session to end.
            await answer_at_once(call, reply, "mock", 405, headers=[("allow", "POST")])
            return
        body = call.request.body
        if call.request.method == STDIO and isinstance(body, bytes) and not body.strip():
            response = None
        elif isinstance(body, list) and body:
            response = [found for each in body if (found := await self._respond(each))] or None
        else:
            response = await self._respond(body)
        await answer_at_once(call, reply, "mock", _status(body, response), response)

    async def _respond(self, message: Json) -> Json:
        if isinstance(message, bytes):
            return mcp.error_response(None, _PARSE_ERROR, "Parse error")
        if mcp.is_message(message) and mcp.is_response(message):
            return None
        if not mcp.is_message(message) or not isinstance(message.get("method"), str):
            return mcp.error_response(dig(message, "id"), _INVALID_REQUEST, "Invalid request")
        if not mcp.is_request(message):
            return None
        try:
            return {"jsonrpc": "2.0", "id": message["id"], "result": await self._result(message)}
        except RefusedError as refusal:
            response = mcp.error_response(message["id"], refusal.code, str(refusal))
            if refusal.data:
                response["error"]["data"] = refusal.data
            return response

    async def _result(self, request: JsonObject) -> JsonObject:
        method, params = request["method"], request.get("params")
        if method == "initialize":
            asked = dig(params, "protocolVersion")
            version = asked if asked in _WITH_HANDSHAKE else _WITH_HANDSHAKE[-1]
            return {"protocolVersion": version, "serverInfo": self._info, **self._about}
        version = _modern_version(request)
        if version not in (None, _MODERN):
            versions = {"supported": [_MODERN], "requested": version}
            raise RefusedError(_NO_VERSION, "Unsupported protocol version", versions)
        result = await self._serve(method, params)
        if version is None and method != "server/discover":
            return result
        meta = {**(result.get("_meta") or {}), f"{_META}serverInfo": self._info}
        caching = {} if method == mcp.TOOL_CALL else _UNCACHED
        return result | caching | {"resultType": "complete", "_meta": meta}

    async def _serve(self, method: str, params: Json) -> JsonObject:
        match method:
            case mcp.TOOL_CALL:
                arguments = dig(params, "arguments")
                return await self._calls.take(
                    dig(params, "name"), {} if arguments is None else arguments
                )
            case "tools/list":
                return {"tools": [tool.definition for tool in self._calls.tools.values()]}
            case "server/discover":
                return {"supportedVersions": [_MODERN], **self._about}
            case "ping" | "logging/setLevel":
                return {}
        raise RefusedError(_NO_METHOD, f"Method not found: {method}")


def _modern_version(request: Json) -> Json:
    return dig(request, "params", "_meta", f"{_META}protocolVersion")


def _status(request: Body, response: Json) -> int:
    code = dig(response, "error", "code")
    if code in (_PARSE_ERROR, _INVALID_REQUEST, _NO_VERSION):
        return 400
    # In the older era, 404 would say that the session is over.
    if code == _NO_METHOD and _modern_version(request):
        return 404
    return 202 if response is None else 200
