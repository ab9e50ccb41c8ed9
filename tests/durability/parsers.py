"""What must hold of each of our parsers, whatever bytes it is given. `fuzz/` drives these too."""

import asyncio
import gzip
import json
import struct
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xml.etree import ElementTree
from zlib import crc32

import brotli
import msgpack

from playhead.project.importing import classifier
from playhead_analysis.formats import importing
from playhead_core import jsonvalue
from playhead_core.cassette import binary, load, records, save
from playhead_core.cassette.writer import records_of
from playhead_core.config import plain_yaml
from playhead_core.config.document import YamlDocument
from playhead_core.equivalence import Equivalence
from playhead_core.equivalence.results import commands
from playhead_core.equivalence.results.calls import Invocation
from playhead_core.equivalence.rules import RequestTimes
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Request, parse_body
from playhead_core.hosts import address
from playhead_core.secrets import Secrets
from playhead_core.source import Call
from playhead_core.streams import framing
from playhead_core.streams.compression import Decompressor, zstd
from playhead_core.streams.framing import event_message
from playhead_recorder import cloud_logins
from playhead_recorder.listeners import greeting
from tests.durability import samples
from tests.replayer.offline import CI, Heard, recording
from tests.support import credentials


class Parser(NamedTuple):
    # Takes the bytes and a folder for scratch files. It may raise `PlayheadError`, and nothing else.
    check: Callable[[bytes, Path], None]
    # Sound inputs, to start from.
    seeds: Callable[[], list[bytes]]

    def survives(self, data, folder):
        """Whether the input was taken, and not refused."""
        with suppress(PlayheadError):
            self.check(data, folder)
            return True
        return False


def sealed_around(compressed):
    """A binary cassette with a sound checksum, so that what lies inside it is reached."""
    lead = binary.MAGIC + struct.pack(">HBII", 1, 0xFF, len(compressed), crc32(compressed))
    return lead + compressed


def vacant(path):
    """Writing over a file makes some file systems wait for the disk."""
    path.unlink(missing_ok=True)
    return path


def _keeps(cassette, folder):
    """What has been read can be written in each form, and is then the same."""
    for name in ("again.cassette", "again.cassette-text", "again.jsonl"):
        try:
            save(cassette, vacant(folder / name))
            again = load(folder / name)
        except PlayheadError as error:
            raise AssertionError(error) from error
        assert again.exchanges == cassette.exchanges
    save(cassette, vacant(folder / "scrubbed.jsonl"), Secrets())


def _cassette(data, folder):
    vacant(folder / "given").write_bytes(data)
    _keeps(load(folder / "given"), folder)


def _import(data, folder):
    vacant(folder / "given").write_bytes(data)
    _keeps(importing.read(folder / "given", classifier())[0], folder)


def _stream(kind):
    def check(data, _folder):
        framing.sniff(data)
        whole = framing.events(data, kind)
        assert b"".join(event.raw for event in whole) == data
        splitter, step = framing.Splitter(kind), 1 + len(data) % 7
        pieces = [data[at : at + step] for at in range(0, len(data), step)]
        assert [
            each for piece in pieces for each in splitter.feed(piece)
        ] + splitter.close() == whole
        for event in whole:
            if event.json is not None:
                edited = kind.read(kind.with_data(event, b'{"new":1}').raw)
                assert (edited.json, edited.name) == ({"new": 1}, event.name)

    return check


def _amazon(data, folder):
    """The first byte says how much of the rest is headers, inside sound checksums."""
    rest = data[1:]
    prelude = struct.pack(">II", 16 + len(rest), min(sum(data[:1]), len(rest)))
    message = prelude + crc32(prelude).to_bytes(4) + rest
    _stream(framing.EVENT_STREAM)(message + crc32(message).to_bytes(4) + data, folder)


def _encoded(data, _folder):
    for encoding in ("gzip", "deflate", "br", "zstd", "br, gzip"):
        with suppress(ValueError):
            whole, stream = Decompressor(encoding).feed(data), Decompressor(encoding)
            assert stream.feed(data[:9]) + stream.feed(data[9:]) == whole


def _yaml(read):
    def check(data, _folder):
        value = read(data.decode(errors="replace"))
        jsonvalue.dump(value)

    return check


def _command(data, _folder):
    text = data.decode(errors="replace")
    for command in (text, commands.command_in(jsonvalue.parse_container(data) or text)):
        for pipeline in commands.pipelines(command or ""):
            assert "\n" not in commands.as_text(pipeline)
            commands.searched_paths(pipeline)


