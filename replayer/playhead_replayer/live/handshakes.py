"""Sends the client's handshake to an MCP server that goes live in the middle of a replay."""

import asyncio
from collections import defaultdict
from collections.abc import Hashable
from typing import cast

from msgspec.structs import replace

from playhead_core.exchange import STDIO, Head, Headers, header
from playhead_core.protocols import mcp
from playhead_core.source import Call, ForwardingReply, Reply
from playhead_replayer.live.results import fetch

_SESSION = "mcp-session-id"
_SET_UP = ("initialize", "notifications/initialized", "logging/setLevel", "resources/subscribe")


class _Connection:
    def __init__(self) -> None:
        # Answered from the cassette, so the server has not received them.
        self.unsent: list[Call] = []
        self.is_live = False
        self.live_session: str | None = None
        self.lock = asyncio.Lock()


class Handshakes:
    def __init__(self) -> None:
        self._connections: dict[Hashable, _Connection] = defaultdict(_Connection)

    def is_live(self, call: Call) -> bool:
        return call.traits.is_mcp and self._connections[_key(call)].is_live

    def note_played(self, call: Call, recorded: Head | None) -> None:
        if mcp.method_of(call.request) in _SET_UP:
            # The reply to `initialize` names the session that the client will use from then on.
            session = header(recorded.headers, _SESSION) if recorded else None
            self._connections[_key(call, session)].unsent.append(call)

    async def answer_live(self, call: Call, reply: Reply) -> None:
        connection = self._connections[_key(call)]
        async with connection.lock:
            connection.is_live = True
            while connection.unsent:
                # The client has had its answer to this one already.
                earlier = _in_session(connection.unsent.pop(0), connection)
                if head := (await fetch(call.live, earlier)).head:
                    session = header(head.headers, _SESSION)
                    connection.live_session = connection.live_session or session
        if connection.live_session:
            reply = _SessionRewriter(reply, header(call.request.headers, _SESSION) or "")
        await call.live.answer(_in_session(call, connection), reply)


def _key(call: Call, session: str | None = None) -> Hashable:
    if call.request.method == STDIO:
        # Each wrapper has a live source of its own.
        return cast(Hashable, call.live)
    return call.request.url, header(call.request.headers, _SESSION) or session


def _in_session(call: Call, connection: _Connection) -> Call:
    if not connection.live_session:
        return call
    return replace(call, raw_headers=_with_session(call.raw_headers, connection.live_session))


def _with_session(headers: Headers, session: str) -> Headers:
    return [(name, session if name.lower() == _SESSION else value) for name, value in headers]


class _SessionRewriter(ForwardingReply):
    """Replaces the live server's session id in a reply with the one that the client knows."""

    def __init__(self, client: Reply, session: str) -> None:
        super().__init__(client)
        self._session = session

    async def start(self, head: Head) -> None:
        await super().start(replace(head, headers=_with_session(head.headers, self._session)))
