"""Connects the listeners to the sources that answer their calls."""

import asyncio
from collections.abc import Callable

from playhead_core.diagnostics import Diagnostic, Kind, Line
from playhead_core.exchange import Request, header
from playhead_core.history_cache import BodyParser
from playhead_core.hosts import address
from playhead_core.jsonvalue import Json, dig
from playhead_core.protocols import mcp
from playhead_core.protocols.refusals import answer_at_once
from playhead_core.secrets import Secrets
from playhead_core.source import Call, Reply, Source
from playhead_recorder.cloud_logins import DummyLogin, LiveLogin, login_in
from playhead_recorder.routing import Bypass, Router

_NO_LOGIN = {"error": "temporarily_unavailable", "error_description": "a replay needs no login"}
_LOCAL_ANSWERS: dict[Bypass, tuple[int, Json]] = {
    Bypass.DROPPED: (200, {}),
    # An agent would take `{}` for corrupt settings.
    Bypass.NOT_FOUND: (404, {"error": "playhead answers this locally"}),
    # A dummy token would replace the user's stored one.
    Bypass.DECLINED: (400, _NO_LOGIN),
}


class Pipeline:
    """Holds what all listeners of a run share: the router, the tapped source and the warnings."""

    def __init__(
        self,
        router: Router,
        source: Source,
        report: Callable[[Diagnostic], None],
        parser: BodyParser | None = None,
        secrets: Secrets | None = None,
    ) -> None:
        self.router = router
        self.parser = parser or BodyParser()
        self.source = source
        # What went wrong at the listeners, each said once.
        self.warnings: list[Diagnostic] = []
        # Whether a request was refused, so that the cassette is incomplete.
        self.refused = False
        # The stdio servers whose wrappers have connected.
        self.wrapped: set[str] = set()
        # The first line that each stdio server printed that is not JSON-RPC.
        self.stray_output: dict[str, str] = {}
        self._report = report
        self._live_login = LiveLogin(secrets or Secrets())

    def call_for(self, request: Request, live: Source) -> tuple[Call, Source]:
        """Route an HTTP request, and return its call with the source that must answer it."""
        route = self.router.route(request)
        if not isinstance(route, Bypass):
            return Call(route, request, live), self.source
        call = Call("http", request, live)
        if route is Bypass.PASSED:
            is_login = login_in(request, address(request.url))
            return call, self._live_login if is_login else LiveSource()
        return call, DummyLogin() if route is Bypass.LOGGED_IN else _LocalAnswer(route)

    def warn(self, message: Line, kind: Kind = "warning") -> None:
        if (warning := Diagnostic(kind, [message])) not in self.warnings:
            self.warnings.append(warning)
            self._report(warning)

    def refuse(self, message: Line) -> None:
        self.refused = True
        self.warn(message, "refusal")


class LiveSource:
    """Sends each call to its real upstream."""

    async def answer(self, call: Call, reply: Reply) -> None:
        await call.live.answer(call, reply)


class _LocalAnswer:
    """Answers a bypassed request without its upstream."""

    def __init__(self, bypass: Bypass) -> None:
        self._status, self._body = _LOCAL_ANSWERS[bypass]

    async def answer(self, call: Call, reply: Reply) -> None:
        # No bytes at all are a valid protobuf message, and `{}` is not.
        is_protobuf = "protobuf" in (header(call.request.headers, "content-type") or "")
        body = None if is_protobuf and not self._body else self._body
        await answer_at_once(call, reply, "mock", self._status, body)


class OpenExchanges:
    """Runs the concurrent exchanges of one long-lived connection: stdio, WebSocket or SSE."""

    def __init__(self, on_failure: Callable[[Exception], None]) -> None:
        self._on_failure = on_failure
        # Each with the ids of its MCP requests.
        self._exchanges: dict[asyncio.Task[None], list[Json]] = {}

    async def begin(self, source: Source, call: Call, reply: Reply) -> asyncio.Task[None]:
        """Start answering a call. If it is an MCP cancellation, cancel the call that it names."""
        if mcp.method_of(call.request) == mcp.CANCELLED:
            cancelled = dig(call.request.body, "params", "requestId")
            for task, ids in self._exchanges.items():
                if ids == [cancelled]:
                    task.cancel()
        task = asyncio.create_task(self._answer(source, call, reply))
        self._exchanges[task] = [each["id"] for each in mcp.requests_in(call.request.body)]
        task.add_done_callback(self._exchanges.pop)
        # Let it start, so that the server gets messages in their order.
        await asyncio.sleep(0)
        return task

    async def end(self, linger_seconds: float = 0) -> None:
        """Give the open exchanges `linger_seconds` to finish, and cancel the rest."""
        if self._exchanges and linger_seconds:
            await asyncio.wait(self._exchanges, timeout=linger_seconds)
        for task in self._exchanges:
            task.cancel()
        await asyncio.gather(*self._exchanges, return_exceptions=True)

    async def _answer(self, source: Source, call: Call, reply: Reply) -> None:
        try:
            await source.answer(call, reply)
        except ConnectionError:
            pass  # The client has gone, which its connection's own reader will notice.
        except Exception as error:
            self._on_failure(error)
