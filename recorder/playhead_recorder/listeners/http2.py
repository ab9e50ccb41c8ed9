"""Serves clients that speak only HTTP/2. mitmproxy relays each request to the HTTP listener."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import cast

from mitmproxy import http, options
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.master import Master
from mitmproxy.proxy import commands, events, mode_specs
from mitmproxy.proxy.layers.http import HttpLayer, HTTPMode
from mitmproxy.proxy.layers.http._http2 import Http2Server
from mitmproxy.proxy.server import LiveConnectionHandler

from playhead_core.hosts import Address
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.listeners.http import IDLE_SECONDS

# Each stream takes a connection of its own to the listener, and mitmproxy would allow five.
_MOST_STREAMS = 1000


def bridge(endpoint: ProxyEndpoint, target: Address, header: tuple[str, str]) -> asyncio.Protocol:
    """Return the protocol for a decrypted HTTP/2 connection to `target`.

    `header` is added to each request, for the listener.
    """

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        # The run's end cancels a connection that is still open, which asyncio would log.
        with suppress(asyncio.CancelledError):
            await _Connection(endpoint, target, header, reader, writer).handle_client()

    return asyncio.StreamReaderProtocol(asyncio.StreamReader(), serve)


@cache
def _options() -> options.Options:
    master = Master(options.Options())
    # The master is here only for the options that its addon declares, and is never run.
    master._legacy_log_events.uninstall()
    master.addons.add(Proxyserver())  # type: ignore[no-untyped-call]
    master.options.connection_strategy = "lazy"
    master.options.tcp_timeout = IDLE_SECONDS
    return master.options


class _Connection(LiveConnectionHandler):
    def __init__(
        self,
        endpoint: ProxyEndpoint,
        target: Address,
        header: tuple[str, str],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        super().__init__(reader, writer, _options(), mode_specs.ProxyMode.parse("transparent"))
        self._prefix = f"/{endpoint.token}/https/{target.authority}"
        self._listener_url = endpoint.base_url + f"/https/{target.authority}"
        self._header = header
        self._origin = target.origin
        self.client.alpn = b"h2"
        self.max_conns = defaultdict(lambda: asyncio.Semaphore(_MOST_STREAMS))
        context = self.layer.context
        context.server.address = (endpoint.host, endpoint.port)
        self.layer = self._http = HttpLayer(context, HTTPMode.transparent)
        self._progressed = asyncio.Event()

    async def server_event(self, event: events.Event) -> None:
        await super().server_event(event)
        self._progressed.set()

    async def drain_writers(self) -> None:
        """Wait after each read until what was read has been sent on.

        mitmproxy waits for the sockets only, and queues what the client's window has no room for.
        """
        await super().drain_writers()  # type: ignore[no-untyped-call]
        while asyncio.current_task() in self._readers_to_pause():
            self._progressed.clear()
            await self._progressed.wait()

    def _readers_to_pause(self) -> Iterator[asyncio.Task[None] | None]:
        """Yield the task that reads the listener's reply, for each stream that has data queued."""
        client = cast(Http2Server, self._http.connections[self.client])
        for stream_id in client.h2_conn.stream_buffers:
            stream = self._http.streams.get(stream_id)
            if stream and (listener := self.transports.get(stream.context.server)):
                yield listener.handler

    async def handle_hook(self, hook: commands.StartHook) -> None:
        match hook.name, hook.args():
            case "requestheaders", [http.HTTPFlow() as flow]:
                flow.request.path = self._prefix + flow.request.path
                flow.request.headers[self._header[0]] = self._header[1]
                # The listener limits a body's size, and mitmproxy would gather any amount.
                flow.request.stream = True
                if "content-length" not in flow.request.headers:
                    flow.request.headers["transfer-encoding"] = "chunked"
            case "error", [http.HTTPFlow(killable=True) as flow]:
                # The listener cut the connection, which mitmproxy would report as a 502.
                flow.kill()  # type: ignore[no-untyped-call]
            case "responseheaders", [http.HTTPFlow(response=http.Response() as response)]:
                response.stream = True
                if location := response.headers.get("location"):
                    response.headers["location"] = location.replace(
                        self._listener_url, self._origin
                    )
                if cookies := response.headers.get_all("set-cookie"):
                    as_sent = [cookie.replace(self._prefix, "") for cookie in cookies]
                    response.headers.set_all("set-cookie", as_sent)
