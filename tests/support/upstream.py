"""Real local servers: a model API that follows a script, and an outer proxy."""

import asyncio
import itertools
import json
import threading
from contextlib import suppress

from aiohttp import web

from playhead_recorder.tls.authority import Authority
from playhead_replayer import scripted
from playhead_replayer.scripted import Turn


def last_text(request):
    content = request["messages"][-1]["content"]
    return content if isinstance(content, str) else json.dumps(content)


def echo_or_call(request):
    """Asked `call TOOL {ARGUMENTS}`, calls it; asked anything else, repeats it."""
    match last_text(request).split(" ", 2):
        case ["call", tool, arguments]:
            return Turn(calls=[(tool, json.loads(arguments))])
    return Turn(f"You said: {last_text(request)}")


class InThread:
    """A server with an event loop of its own. Leaving the block stops it, as `stop` does."""

    def __enter__(self):
        self.loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self._thread.start()
        self.call(self.open())
        return self

    def __exit__(self, *_):
        self.stop()

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def stop(self):
        if self._thread.is_alive():
            self.call(self.close())
            self.loop.call_soon_threadsafe(self.loop.stop)
            self._thread.join()


class Upstream(InThread):
    def __init__(self, tls=None):
        self.script = echo_or_call
        # Handlers by path. Other paths are answered with a count and an echo.
        self.routes = {}
        self.requests = []
        self._tls = tls
        self._numbers = itertools.count(1)

    async def open(self):
        server = web.Server(self._handle, handler_cancellation=True, auto_decompress=False)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=self._tls).start()
        self.port = self._runner.addresses[0][1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http{'s' if self._tls else ''}://{self.host}"
        self.env = {"OPENAI_BASE_URL": f"{self.url}/v1", "ANTHROPIC_BASE_URL": self.url}

    async def close(self):
        await self._runner.cleanup()

    async def _handle(self, request):
        body = await request.content.read()
        self.requests.append((request, body))
        if handler := self.routes.get(request.path):
            return await handler(request, body)
        number = next(self._numbers)
        dialects = {"completions": scripted.openai_chat, "messages": scripted.anthropic_messages}
        if not (spell := dialects.get(request.path.rpartition("/")[2])):
            return web.json_response(
                {"count": number, "path": request.path, "body": body.decode("latin-1")}
            )
        asked = json.loads(body)
        reply = spell(self.script(asked), asked, number)
        return await stream(request, reply.frames, reply.content_type)


async def stream(request, frames, content_type="text/event-stream", **headers):
    """Send each frame; an awaitable among them is waited for."""
    response = web.StreamResponse(headers={"Content-Type": content_type, **headers})
    await response.prepare(request)
    with suppress(ConnectionError):
        for frame in frames:
            await (response.write(frame) if isinstance(frame, bytes) else frame)
    return response


def private_ca(folder, host):
    """A TLS server context for the host, and the file of the authority that signed it."""
    folder.mkdir(exist_ok=True)
    authority = Authority(folder)
    (folder / "ca.pem").write_bytes(authority.certificate_pem)
    return authority.context_for(host), str(folder / "ca.pem")


class OuterProxy(InThread):
    """A company's proxy. It leads every host name to one local port, so tests can use real ones."""

    def __init__(self, port):
        self.heads = []
        self._port = port
        self._writers = []

    async def open(self):
        self._server = await asyncio.start_server(self._serve, "127.0.0.1", 0)
        self.url = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"
        self.env = {"HTTP_PROXY": self.url, "HTTPS_PROXY": self.url}

    async def close(self):
        self._server.close()
        for writer in self._writers:
            writer.transport.abort()
        await asyncio.gather(
            *asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True
        )

    async def _serve(self, reader, writer):
        self._writers.append(writer)
        head = await reader.readuntil(b"\r\n\r\n")
        self.heads.append(head.decode())
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", self._port)
        self._writers.append(far_writer)
        if head.startswith(b"CONNECT"):
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        else:
            far_writer.write(head)
        await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader, writer):
    with suppress(OSError):
        while data := await reader.read(65536):
            writer.write(data)
    writer.close()
