import json

from aiohttp import web

from playhead_replayer import scripted
from playhead_replayer.scripted import Turn
from tests.core.test_secrets import BODY
from tests.support.project import stored_bytes
from tests.support.upstream import Upstream, private_ca

# Async, since the threaded client of `websockets` now and then stalls on a TLS 1.3 connection.
RESPONSES = """
    import asyncio, openai
    async def main():
        async with openai.AsyncOpenAI().responses.connect() as socket:
            for prompt in sys.argv[1:]:
                await socket.response.create(model="scripted", input=f"{prompt} in {os.getcwd()}")
                while (event := await socket.recv()).type not in ("error", "response.completed"):
                    pass
                if event.type == "error":
                    print(event.to_json(indent=None, warnings=False))
                else:
                    print(event.response.output_text.replace(os.getcwd(), "here"))
    asyncio.run(main())
"""


async def responses(request, body):
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    async for message in socket:
        asked = json.loads(message.data) | {"stream": True}
        for frame in scripted.openai_responses(Turn(f"{asked['input']}!"), asked, 1).frames:
            await socket.send_str(frame.partition(b"data: ")[2].strip().decode())
    return socket


def test_openai_responses_match_message_by_message(project, tmp_path):
    context, ca_file = private_ca(tmp_path / "ca", "127.0.0.1")
    agent = project.agent(RESPONSES)
    with Upstream(context) as upstream:
        upstream.routes["/v1/responses"] = responses
        env = upstream.env | {"SSL_CERT_FILE": ca_file, "OPENAI_API_KEY": BODY}
        recorded = project.record([*agent, "one", "two"], "--via", "proxy", env=env)
    assert recorded.stdout == "one in here!\ntwo in here!\n"
    assert BODY.encode() not in stored_bytes(project / "cassettes/run.cassette")
    assert project.sql(
        "select dialect, streamed, text[:3], output_tokens > 0 from model_calls order by seq"
    ) == [
        ("openai-responses", True, "one", True),
        ("openai-responses", True, "two", True),
    ]
    replayed = project.replay([*agent, "two", "three", "one"], "--via", "auto", code=1)
    second, missed, first = replayed.stdout.splitlines()
    assert (first, second) == ("one in here!", "two in here!")
    assert "playhead: miss" in missed


ANY_PROTOCOL = """
    from websockets.sync.client import connect
    from websockets.exceptions import ConnectionClosed
    with connect(arg, subprotocols=["chat", "other"]) as socket:
        print(socket.subprotocol, socket.response.headers["x-greeter"], socket.recv())
        for message in ["a\\r\\nb\\n", b"\\xff\\x00", b"bytes", "", '{"n": 1}']:
            socket.send(message)
            print([socket.recv(), socket.recv()] == [message, message])
        socket.send("bye")
        try:
            socket.recv()
        except ConnectionClosed as closed:
            print(closed.rcvd)
"""


async def echo_twice(request, body):
    socket = web.WebSocketResponse(protocols=["chat"])
    socket.headers["X-Greeter"] = "me"
    await socket.prepare(request)
    await socket.send_str("welcome")
    async for message in socket:
        if message.data == "bye":
            await socket.close(code=4001, message=b"done")
        for _ in range(0 if socket.closed else 2):
            await (socket.send_str if isinstance(message.data, str) else socket.send_bytes)(
                message.data
            )
    return socket


def test_any_protocol_keeps_its_messages_whether_passed_or_recorded(project, upstream):
    upstream.routes["/socket"] = echo_twice
    agent = [*project.agent(ANY_PROTOCOL), f"ws://{upstream.host}/socket"]
    wanted = "chat me welcome\n" + "True\n" * 5 + "4001 (private use) done\n"
    assert project.record(agent, code=2).stdout == wanted
    assert project.record(agent, "--capture", upstream.host).stdout == wanted
    upstream.stop()
    assert project.replay(agent).stdout == wanted
