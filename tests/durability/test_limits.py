"""Input past a limit is refused by name, by a process that has too little memory to take it in."""

import base64
import gzip
import http.client
import json
from contextlib import suppress
from functools import cache

import brotli
import msgpack
import pytest
from aiohttp import web

from playhead_core.limits import MIB
from playhead_core.streams.compression import Decompressor, zstd
from tests.durability.parsers import sealed_around
from tests.durability.runs import BODY_BYTES, GROWTH_BYTES
from tests.support.upstream import stream

CAPPED = {"spare_memory": 5 * BODY_BYTES + 64 * MIB}
BOMB_MIB = 32 * BODY_BYTES // MIB
TOO_LARGE, TOO_DEEP = f"limit of {BODY_BYTES // MIB} MiB", "limit of 200 levels"
GROWN = f"expand past the limit of {GROWTH_BYTES // MIB:,} MiB"
DEEP = b"[" * 100_000 + b"]" * 100_000
LAUGHS = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30)
)
MERGES = "a0: &a0 {x: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{a: *a{n}, <<: {{b: *a{n}}}}}\n" for n in range(99)
)
each_encoding = pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])


@cache
def bomb(encoding):
    if encoding == "br":
        packer = brotli.Compressor(quality=0)
        return b"".join([packer.process(bytes(MIB)) for _ in range(BOMB_MIB)]) + packer.finish()
    return {"gzip": gzip.compress, "zstd": zstd.compress}[encoding](bytes(MIB)) * BOMB_MIB


def still_records(run, project, upstream, cause):
    assert run.fetch(f"{upstream.url}/after")[0] == 200
    assert cause in run.finish(2)
    assert project.cassette().exchanges[-1].status == 200


@each_encoding
def test_a_bomb_in_a_request(runs, project, upstream, encoding):
    run = runs.record(**CAPPED)
    status, body = run.fetch(upstream.url, bomb(encoding), {"Content-Encoding": encoding})
    assert (status, TOO_LARGE in body.decode(), upstream.requests) == (413, True, [])
    still_records(run, project, upstream, TOO_LARGE)


@each_encoding
def test_a_bomb_in_a_reply(runs, project, upstream, encoding):
    async def explode(request, body):
        return web.Response(body=bomb(encoding), headers={"Content-Encoding": encoding})

    upstream.routes["/bomb"] = explode
    run = runs.record(**CAPPED)
    with pytest.raises(http.client.IncompleteRead):
        run.fetch(f"{upstream.url}/bomb")
    still_records(run, project, upstream, TOO_LARGE)


def test_a_body_of_countless_empty_members_is_not_copied_once_for_each():
    members = gzip.compress(b"") * 100_000
    assert Decompressor("gzip").feed(members + gzip.compress(b"end")) == b"end"


def test_a_request_that_never_ends(runs, project, upstream):
    run = runs.record(**CAPPED)
    with suppress(ConnectionError):
        run.fetch(upstream.url, (bytes(MIB) for _ in range(BOMB_MIB)))
    still_records(run, project, upstream, TOO_LARGE)


def test_a_stdio_message_that_never_ends(runs, project, upstream):
    run = runs.record(**CAPPED)
    client, server = run.wrapper_sides()
    with client, server, suppress(ConnectionError):
        for _ in range(BOMB_MIB):
            client.sendall(bytes(MIB))
    still_records(run, project, upstream, TOO_LARGE)


def test_an_event_nested_too_deeply(runs, project, upstream):
    upstream.routes["/deep"] = lambda request, body: stream(request, [b"data: %s\n\n" % DEEP])
    run = runs.record(**CAPPED)
    with pytest.raises(http.client.IncompleteRead):
        run.fetch(f"{upstream.url}/deep")
    still_records(run, project, upstream, TOO_DEEP)