def _result(data, _folder):
    """A command, its recorded result and its live one. A result never differs from itself."""
    command, old, new = [*data.decode(errors="replace").split("\0", 2), "", ""][:3]
    call = Invocation.of("bash", {"command": command})
    equivalence = Equivalence(recording(), CI.header("replay"))
    old, new = (jsonvalue.parse_container(each) or each for each in (old, new))
    equivalence.compare_results(call, old, new, RequestTimes(0, 0))
    assert not equivalence.compare_results(call, old, old, RequestTimes(0, 0)).differences


def _login(data, _folder):
    """A request as its method and URL, its headers, an empty line and its body."""
    head, _, body = data.partition(b"\n\n")
    first, *lines = head.decode(errors="surrogateescape").split("\n")
    method, _, url = first.partition(" ")
    request = Request(method, url, [each.partition(": ")[::2] for each in lines], parse_body(body))
    login = cloud_logins.login_in(request, address(url))
    cloud_logins.CloudUse().note(request, address(url), login)
    if login:
        asyncio.run(cloud_logins.DummyLogin().answer(Call("http", request, None), heard := Heard()))
        assert heard.head.status in (200, 404)
        if heard.body.startswith(b"<"):
            ElementTree.fromstring(heard.body)


def _greeting(data, _folder):
    """A greeting is refused or read, and its TLS settings are usable or raise what callers catch."""
    with suppress(ConnectionAbortedError):
        settings = greeting.parse(data).tls
        with suppress(ValueError, OSError):
            settings.context(b"")


def _secrets(data, _folder):
    """Each value lies within the text, and scrubbed JSON is still JSON."""
    text = data.decode(errors="replace")
    assert all(0 <= start <= stop <= len(text) for start, stop, *_ in Secrets().spans(text))
    jsonvalue.dump(Secrets().scrub_json({"content": text}))


def _as_readable():
    with TemporaryDirectory() as folder:
        save(samples.cassette(), path := Path(folder, "seed.cassette-text"))
        return [path.read_bytes()]


def _fields():
    return [records.to_fields(each) for each in records_of(samples.cassette())]


def _as_text():
    lines = [{"playhead_cassette": 1}, *_fields()]
    for line in lines:
        if "data" in line:
            line["text"] = line.pop("data").decode()
    return ["\n".join(map(json.dumps, lines)).encode()]


PARSERS = {
    "binary": Parser(
        lambda data, folder: _cassette(sealed_around(zstd.compress(data, 1)), folder),
        lambda: [b"".join(map(msgpack.packb, _fields()))],
    ),
    "text": Parser(_cassette, _as_text),
    "readable": Parser(_cassette, _as_readable),
    "sse": Parser(
        _stream(framing.SSE), lambda: [samples.EVENTS, samples.EVENTS.replace(b"\n", b"\r\n")]
    ),
    "amazon": Parser(_amazon, lambda: [b"R" + event_message("chunk", b'{"a":1}')[12:-4]]),
    "lines": Parser(_stream(framing.LINES), lambda: [b'{"a":"\\n"}\r\n\n[1]\n']),
    "array": Parser(_stream(framing.ARRAY), lambda: [b'[{"a":"}\\"{"},\r\n{"b":[{}]}]']),
    "encodings": Parser(
        _encoded,
        lambda: [pack(samples.EVENTS) for pack in (gzip.compress, brotli.compress, zstd.compress)],
    ),
    "vcr": Parser(_import, lambda: [samples.VCR, samples.RUBY_VCR]),
    "har": Parser(_import, lambda: [samples.HAR]),
    "flows": Parser(_import, lambda: [samples.flows()]),
    "recorded-yaml": Parser(_yaml(plain_yaml.load), lambda: [samples.VCR, samples.YAML]),
    "typed-yaml": Parser(_yaml(lambda text: YamlDocument(text).value), lambda: [samples.YAML]),
    "commands": Parser(_command, lambda: samples.COMMANDS),
    "results": Parser(_result, lambda: samples.RESULTS),
    "logins": Parser(_login, lambda: samples.LOGINS),
    "greeting": Parser(_greeting, samples.greetings),
    "secrets": Parser(
        _secrets,
        lambda: [
            "\n".join(credentials.PLACES[at::8]).replace("@@", "q7Zx2Kp9Vb4Lm8Rt").encode()
            for at in range(8)
        ],
    ),
}
