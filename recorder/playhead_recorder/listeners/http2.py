"""Serves clients that speak only HTTP/2. mitmproxy relays each request to the HTTP listener."""

import asyncio
from collections import defaultdict
from functools import cache

from mitmproxy import http, options
from mitmproxy.addons.proxyserver import Proxyserver
from mitmproxy.master import Master
from mitmproxy.proxy import commands, mode_specs
from mitmproxy.proxy.layers.http import HttpLayer, HTTPMode
from mitmproxy.proxy.server import LiveConnectionHandler

from playhead_core.hosts import Address
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.listeners.http import IDLE_SECONDS

# Each stream takes a connection of its own to the listener, and mitmproxy would allow five.
_MOST_STREAMS = 1000


def bridge(endpoint: ProxyEndpoint, target: Address) -> asyncio.Protocol:
    """Return the protocol for a decrypted HTTP/2 connection to `target`."""
    return asyncio.StreamReaderProtocol(
        asyncio.StreamReader(),
        lambda reader, writer: _Connection(endpoint, target, reader, writer).handle_client(),
    )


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
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        super().__init__(reader, writer, _options(), mode_specs.ProxyMode.parse("transparent"))
        self._prefix = f"/{endpoint.token}/https/{target.authority}"
        self._listener_url = endpoint.base_url + f"/https/{target.authority}"
        self._origin = target.origin
        self.client.alpn = b"h2"
        self.max_conns = defaultdict(lambda: asyncio.Semaphore(_MOST_STREAMS))
        context = self.layer.context
        context.server.address = (endpoint.host, endpoint.port)
        self.layer = HttpLayer(context, HTTPMode.transparent)

    async def handle_hook(self, hook: commands.StartHook) -> None:
        match hook.name, hook.args():
            case "requestheaders", [http.HTTPFlow() as flow]:
                flow.request.path = self._prefix + flow.request.path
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