def cassette_of(*parts):
    """A binary cassette with one request, and then these bytes. A number stands for MiB of zeros."""

    def blocks(part):
        # zstd's plain and run-length blocks by hand, since compressing gigabytes takes seconds.
        if isinstance(part, int):
            return ((MIB // 8 << 3 | 2).to_bytes(3, "little") + b"\0") * 8 * part
        pieces = (part[at : at + MIB // 8] for at in range(0, len(part), MIB // 8))
        return b"".join((len(piece) << 3).to_bytes(3, "little") + piece for piece in pieces)

    start = [msgpack.packb({"type": "opening", "mode": "record"}), request(0)]
    return sealed_around(b"\x28\xb5\x2f\xfd\x00\x58" + b"".join(map(blocks, [*start, *parts])))


def request(seq, **body):
    fields = {"type": "request", "at_ms": 0, "channel": "http", "method": "POST", "url": "/"}
    return msgpack.packb(fields | {"seq": seq, **body})


def frame(seq, mib):
    start = msgpack.packb({"type": "frame", "seq": seq, "at_ms": 0, "data": None})[:-1]
    return [start + b"\xc6" + (mib * MIB).to_bytes(4), mib]


def replies():
    for seq in range(1, BOMB_MIB):
        yield from [request(seq), *frame(seq, 1)]


def repeats():
    """Each request holds the one before it twice, so the last would be a terabyte when written."""
    yield request(1, json={"a": ["x" * MIB]})
    for seq in range(2, 22):
        twice = [{"path": ["a"], "seq": seq - 1, "items": [0, 0, 2 ** (seq - 2)]}] * 2
        yield request(seq, json={"a": []}, shared=twice)
    yield msgpack.packb({"type": "closing"})


def har(encoding, body, times=1):
    content = {"text": base64.b64encode(body).decode(), "encoding": "base64"}
    response = {
        "status": 200,
        "headers": [{"name": "Content-Encoding", "value": encoding}],
        "content": content,
    }
    entry = {"request": {"method": "GET", "url": "http://shop.test/"}, "response": response}
    return json.dumps({"log": {"entries": [entry] * times}}).encode()


REPLAY = ["replay", "./given", "--", "true"]
IMPORT = ["import", "given", "--out", "out"]
FILES = {
    "cassette, one reply": (REPLAY, lambda: cassette_of(*frame(0, 1) * BOMB_MIB), TOO_LARGE),
    "cassette, one record": (REPLAY, lambda: cassette_of(*frame(0, 4000)), TOO_LARGE),
    "cassette, promised items": (
        REPLAY,
        lambda: cassette_of(b"\xdd\x01\xff\xff\xff" * 900),
        "given",
    ),
    "cassette, shared items": (REPLAY, lambda: cassette_of(*repeats()), TOO_LARGE),
    "cassette, deep": (REPLAY, lambda: cassette_of(b"\x91" * 100_000), TOO_DEEP),
    "text cassette, deep": (REPLAY, lambda: b'{"playhead_cassette":1}\n{"a":%s}' % DEEP, TOO_DEEP),
    "import, gzip": (IMPORT, lambda: bomb("gzip"), TOO_LARGE),
    "import, zstd": (IMPORT, lambda: bomb("zstd"), TOO_LARGE),
    "import, brotli body": (IMPORT, lambda: har("br", bomb("br")), TOO_LARGE),
    "import, deep": (IMPORT, lambda: DEEP, TOO_DEEP),
    "import, aliases": (IMPORT, LAUGHS.encode, "aliases expand"),
    "import, merged aliases": (IMPORT, MERGES.encode, "aliases expand"),
    "mock, aliases": (
        ["record", "run", "--mock", "given", "--", "true"],
        LAUGHS.encode,
        "aliases expand",
    ),
    "script, deep": (["record", "run", "--script", "given", "--", "true"], lambda: DEEP, TOO_DEEP),
    "script, large": (
        ["record", "run", "--script", "given", "--", "true"],
        lambda: b"#" * 5 * MIB,
        "limit of 4 MiB",
    ),
    "script, endless": (
        ["record", "run", "--script", "/dev/zero", "--", "true"],
        bytes,
        "limit of 4 MiB",
    ),
}


@pytest.mark.parametrize(("command", "content", "cause"), FILES.values(), ids=FILES)
def test_a_file(runs, project, command, content, cause):
    (project / "given").write_bytes(content())
    (line,) = runs.start(*command, **CAPPED).finish(2).splitlines()
    assert cause in line


@pytest.mark.parametrize("kind", ["cassette", "import"])
def test_many_bodies_that_are_each_within_the_limit(runs, project, kind):
    within = gzip.compress(b" " * MIB) * (BODY_BYTES // MIB)
    (project / "given").write_bytes(
        har("gzip", within, 32) if kind == "import" else cassette_of(*replies())
    )
    command = IMPORT if kind == "import" else REPLAY
    assert GROWN in runs.start(*command, spare_memory=3 * GROWTH_BYTES).finish(2)


def test_settings_nested_too_deeply(runs, project):
    (project / "playhead.toml").write_bytes(b"drop = " + DEEP)
    (line,) = runs.start("record", "run", "--", "true", **CAPPED).finish(2).splitlines()
    assert "playhead.toml" in line
