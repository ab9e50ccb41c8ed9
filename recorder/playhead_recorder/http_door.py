"""HTTP requests, however they came: by base URL, in a proxy's absolute form, or in a tunnel."""

import base64
import hmac
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from aiohttp import web

from playhead_core import jsonvalue
from playhead_core.compression import Decompressor
from playhead_core.dialects.base import error_body
from playhead_core.errors import LimitError
from playhead_core.exchange import Ending, Frame, Head, Headers, Request, header, parse_body
from playhead_core.hosts import address
from playhead_core.limits import check_body_size
from playhead_recorder.live_http import LONGEST_HEADER_BYTES, LiveHttp, end_to_end, lower_case
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.site import Site

PROXY_CHALLENGE = 'Basic realm="playhead"'

_BASE_URL_PATH = re.compile(r"/([^/]+)/(https?)/([^/?@]+)(.*)")
# Longer than any client keeps a connection, so that it is never the door that hangs up on one.
IDLE_SECONDS = 24 * 3600


def has_token(proxy_authorization: str | None, site: Site) -> bool:
    with suppress(ValueError):
        credentials = base64.b64decode((proxy_authorization or "").partition(" ")[2])
        return hmac.compare_digest(credentials.partition(b":")[2], site.token.encode())
    return False


class HttpDoor:
    def __init__(self, site: Site, pipeline: Pipeline, live: LiveHttp) -> None:
        self._site = site
        self._pipeline = pipeline
        self._live = live
        self._servers: dict[str | None, web.Server] = {}

    def server(self, tunnel_origin: str | None = None) -> web.Server:
        """The protocol factory for direct connections, or for those inside a tunnel."""
        if tunnel_origin not in self._servers:
            self._servers[tunnel_origin] = web.Server(
                partial(self._handle, tunnel_origin),
                handler_cancellation=True,
                auto_decompress=False,
                access_log=None,
                keepalive_timeout=IDLE_SECONDS,
                max_line_size=LONGEST_HEADER_BYTES,
                max_field_size=LONGEST_HEADER_BYTES,
            )
        return self._servers[tunnel_origin]

    async def close(self) -> None:
        for server in self._servers.values():
            server.pre_shutdown()
            await server.shutdown(timeout=0.01)

    async def _handle(
        self, tunnel_origin: str | None, incoming: web.BaseRequest
    ) -> web.StreamResponse:
        url = incoming.raw_path
        if url.startswith("/"):
            url = (tunnel_origin or self._site.base_url.rpartition("/")[0]) + url
        elif not (
            tunnel_origin or has_token(incoming.headers.get("proxy-authorization"), self._site)
        ):
            return _error(
                407, "the proxy needs the run's token", [("Proxy-Authenticate", PROXY_CHALLENGE)]
            )
        # A client that has both a base URL and a proxy sends the one through the other.
        if by_base_url := self._is_own(url):
            if not (upstream := self._upstream_in(url)):
                return _error(403, "the path must be /TOKEN/SCHEME/HOST/PATH, with the run's token")
            url = upstream
        if not address(url).host:
            return _error(400, "the request names no host")
        reply = _HttpReply(incoming, self._site.base_url if by_base_url else None, url)
        try:
            await self._exchange(incoming, url, reply, keep_host=not by_base_url)
        except LimitError as error:
            self._pipeline.refuse(f"refused {incoming.method} {url.partition('?')[0]}: {error}")
            if not reply.response.prepared:
                return _error(413, str(error))
            reply.break_off()
        except ConnectionError:
            reply.break_off()
        return reply.response

    async def _exchange(
        self, incoming: web.BaseRequest, url: str, reply: "_HttpReply", *, keep_host: bool
    ) -> None:
        raw_body = await _read_body(incoming)
        raw_headers = end_to_end(incoming.raw_headers)
        if not keep_host:
            raw_headers = [pair for pair in raw_headers if pair[0].lower() != "host"]
        request = _stored_request(incoming.method, url, lower_case(raw_headers), raw_body)
        call, source = self._pipeline.call_for(request, self._live)
        call.raw_body, call.raw_headers = raw_body, raw_headers
        await source.answer(call, reply)

    def _is_own(self, url: str) -> bool:
        target = address(url)
        return target.port == self._site.port and target.is_loopback

    def _upstream_in(self, own_url: str) -> str | None:
        found = _BASE_URL_PATH.fullmatch(own_url, own_url.find("/", len("https://")))
        if not found or not hmac.compare_digest(
            found[1].encode(errors="replace"), self._site.token.encode()
        ):
            return None
        _, scheme, host, rest = found.groups()
        return f"{scheme}://{host}{rest if rest.startswith('/') else '/' + rest}"


async def _read_body(incoming: web.BaseRequest) -> bytes:
    check_body_size(incoming.content_length or 0)
    if incoming.headers.get("expect", "").lower() == "100-continue" and incoming.transport:
        incoming.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
    chunks, size = [], 0
    async for chunk in incoming.content.iter_any():
        chunks.append(chunk)
        check_body_size(size := size + len(chunk))
    return b"".join(chunks)


def _stored_request(method: str, url: str, headers: Headers, body: bytes) -> Request:
    outdated = {"host", "content-length"}
    if encoding := header(headers, "content-encoding"):
        # A body that is not in the encoding it claims is kept as it came.
        with suppress(ValueError):
            body = Decompressor(encoding).feed(body)
            outdated.add("content-encoding")
    kept = [pair for pair in headers if pair[0] not in outdated]
    return Request(method, url, kept, parse_body(body))


def _error(status: int, reason: str, headers: Headers | None = None) -> web.Response:
    body = jsonvalue.dump(error_body("refused", f"playhead: {reason}"))
    return web.Response(status=status, body=body, headers=headers, content_type="application/json")


class _UnadornedResponse(web.StreamResponse):
    """Without the headers that aiohttp would make up for an upstream that did not send them."""

    async def _prepare_headers(self) -> None:
        absent = [name for name in ("Content-Type", "Date", "Server") if name not in self.headers]
        await super()._prepare_headers()
        for name in absent:
            self.headers.pop(name, None)


class _HttpReply:
    def __init__(self, incoming: web.BaseRequest, door_url: str | None, url: str) -> None:
        self.response = _UnadornedResponse()
        self._incoming = incoming
        self._door_url = door_url
        self._upstream = address(url)

    async def start(self, head: Head) -> None:
        # No status means that the recorded upstream never began to answer.
        if head.status is not None:
            self.response.set_status(head.status)
            for name, value in head.headers:
                self.response.headers.add(
                    name, self._redirect(value) if name == "location" else value
                )
            await self.response.prepare(self._incoming)

    async def send(self, frames: Sequence[Frame]) -> None:
        if frames:
            await self.response.write(b"".join([frame.data for frame in frames]))

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        if ending.how == "finished":
            await self.response.write_eof(b"".join([frame.data for frame in last_frames]))
        else:
            await self.send(last_frames)
            self.break_off()

    def break_off(self) -> None:
        """Hang up without ending the body, so that the agent cannot take it for whole."""
        if self._incoming.transport:
            self._incoming.transport.close()

    def _redirect(self, location: str) -> str:
        """A redirect within the upstream must keep a base-URL client at the door."""
        path = location.removeprefix(self._upstream.origin)
        if not self._door_url or not path.startswith("/") or path.startswith("//"):
            return location
        return f"{self._door_url}/{self._upstream.scheme}/{self._upstream.authority}{path}"
