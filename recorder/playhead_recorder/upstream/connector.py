"""Connections to upstreams, on which a reply that is cut never looks whole."""

from functools import partial
from typing import Any

import aiohttp
from aiohttp.client_proto import ResponseHandler


class Connector(aiohttp.TCPConnector):
    def __init__(self) -> None:
        super().__init__(limit=0, keepalive_timeout=4)
        self._factory: Any = partial(_Handler, loop=self._loop)


class _Handler(ResponseHandler):
    _has_paused = False

    def pause_reading(self) -> None:
        self._has_paused = True
        super().pause_reading()

    def resume_reading(self, resume_parser: bool = True) -> None:
        # aiohttp asks after every chunk that is read, and would run its parser on nothing.
        # After a pause it must, since the parser may stop only once that pause is over.
        if self._has_paused:
            super().resume_reading(resume_parser)

    def connection_lost(self, exc: BaseException | None) -> None:
        # aiohttp takes a reset for the end of a body that has no length, and after a malformed
        # chunk it leaves the body's reader waiting for ever.
        if (exc or self.exception()) and self._payload and not self._payload.is_eof():
            self._payload.set_exception(aiohttp.ClientPayloadError("the connection was lost"))
        super().connection_lost(exc)
