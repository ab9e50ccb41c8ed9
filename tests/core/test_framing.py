import struct
from zlib import crc32

import pytest

from playhead_core.exchange import Frame
from playhead_core.streams import framing


def amazon_message(name, payload):
    headers = b"\x0b:event-type\x07" + struct.pack(">H", len(name)) + name
    prelude = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    message = prelude + crc32(prelude).to_bytes(4) + headers + payload
    return message + crc32(message).to_bytes(4)


A, B = b'{"a":"}\\"{\xc3\xa9"}', b'{"b":[{}]}'
STREAMS = {
    "sse": (framing.SSE, b": hello\n\nevent: first\ndata: %s\n\ndata:%s\n\n" % (A, B)),
    "sse crlf": (framing.SSE, b"data: %s\r\n\r\nid: 1\r\ndata: %s\r\n\r\n" % (A, B)),
    "sse cr": (framing.SSE, b"data: %s\r\rdata: %s\r\r" % (A, B)),
    "sse bom, no last blank line": (framing.SSE, b"\xef\xbb\xbfdata: %s\n\ndata: %s" % (A, B)),
    "lines": (framing.LINES, b"%s\r\n\n%s\n" % (A, B)),
    "array": (framing.ARRAY, b"[%s\n,\r\n%s\n]" % (A, B)),
    "amazon": (framing.EVENT_STREAM, amazon_message(b"first", A) + amazon_message(b"last", B)),
}
each_stream = pytest.mark.parametrize(("kind", "stream"), STREAMS.values(), ids=STREAMS)


@each_stream
def test_a_stream_shows_its_framing(kind, stream):
    assert framing.sniff(stream) is kind
    assert [event.data for event in framing.events(stream) if event.data] == [A, B]


@each_stream
def test_events_do_not_depend_on_where_the_network_cut(kind, stream):
    cuts = [[stream[:at], stream[at:]] for at in range(len(stream) + 1)]
    for chunks in [*cuts, [bytes([byte]) for byte in stream]]:
        splitter = framing.Splitter(kind)
        found = [event for chunk in chunks for event in splitter.feed(chunk)] + splitter.close()
        assert found == framing.events(stream)
        assert b"".join(event.raw for event in found) == stream


@each_stream
def test_an_edited_event_is_framed_again_and_keeps_its_time(kind, stream):
    def edit(events):
        return [kind.with_data(event, b'{"c":1}') if event.data == A else event for event in events]

    frames = framing.rewrite([Frame(1, stream[:5]), Frame(2, stream[5:])], kind, edit)
    before, after = framing.events(stream), framing.events(b"".join(f.data for f in frames))
    assert [event.data for event in after if event.data] == [b'{"c":1}', B]
    assert [event.name for event in after] == [event.name for event in before]
    assert {frame.at_ms for frame in frames} == {2}


@pytest.mark.parametrize("body", [b'{\n  "a": 1\n}\n', b'{"a": 1}\n', b"plain text", b"", b"[1]"])
def test_other_bodies_are_one_piece(body):
    assert framing.sniff(body) is framing.WHOLE


def test_data_on_several_lines_is_joined():
    assert framing.events(b'data: {"a":\ndata: 1}\n\n')[0].json == {"a": 1}


def test_a_corrupt_amazon_message_carries_nothing():
    message = bytearray(amazon_message(b"first", A))
    message[-6] ^= 1
    assert [event.data for event in framing.events(bytes(message))] == [b""]
