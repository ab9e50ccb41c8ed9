"""Writes a reply to the agent's HTTP connection.

To a base-URL client all upstreams have one origin, and only the path tells them apart. So links and
cookies are rewritten to stay under their own upstream's path, or credentials would leak.
"""

import asyncio
import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urljoin

from aiohttp import web

from playhead_core import jsonvalue
from playhead_core.exchange import Ending, Frame, Head, Headers
from playhead_core.hosts import address
from playhead_core.protocols.dialects.base import error_body
from playhead_recorder.listeners.greeting import failure_reply
from playhead_recorder.upstream.http import UNREACHABLE

# A `..` segment, in any form that some client resolves.
_PARENT_SEGMENT = re.compile(r"[^?#]*?[/\\](?:\.|%2e){2}(?:[/\\?#]|$)", re.IGNORECASE)
_COOKIE_PATH = re.compile(r";\s*path\s*=\s*(?=/)", re.IGNORECASE)


def error_response(status: int, reason: str, headers: Headers | None = None) -> web.Response:
    body = jsonvalue.dump(error_body("refused", f"playhead: {reason}"))
    return web.Response(status=status, body=body, headers=headers, content_type="application/json")


class HttpReply:
    def __init__(
        self,
        incoming: web.BaseRequest,
        listener_url: str | None,
        url: str,
        *,
        names_failures: bool = False,
    ) -> None:
        self.incoming = incoming
        self._names_failures = names_failures
        self.response: web.StreamResponse = _BareResponse()
        upstream = address(url)
        # The upstream's URL at the listener. None unless the request came by base URL.
        self._root = listener_url and f"{listener_url}/{upstream.scheme}/{upstream.authority}"
        self._url = url
        self._pending_head: asyncio.Handle | None = None

    async def start(self, head: Head) -> None:
        # No status means that the recorded upstream never began to answer.
        if head.status is not None:
            self.response.set_status(head.status)
            headers = self.response.headers
            for name, value in head.headers:
                if name == "location":
                    value = self.via_listener(value)
                elif name == "set-cookie" and self._root:
                    value = _under_path(address(self._root).path, value)
                headers.add(name, value)
            await self.response.prepare(self.incoming)
            # The head goes in one write with any frames that are ready, and waits for no others.
            self._pending_head = asyncio.get_running_loop().call_soon(self._send_head)

    async def send(self, frames: Sequence[Frame]) -> None:
        if data := b"".join([frame.data for frame in frames]):
            await self.response.write(data)

    async def finish(self, ending: Ending, last_frames: Sequence[Frame] = ()) -> None:
        if self._pending_head:
            self._pending_head.cancel()
        if ending.how == "finished":
            await self.response.write_eof(b"".join([frame.data for frame in last_frames]))
        elif ending.error and ending.error.startswith(UNREACHABLE):
            await self._fail_to_connect(ending.error.partition(": ")[2])
        else:
            await self.send(last_frames)
            self.break_off()

    def break_off(self) -> None:
        """Close the connection without ending the body, so that the agent sees it is incomplete."""
        self._send_head()
        if self.incoming.transport:
            self.incoming.transport.close()

    async def _fail_to_connect(self, cause: str) -> None:
        """Fail as much like a connection that was never made as this client allows."""
        if self._names_failures and self.incoming.transport:
            self.incoming.transport.write(failure_reply(address(self._url), cause))
        elif self._can_redirect_urllib():
            return await self._redirect_to_no_host()
        return self.break_off()

    def _can_redirect_urllib(self) -> bool:
        is_urllib = self.incoming.headers.get("user-agent", "").startswith("Python-urllib/")
        return is_urllib and self.incoming.method in ("GET", "HEAD", "POST")

    async def _redirect_to_no_host(self) -> None:
        """Make urllib raise URLError, as for a closed port. A dropped connection raises another."""
        # A link in the scheme that the client used would imply the same host.
        used_tls = self._url.startswith("https:") and not self._root
        self.response.set_status(302)
        self.response.headers["location"] = "http:" if used_tls else "https:"
        await self.response.prepare(self.incoming)
        await self.response.write_eof()

    def _send_head(self) -> None:
        with suppress(ConnectionError):
            self.incoming.writer.send_headers()

    def via_listener(self, link: str) -> str:
        """Point a link at the base-URL listener if it stays within the upstream.

        A link that leaves the upstream is made absolute. For a proxy client nothing changes.
        """
        if not self._root:
            return link
        try:
            whole = urljoin(self._url, link)
        except ValueError:
            return link
        path = whole.removeprefix(address(self._url).origin)
        is_within = path.startswith("/") and not _PARENT_SEGMENT.match(path)
        return self._root + path if is_within else whole


class _BareResponse(web.StreamResponse):
    """Leaves out the default headers that aiohttp would add and the upstream did not send."""

    _send_headers_immediately = False

    async def _prepare_headers(self) -> None:
        headers = self.headers
        absent = [name for name in ("Content-Type", "Date", "Server") if name not in headers]
        await super()._prepare_headers()
        for name in absent:
            headers.pop(name, None)


def _under_path(prefix: str, set_cookie: str) -> str:
    return _COOKIE_PATH.sub(lambda found: found[0] + prefix, set_cookie)
