"""Asks a live server, through the official SDK, what the recorded client asked."""

import os
import sys
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any, NamedTuple, TextIO

import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError
from pydantic import BaseModel, TypeAdapter, ValidationError

from playhead_analysis.calls.mcp_wire import Operation
from playhead_core.exchange import Exchange
from playhead_core.jsonvalue import JsonObject, dig, mapping, objects
from playhead_core.protocols import mcp
from playhead_core.words import shorten

_RAW: TypeAdapter[Any] = TypeAdapter(JsonObject)
_MOST_PAGES = 1000
# The server's own requests, by the capability that allows each, and the SDK's name for its handler.
_SERVER_REQUESTS: dict[str, tuple[str, str, type[BaseModel]]] = {
    "sampling": ("sampling/createMessage", "sampling_callback", types.CreateMessageResult),
    "elicitation": ("elicitation/create", "elicitation_callback", types.ElicitResult),
    "roots": ("roots/list", "list_roots_callback", types.ListRootsResult),
}


class Target(NamedTuple):
    url: str | None
    command: list[str]
    headers: dict[str, str]
    timeout_seconds: float


class LiveServer:
    def __init__(self, client: Client) -> None:
        self._client = client

    async def ask(
        self, method: str, params: JsonObject, inputs: Sequence[JsonObject]
    ) -> JsonObject:
        """Send a request, and return its final response.

        If the server asks for input, it is given the recorded `inputs`.
        """
        response = await self._send(method, params)
        for given in inputs:
            if dig(response, "result", "resultType") != "input_required":
                break
            # The state is this server's own: the recorded one would mean nothing to it.
            state = {
                key: value for key, value in response["result"].items() if key == "requestState"
            }
            response = await self._send(method, params | state | {"inputResponses": given})
        return response

    async def list_all(self, method: str) -> JsonObject:
        """Fetch every page of a listing, and return them as one response."""
        pages = [await self._send(method, {})]
        while (cursor := dig(pages[-1], "result", "nextCursor")) is not None and len(
            pages
        ) < _MOST_PAGES:
            pages.append(await self._send(method, {"cursor": cursor}))
        if method == "tools/list" and "result" in pages[0]:
            # The SDK learns from its own listing which arguments a call must mirror in headers.
            await self._client.list_tools()
        return joined(pages)

    async def _send(self, method: str, params: JsonObject) -> JsonObject:
        request = types.Request[JsonObject, str](method=method, params=params)
        try:
            return {"result": await self._client.session.send_request(request, _RAW)}
        except (ConnectionClosedError, RequestTimeoutError) as error:
            return {"error": {"message": f"no answer: {error.message}"}}
        except MCPError as error:
            return {"error": error.error.model_dump(exclude_none=True)}
        except ValidationError as error:
            return {
                "error": {"message": f"the result breaks the protocol: {error.errors()[0]['msg']}"}
            }


def joined(pages: Sequence[JsonObject | None]) -> JsonObject:
    """Join a listing's pages into one response, or return the first error among them."""
    items: dict[str, list[JsonObject]] = defaultdict(list)
    for page in pages:
        if dig(page, "result") is None:
            return page or {}
        for key, value in mapping(dig(page, "result")).items():
            if isinstance(value, list):
                items[key] += objects(value)
    return {"result": dict(items)}


async def transport_to(
    target: Target, stack: AsyncExitStack, environ: Mapping[str, str], stderr: TextIO
) -> Any:
    """Open the SDK's transport to a server. `environ` and `stderr` are for a stdio server."""
    url, command, headers, seconds = target
    if not url:
        program = StdioServerParameters(command=command[0], args=command[1:], env=dict(environ))
        return stdio_client(program, stderr)
    if url.partition("?")[0].rstrip("/").endswith("/sse"):
        return sse_client(url, headers)
    http = await stack.enter_async_context(httpx2.AsyncClient(headers=headers, timeout=seconds))
    return streamable_http_client(url, http_client=http)


def first_cause(error: BaseException) -> str:
    """Describe the first error inside the exception groups that the SDK raises."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if type(error) is TimeoutError:
        return "no answer in time"
    return shorten(str(error) or type(error).__name__, 200)


@asynccontextmanager
async def connect(
    target: Target, exchanges: Sequence[Exchange], operations: Sequence[Operation]
) -> AsyncIterator[LiveServer]:
    """Connect with the recorded client's handshake and capabilities.

    A server may offer different tools depending on them.
    """
    is_legacy = any(operation.method == "initialize" for operation in operations)
    async with AsyncExitStack() as stack:
        server = await transport_to(target, stack, os.environ, sys.stderr)
        client = Client(
            server,
            mode="legacy" if is_legacy else "auto",
            read_timeout_seconds=target.timeout_seconds,
            **_handlers(exchanges, operations),
        )
        yield LiveServer(await stack.enter_async_context(client))


def _handlers(exchanges: Sequence[Exchange], operations: Sequence[Operation]) -> dict[str, Any]:
    answers = _recorded_answers(exchanges)
    declared = {
        capability
        for operation in operations
        for capability in mapping(
            operation.params.get("capabilities")
            or dig(operation.params, "_meta", "io.modelcontextprotocol/clientCapabilities")
        )
    }

    def handler(method: str, kind: type[BaseModel]) -> Any:
        async def answer(*_: object) -> BaseModel:
            if not answers[method]:
                return types.ErrorData(code=types.INVALID_REQUEST, message="no answer was recorded")
            given = answers[method].popleft() if len(answers[method]) > 1 else answers[method][0]
            return kind.model_validate(given)

        return answer

    return {
        keyword: handler(method, kind)
        for capability, (method, keyword, kind) in _SERVER_REQUESTS.items()
        if capability in declared
    }


def _recorded_answers(exchanges: Sequence[Exchange]) -> dict[str, deque[JsonObject]]:
    """Collect the recorded client's answers to the server's requests, by method and in order."""
    answers: dict[str, deque[JsonObject]] = defaultdict(deque)
    asked: dict[str, str] = {}
    for exchange in exchanges:
        for message in filter(mcp.is_response, mcp.messages_in(exchange.request.body)):
            if "result" in message and (method := asked.get(repr(message.get("id")))):
                answers[method].append(message["result"])
        for request in mcp.requests_in(mcp.server_messages(exchange)):
            asked[repr(request["id"])] = str(request["method"])
    return answers
