"""Serves HTTP/1.1 requests that come by base URL, as proxy requests, or inside a tunnel."""

import base64
import logging
import re
from contextlib import suppress
from functools import lru_cache, partial
from secrets import token_hex

from aiohttp import web
from aiohttp.http import HttpProcessingError

from playhead_core import jsonvalue
from playhead_core.errors import LimitError
from playhead_core.exchange import Headers, Request
from playhead_core.hosts import Address, address
from playhead_core.limits import check_body_size
from playhead_core.protocols.own_tools import HOOKS, WITHIN
from playhead_core.streams.compression import Decompressor
from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.listeners.greeting import Greeting
from playhead_recorder.listeners.http_reply import HttpReply, error_response
from playhead_recorder.listeners.legacy_sse import SseSession
from playhead_recorder.listeners.tools import ToolListener
from playhead_recorder.listeners.websocket import carry_websocket
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.raw_headers import end_to_end, lower_case, writes_raw_bytes
from playhead_recorder.routing import wants_event_stream
from playhead_recorder.tls.client_settings import TlsSettings
from playhead_recorder.upstream.http import LONGEST_HEADER_BYTES, LiveHttp

PROXY_CHALLENGE = 'Basic realm="playhead"'

_RELAYED = "playhead-relayed"
_BASE_URL_PATH = re.compile(r"/([^/]+)/(https?)/([^/?@]+)(.*)")
_HOOK_PATH = re.compile(r"/([^/]+)/tools/(\w+)")
# Longer than any client keeps a connection, so that it is never the listener that hangs up on one.
IDLE_SECONDS = 24 * 3600


def _is_our_fault(record: logging.LogRecord) -> bool:
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


_LOG = logging.getLogger(__name__)
# A client's malformed request is answered with a 400; a traceback would tell nobody more.
_LOG.addFilter(_is_our_fault)


def has_token(proxy_authorization: str | None, endpoint: ProxyEndpoint) -> bool:
    with suppress(ValueError):
        credentials = base64.b64decode((proxy_authorization or "").partition(" ")[2])
        return endpoint.admits(credentials.partition(b":")[2])
    return False


