"""The way from an upstream to the cassette loses nothing at its odd moments."""

import asyncio

import aiohttp
import pytest

from playhead_core.errors import LimitError
from playhead_core.exchange import Frame, Head
from playhead_core.source import Call
from playhead_recorder.tap import Tap
from playhead_recorder.upstream.http import Connector
from tests.core.test_secrets import Recorder
from tests.replayer.offline import Heard, chat


# With this small a buffer, aiohttp pauses at the fifth chunk that waits to be read.
@pytest.mark.parametrize("waiting", [4, 5, 6])
def test_a_reply_goes_on_after_its_reader_fell_behind(waiting):
    async def serve(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(
            b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n" + b"1\r\na\r\n" * waiting
        )
        await caught_up.wait()
        writer.write(b"1\r\nb\r\n" * 3 + b"0\r\n\r\n")
        await reader.read()
        writer.close()

    async def fetch():
        async with (
            asyncio.timeout(5),
            await asyncio.start_server(serve, "127.0.0.1", 0) as server,
            aiohttp.ClientSession(connector=Connector(), read_bufsize=64) as session,
            session.get(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}") as response,
        ):
            body = await response.content.readany()
            caught_up.set()
            return body + await response.content.read()

    caught_up = asyncio.Event()
    assert asyncio.run(fetch()) == b"a" * waiting + b"bbb"


def test_the_head_is_kept_if_the_first_frame_is_refused(tmp_path):
    class TooDeep:
        async def answer(self, call, reply):
            await reply.start(Head(0, 200))
            await reply.send([Frame(0, b"data: %s%s\n\n" % (b"[" * 300, b"]" * 300))])

    recorder = Recorder(tmp_path)
    with pytest.raises(LimitError):
        asyncio.run(
            Tap(TooDeep(), recorder.file, 0).answer(Call("model", chat("a"), None), Heard())
        )
    (exchange,) = recorder.seal().exchanges
    assert (exchange.status, exchange.frames, exchange.ending.how) == (200, [], "broken")
