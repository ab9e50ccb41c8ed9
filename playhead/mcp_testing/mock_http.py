"""Serves a mock over streamable HTTP, on loopback only."""

import asyncio
import hmac
import os
import signal
import socket
from functools import partial

from aiohttp import web

from playhead.console import say
from playhead_core.errors import LimitError, PlayheadError
from playhead_core.exchange import Request, parse_body
from playhead_core.hosts import address
from playhead_core.limits import MAX_BODY_BYTES
from playhead_core.source import Call, Source
from playhead_recorder.listeners.http import IDLE_SECONDS
from playhead_recorder.listeners.http_reply import HttpReply, error_response
from playhead_recorder.raw_headers import end_to_end, lower_case

_HOST = "127.0.0.1"


async def serve_http(name: str, source: Source, port: int, token: str | None) -> None:
    """Prints the URL, and serves it until a signal ends the process."""
    try:
        listener = socket.create_server((_HOST, port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise PlayheadError(f"cannot listen on {_HOST}:{port}: {cause}") from None
    url = f"http://{_HOST}:{listener.getsockname()[1]}/{token or os.urandom(16).hex()}/mcp"
    application = web.Application(client_max_size=MAX_BODY_BYTES)
    application.router.add_route("*", "/{path:.*}", partial(_handle, source, url))
    runner = web.AppRunner(
        application, access_log=None, keepalive_timeout=IDLE_SECONDS, shutdown_timeout=0.1
    )
    await runner.setup()
    await web.SockSite(runner, listener).start()
    ended = asyncio.Event()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(ending, ended.set)
    print(url, flush=True)
    say(f"serving the mock {name} at that URL. Ctrl-C ends it.")
    await ended.wait()
    await runner.cleanup()


async def _handle(source: Source, url: str, incoming: web.Request) -> web.StreamResponse:
    origin = incoming.headers.get("origin")
    if origin is not None and not address(origin).is_loopback:
        return error_response(403, "a mock answers no web page from another host")
    path = incoming.path.removesuffix("/").encode(errors="replace")
    if not hmac.compare_digest(path, address(url).path.encode()):
        return error_response(403, "the path must be /TOKEN/mcp, as printed at the start")
    try:
        body = parse_body(await incoming.read())
    except LimitError as error:
        return error_response(413, str(error))
    reply = HttpReply(incoming, None, url)
    request = Request(incoming.method, url, lower_case(end_to_end(incoming.raw_headers)), body)
    try:
        await source.answer(Call("mcp", request, source), reply)
    except ConnectionError:
        reply.break_off()
    return reply.response