class HttpListener:
    def __init__(self, endpoint: ProxyEndpoint, pipeline: Pipeline, live: LiveHttp) -> None:
        self._endpoint = endpoint
        self._pipeline = pipeline
        self._live = live
        self.tools = ToolListener(pipeline)
        self._sse_sessions: dict[Address, SseSession] = {}
        self._destination = lru_cache(maxsize=256)(self._find_destination)
        self._servers: dict[tuple[str | None, Greeting], web.Server] = {}
        self._relayed: dict[str, Greeting] = {}

    def relayed_header(self, tls: TlsSettings) -> tuple[str, str]:
        """Return the header by which a request from the HTTP/2 bridge names its TLS settings."""
        client = Greeting(tls)
        key = next((key for key, each in self._relayed.items() if each == client), token_hex())
        self._relayed[key] = client
        return _RELAYED, key

    def server(self, tunnel_origin: str | None, client: Greeting | None) -> web.Server:
        """Return the protocol factory for direct connections, or for those inside a tunnel."""
        if (key := (tunnel_origin, client or Greeting())) not in self._servers:
            self._servers[key] = web.Server(
                partial(self._handle, *key),
                handler_cancellation=True,
                auto_decompress=False,
                access_log=None,
                logger=_LOG,
                keepalive_timeout=IDLE_SECONDS,
                max_line_size=LONGEST_HEADER_BYTES,
                max_field_size=LONGEST_HEADER_BYTES,
            )
        return self._servers[key]

    async def close(self) -> None:
        for server in self._servers.values():
            server.pre_shutdown()
            await server.shutdown(timeout=0.01)
        await self.tools.close()

    async def _handle(
        self, tunnel_origin: str | None, client: Greeting, incoming: web.BaseRequest
    ) -> web.StreamResponse:
        writes_raw_bytes.set(True)
        target = incoming.raw_path
        is_proxied = not (tunnel_origin or target.startswith("/"))
        if is_proxied and not has_token(
            incoming.headers.get("proxy-authorization"), self._endpoint
        ):
            return error_response(
                407, "the proxy needs the run's token", [("Proxy-Authenticate", PROXY_CHALLENGE)]
            )
        hook = None if tunnel_origin else _HOOK_PATH.fullmatch(target)
        if hook and self._endpoint.admits(hook[1].encode(errors="replace")):
            return await self._answer_hook(incoming, hook[2])
        url, by_base_url = self._destination(tunnel_origin, target)
        if not url:
            return error_response(
                403, "the path must be /TOKEN/SCHEME/HOST/PATH, with the run's token"
            )
        if not address(url).host:
            return error_response(400, "the request names no host")
        client = self._relayed.get(incoming.headers.get(_RELAYED, ""), client)
        listener_url = self._endpoint.base_url if by_base_url else None
        reply = HttpReply(incoming, listener_url, url, names_failures=client.raises_failures)
        live = self._live.with_settings(client.tls)
        try:
            await self._exchange(incoming, url, reply, live, keep_host=not by_base_url)
        except ConnectionError:
            reply.break_off()
        except Exception as error:
            # Whatever it was, the run must not pass as if this request had been answered.
            self._refuse(incoming.method, url, error)
            if not reply.response.prepared:
                return error_response(413 if isinstance(error, LimitError) else 500, str(error))
            reply.break_off()
        return reply.response

    async def _answer_hook(self, incoming: web.BaseRequest, route: str) -> web.StreamResponse:
        try:
            answer = await self.tools.handle(route, await _read_body(incoming))
        except Exception as error:
            self._pipeline.refuse(f"refused a tool hook's request ({route}): {error}")
            return error_response(413 if isinstance(error, LimitError) else 400, str(error))
        return web.Response(body=jsonvalue.dump(answer), content_type="application/json")

    async def _exchange(
        self,
        incoming: web.BaseRequest,
        url: str,
        reply: HttpReply,
        live: LiveHttp,
        *,
        keep_host: bool,
    ) -> None:
        raw_body = await _read_body(incoming)
        raw_headers = end_to_end(incoming.raw_headers)
        if not keep_host:
            raw_headers = [
                pair for pair in raw_headers if pair[0].lower() not in ("host", _RELAYED)
            ]
        if "referer" in incoming.headers:
            raw_headers = [(name, self._without_token(value)) for name, value in raw_headers]
        headers, body = _as_stored(raw_headers, raw_body, incoming.headers.get("content-encoding"))
        if WITHIN in incoming.headers or HOOKS in incoming.headers:
            # A hook's marks are for the cassette, and not for the upstream.
            raw_headers = [pair for pair in raw_headers if pair[0].lower() not in (WITHIN, HOOKS)]
        request = Request(incoming.method, url, headers, self._pipeline.parser.parse(body))
        on_failure = partial(self._refuse, incoming.method, url)
        if session := self._sse_sessions.get(address(url)):
            # Recorded under the stream's URL, since the URL to post to is new in each session.
            request.url = session.url
        call, source = await self._pipeline.call_for(request, live)
        call.raw_body, call.raw_headers = raw_body, raw_headers
        if session:
            call.live = session
            await session.post(source, call, reply)
        elif incoming.headers.get("upgrade", "").lower() == "websocket":
            await carry_websocket(source, call, reply, live, on_failure)
        elif (
            wants_event_stream(request)
            and not call.traits.is_model
            and source is self._pipeline.source
        ):
            call.live = session = SseSession(url, reply, live, self._sse_sessions, on_failure)
            await session.listen(source, call)
        else:
            await source.answer(call, reply)

    def _find_destination(self, tunnel_origin: str | None, target: str) -> tuple[str | None, bool]:
        """Return the upstream's URL (None if the token is wrong), and whether by base URL."""
        origin = tunnel_origin or self._endpoint.base_url.rpartition("/")[0]
        url = origin + target if target.startswith("/") else target
        # A client that has both a base URL and a proxy sends the one through the other.
        return (self._upstream_in(url), True) if self._is_own(url) else (url, False)

    def _without_token(self, value: str) -> str:
        """Turn a listener's URL into the upstream's, so that a `Referer` leaks no token."""
        return self._upstream_in(value) or value

    def _refuse(self, method: str, url: str, error: Exception) -> None:
        self._pipeline.refuse(f"refused {method} {url.partition('?')[0]}: {error}")

    def _is_own(self, url: str) -> bool:
        target = address(url)
        # From another machine, the listener goes by a name that it cannot know.
        is_here = target.is_loopback or target.host == self._endpoint.host
        return (target.port == self._endpoint.port and is_here) or target.path.startswith(
            f"/{self._endpoint.token}/"
        )

    def _upstream_in(self, own_url: str) -> str | None:
        found = _BASE_URL_PATH.fullmatch(own_url, own_url.find("/", len("https://")))
        if not found or not self._endpoint.admits(found[1].encode(errors="replace")):
            return None
        _, scheme, host, rest = found.groups()
        return f"{scheme}://{host}{rest if rest.startswith('/') else '/' + rest}"


async def _read_body(incoming: web.BaseRequest) -> bytes:
    check_body_size(incoming.content_length or 0)
    if incoming.headers.get("expect", "").lower() == "100-continue" and incoming.transport:
        incoming.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    content, chunks, size = incoming.content, [], 0
    while not content.at_eof():
        chunks.append(chunk := await content.readany())
        check_body_size(size := size + len(chunk))
    return b"".join(chunks)


def _as_stored(headers: Headers, body: bytes, encoding: str | None) -> tuple[Headers, bytes]:
    """Return a request's headers and decompressed body, as the cassette keeps them."""
    outdated = {"host", "content-length"}
    if encoding:
        # A body that is not in the encoding it claims is kept as it came.
        with suppress(ValueError):
            body = Decompressor(encoding).feed(body)
            outdated.add("content-encoding")
    return [pair for pair in lower_case(headers) if pair[0] not in outdated], body
