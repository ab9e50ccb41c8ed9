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


REFUSED = """
    from websockets.sync.client import connect
    from websockets.exceptions import InvalidStatus
    for status in (200, 401, 429):
        try:
            connect(f"{arg}?status={status}")
        except InvalidStatus as error:
            reply = error.response
            print(reply.status_code, reply.headers["retry-after"], reply.body.decode())
"""


def test_a_refused_handshake_keeps_its_status_headers_and_body(project, upstream):
    async def refuse(request, body):
        status = int(request.query["status"])
        return web.Response(status=status, text="not now", headers={"Retry-After": "7"})

    upstream.routes["/socket"] = refuse
    agent = [*project.agent(REFUSED), f"ws://{upstream.host}/socket"]
    wanted = "200 7 not now\n401 7 not now\n429 7 not now\n"
    assert project.record(agent, "--capture", upstream.host).stdout == wanted
    upstream.stop()
    assert project.replay(agent).stdout == wanted


REALTIME = """
    import asyncio, openai
    async def main():
        async with openai.AsyncOpenAI().realtime.connect(model="gpt-realtime") as socket:
            async def hear():
                while (event := await socket.recv()).type != "response.done":
                    pass
                print(event.response.id)
            await socket.session.update(session={"type": "realtime", "instructions": "Be brief."})
            for item in [
                {"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
                {"type": "function_call_output", "call_id": "c", "output": "Error: closed"},
            ]:
                await socket.conversation.item.create(item=item)
                await socket.response.create()
                await hear()
            await socket.input_audio_buffer.append(audio="AAAA")
            await hear()
    asyncio.run(main())
"""


async def realtime(request, body):
    """Answer each `response.create`, and speech without being asked."""
    socket = web.WebSocketResponse()
    await socket.prepare(request)
    said = {"type": "message", "content": [{"type": "output_audio", "transcript": "Sorry."}]}
    outputs = [{"type": "function_call", "call_id": "c", "name": "book"}, said, said]
    usage = {"input_tokens": 1000, "output_tokens": 0, "input_token_details": {"audio_tokens": 500}}
    async for message in socket:
        if message.json()["type"] in ("response.create", "input_audio_buffer.append"):
            response = {"id": f"r{len(outputs)}", "status": "in_progress"}
            await socket.send_json({"type": "response.created", "response": response})
            response |= {"status": "completed", "output": [outputs.pop(0)], "usage": usage}
            await socket.send_json({"type": "response.done", "response": response})
    return socket


def test_realtime_turns_are_model_calls_and_replay_one_by_one(project, tmp_path):
    context, ca_file = private_ca(tmp_path / "ca", "127.0.0.1")
    agent = project.agent(REALTIME)
    with Upstream(context) as upstream:
        upstream.routes["/v1/realtime"] = realtime
        env = upstream.env | {"SSL_CERT_FILE": ca_file, "OPENAI_API_KEY": BODY}
        recorded = project.record(agent, "--via", "proxy", env=env)
    assert recorded.stdout == project.replay(agent).stdout == "r3\nr2\nr1\n"
    calls = project.sql("select seq, text, round(cost_usd, 6) from model_calls order by seq")
    assert calls == [(3, None, 0.018), (5, "Sorry.", 0.018), (6, "Sorry.", 0.018)]
    figures = "select input_tokens, unmetered_calls, tool_errors from run_metrics"
    assert project.sql(figures) == [(3000, 0, 1)]
