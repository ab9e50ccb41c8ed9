"""Serves all the listeners on one port, choosing one by a connection's first bytes."""

import asyncio
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from playhead_recorder.endpoint import ProxyEndpoint
from playhead_recorder.listeners import greeting
from playhead_recorder.listeners.http import HttpListener
from playhead_recorder.listeners.proxy import CONNECT, ProxyListener
from playhead_recorder.listeners.stdio import StdioListener
from playhead_recorder.pipeline import Pipeline
from playhead_recorder.shell import shims
from playhead_recorder.stdio import wrapper
from playhead_recorder.upstream.http import LiveHttp

if TYPE_CHECKING:
    from playhead_recorder.listeners.shell import ShellListener

_ACCEPT_RETRY_SECONDS = 0.1


@asynccontextmanager
async def open_listeners(
    endpoint: ProxyEndpoint,
    pipeline: Pipeline,
    environ: Mapping[str, str],
    variables: Mapping[str, str],
) -> AsyncIterator[None]:
    """Accept connections on the endpoint until the block ends.

    `environ` is the user's own environment, and `variables` are what the run sets on top of it.
    """
    live = LiveHttp(environ, endpoint.trusted, pipeline.warn, pipeline.guard)
    http = HttpListener(endpoint, pipeline, live)
    proxy = ProxyListener(endpoint, pipeline, live, http)
    run_variables = {name: (value, environ.get(name)) for name, value in variables.items()}
    stdio = StdioListener(endpoint, pipeline, run_variables)
    loop = asyncio.get_running_loop()
    tasks: set[asyncio.Task[None]] = set()

    shell = _shell_listener(endpoint, pipeline, http)
    tasks.update([asyncio.create_task(shell.prepare())] if shell else [])

    async def dispatch(connection: socket.socket) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            client, first_bytes = await greeting.read(connection)
            if first_bytes.startswith(CONNECT):
                await proxy.serve(connection, client)
            elif first_bytes.startswith(wrapper.GREETING):
                await stdio.serve(connection)
            elif shell and first_bytes.startswith(shims.GREETING):
                await shell.serve(connection)
            else:
                await loop.connect_accepted_socket(http.server(None, client), connection)
        except OSError:
            connection.close()

    async def accept() -> None:
        endpoint.socket.setblocking(False)
        while True:
            try:
                connection, _ = await loop.sock_accept(endpoint.socket)
            except OSError as error:
                pipeline.warn(f"cannot accept a connection: {error.strerror}")
                await asyncio.sleep(_ACCEPT_RETRY_SECONDS)
                continue
            tasks.add(task := asyncio.create_task(dispatch(connection)))
            task.add_done_callback(tasks.discard)

    tasks.add(asyncio.create_task(accept()))
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await http.close()
        await live.close()


def _shell_listener(
    endpoint: ProxyEndpoint, pipeline: Pipeline, http: HttpListener
) -> "ShellListener | None":
    if not pipeline.hooks.is_on:
        return None
    from playhead_recorder.listeners.shell import ShellListener

    return ShellListener(endpoint, pipeline, http.tools)
