"""Each quick way through scrubbing and writing gives what the plain way gives."""

import base64
import io
import json
import random
import sys
from itertools import batched

import pytest

from playhead_core.cassette import Cassette, CassetteWriter, binary, load, sharing
from playhead_core.cassette.reading import read_records
from playhead_core.cassette.records import EndRecord, FrameRecord, HeadRecord, RequestRecord
from playhead_core.cassette.scrubbing import scrub_records
from playhead_core.errors import CassetteError, LimitError
from playhead_core.exchange import Ending, Exchange, Frame, Head, Request
from playhead_core.literals import Literals
from playhead_core.run_info import RunFooter, RunHeader
from playhead_core.secrets import Secrets
from playhead_core.secrets.headers import scrub_headers, scrub_url
from playhead_core.secrets.recogniser import Place
from playhead_core.secrets.spellings import HEAD, Spellings
from playhead_core.streams import deltas, framing
from tests.core.equivalence.test_rebinding import STREAMS, bedrock
from tests.core.test_secrets import BODY, Recorder
from tests.replayer.offline import chat
from tests.support.project import stored_bytes


def cut_up(chance, whole, most_cuts):
    cuts = sorted(chance.choices(range(len(whole) + 1), k=chance.randint(0, most_cuts)))
    return [whole[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True) if whole[a:b]]


def test_usual_events_are_those_that_any_cutting_gives():
    chance = random.Random(2)
    parts = [b"data: a\n\n", b"event: e\ndata: {}\n\n", b"data: ", b"event: ", b"data:", b": c"]
    parts += [b"\n", b"\n", b"\n\n", b"\r", b"\xef\xbb\xbf", b" "]
    for _ in range(600):
        body = b"".join(chance.choices(parts, [9, 9, *[1] * 10], k=6))
        by_byte, by_chunk = framing.Splitter(framing.SSE), framing.Splitter(framing.SSE)
        expected = [event for byte in body for event in by_byte.feed(bytes([byte]))]
        assert [e for chunk in cut_up(chance, body, 2) for e in by_chunk.feed(chunk)] == expected
        assert by_chunk.close() == by_byte.close()


def test_no_word_is_overlooked_or_found_twice_at_the_edge_of_a_window():
    literals = Literals(["token", "ken", "pw"])
    for at in range(65_528, 65_540):
        hits = literals.hits(b"." * at + b"token pw" + b"." * 9)
        assert sorted(hits) == [("ken", at + 2), ("pw", at + 6), ("token", at)]


@pytest.mark.parametrize("before", ["\b", "\f", "\x1b", "\u2028"])
def test_an_escape_before_a_key_does_not_hide_it(tmp_path, before):
    reply = json.dumps({"name": f"{before}sk-{BODY}"}).encode()
    assert BODY not in Recorder(tmp_path).add(chat("a"), [reply]).on_disk()


def test_a_token_that_began_no_secret_is_held_once_it_does():
    secrets = Secrets()
    assert not secrets.may_continue(BODY[:9])
    secrets.learn(BODY, "cookie")
    assert secrets.may_continue(BODY[:9])


@pytest.mark.parametrize("odd_ones", [[0], [10], [4, 5, 9], [19], range(20)])
@pytest.mark.parametrize("field", ["id", "api_key", "name"])
@pytest.mark.parametrize("size", [1, 4, 20])
def test_a_secret_is_found_in_or_beside_what_events_repeat(tmp_path, odd_ones, field, size):
    def event(at):
        fields = {"object": "chat.completion.chunk", "id": "a", "api_key": "", "name": str(at)}
        if at in odd_ones:
            fields[field] = BODY if field == "api_key" else f"sk-{BODY}"
        return b"data: %s\n\n" % json.dumps(fields).encode()

    frames = map(b"".join, batched(map(event, range(20)), size))
    assert BODY not in Recorder(tmp_path).add(chat("a"), frames, channel="http").on_disk()


def _said(reply):
    """All that a reader could find in it."""
    events = framing.events(reply)
    return repr([deltas.joined_texts(events), *map(deltas.payload, events)])


def _write_reply(recorder, frames, together):
    """The last few frames come `together` with the end, as all do in a replay."""
    seq, alone = recorder.file.begin(0, "model", chat("a")), len(frames) - together
    records = [FrameRecord(seq, 0, frame) for frame in frames]
    for record in (HeadRecord(seq, Head(0, 200)), *records[:alone]):
        recorder.file.write([record])
    recorder.file.write([*records[alone:], EndRecord(seq, Ending(0))])


@pytest.mark.parametrize("dialect", STREAMS)
@pytest.mark.parametrize("form", ['"api_key": "%s"', "Bearer %s", "/a?b=c&access_token=%s"])
def test_a_named_credential_is_sealed_away_however_its_frames_arrive(tmp_path, dialect, form):
    chance, (stream, _) = random.Random(4), STREAMS[dialect]
    for _ in range(8):
        frames = stream(cut_up(chance, f"Use {form % BODY} now.", 3))
        recorder = Recorder(tmp_path).add(chat(f"Is {BODY} right?"))
        _write_reply(recorder, frames, chance.choice([0, 1, len(frames)]))
        said = _said(recorder.seal().exchanges[1].reply)
        assert f"Use {form % '__scrubbed_1__'} now." in said


def test_a_secret_is_found_anywhere_in_an_event_that_base64_wraps(tmp_path):
    wrapped = base64.b64encode(json.dumps({"name": f"sk-{BODY}"}).encode()).decode()
    recorder = Recorder(tmp_path).add(chat("a"), bedrock(b"chunk", [{"bytes": wrapped}]))
    assert "__scrubbed_1__" in _said(load(recorder.file.partial).exchanges[0].reply)
    recorder.file.discard()


def test_a_nul_in_one_lane_hides_no_credential_in_another(tmp_path):
    events = [{"a": "\0"}, {"b": "Bea"}, {"b": f"rer {BODY} "}]
    frames = [b"data: %s\n\n" % json.dumps(event).encode() for event in events]
    assert BODY not in _said(Recorder(tmp_path).add(chat(BODY), frames).seal().exchanges[0].reply)


def test_what_events_repeat_is_searched_again_once_a_secret_is_learnt(tmp_path):
    def frames():
        for at in range(20):
            if at == 10:
                secrets.learn(BODY, "cookie")
            yield b'data: {"id":"%s","text":"%d."}\n\n' % (BODY.encode(), at)

    recorder = Recorder(tmp_path, secrets := Secrets()).add(chat("a"), frames())
    assert recorder.on_disk().count(BODY) == 10
    recorder.file.discard()


@pytest.mark.parametrize("secret", [f"sk-{BODY}", BODY])
def test_shared_content_is_found_under_a_key_that_was_a_secret(tmp_path, secret):
    recorder = Recorder(tmp_path, secrets := Secrets())
    for _ in range(2):
        recorder.add(Request("POST", "https://a.example", [], {"by_key": {secret: "a" * 60}}))
    secrets.learn(BODY, "cookie")
    bodies = [each.request.body for each in recorder.seal().exchanges]
    assert bodies == [{"by_key": {"__scrubbed_1__": "a" * 60}}] * 2
    assert BODY.encode() not in stored_bytes(recorder.path)


def test_large_histories_are_not_kept_alive_for_their_digests(monkeypatch):
    monkeypatch.setattr(sharing, "_MOST_DIGESTED_BYTES", 10_000)
    condenser, picture = sharing.Condenser(), {"picture": "a" * 20_000}
    references = sys.getrefcount(picture)
    condenser.condense(0, {"messages": [picture] * 8})
    condenser.condense(1, {"messages": [{"text": "b"}] * 8})
    assert sys.getrefcount(picture) == references


def test_indexed_spellings_are_found_as_searched_ones_are():
    chance, spellings = random.Random(3), Spellings()
    values = ["".join(chance.choices("abc", k=chance.randint(HEAD, 60))) for _ in range(150)]
    for value in values:
        spellings.add(value, "cookie")
    for _ in range(200):
        first, last = chance.sample(values, 2)
        text = f"{'.' * chance.randrange(20)}{first} {last[: chance.randrange(len(last))]}"
        assert {span[2] for span in spellings.spans(text)} == {v for v in values if v in text}
        tails = tuple(text[at:] for at in range(text.index(" "), len(text) - HEAD + 1))
        begun = [value for value in values if value.startswith(tails)]
        assert spellings.ends_inside_one(text) == any(
            value != tail and value.startswith(tail) for value in begun for tail in tails
        )


def test_a_header_or_url_that_was_clean_is_scrubbed_once_it_is_known_for_a_secret():
    secrets, note, url = Secrets(), ("x-note", BODY), f"https://a.example/{BODY}"
    assert (scrub_headers([note], secrets, Place.REQUEST_HEADER), scrub_url(url, secrets)) == (
        [note],
        url,
    )
    assert BODY not in repr(
        scrub_headers([note, ("x-api-key", BODY)], secrets, Place.REQUEST_HEADER)
    )
    assert BODY not in scrub_url(url, secrets)


def _busy_run(chance, recorder):
    """Overlapping exchanges, in which a value may be shown to be a secret early, late or never."""
    # Shorter values get a slow hash, since a person may have chosen them.
    late, named = BODY[:28], json.dumps({"api_key": BODY[12:]})
    words = ["plain ", "words ", late, named, f"xsk-{BODY} ", f"sk-{BODY} ", BODY[12:]]

    def text():
        return "".join(chance.choices(words, [30, 30, 2, 1, 1, 1, 1], k=4))

    def exchange():
        request = chat(text())
        request.headers = [("x-api-key", late)] if chance.random() < 0.1 else []
        seq = recorder.file.begin(0, "model", request)
        yield HeadRecord(seq, Head(0, 200, [("x-note", text())]))
        stream, _ = chance.choice([*STREAMS.values(), (lambda p: map(str.encode, p), None)])
        for frame in stream(cut_up(chance, text(), 5)):
            yield from (FrameRecord(seq, 0, data) for data in cut_up(chance, frame, 1))
        if chance.random() < 0.9:
            yield EndRecord(seq, Ending(0))

    running = [exchange() for _ in range(6)]
    while running:
        if record := next(one := chance.choice(running[:2]), None):
            recorder.file.write([record])
        else:
            running.remove(one)


def test_sealing_gives_what_scrubbing_everything_again_would(tmp_path):
    def by_exchange(found):
        return sorted((each for each in found if hasattr(each, "seq")), key=lambda each: each.seq)

    settled = 0
    for seed in range(90):
        quick, plain = (
            Recorder(tmp_path / "quick"),
            Recorder(tmp_path / "plain", known := Secrets()),
        )
        for recorder in (quick, plain):
            _busy_run(random.Random(seed), recorder)
            recorder.file.write([RunFooter()])
        with quick.file.partial.open("rb") as one, plain.file.partial.open("rb") as other:
            earlier = quick.file._scrubber
            sealed = scrub_records(read_records(one), quick.file._secrets, earlier)
            assert by_exchange(sealed) == by_exchange(scrub_records(read_records(other), known))
        settled += sum(map(earlier.is_settled, range(6)))
        quick.file.discard()
        plain.file.discard()
    assert settled > 60


def test_a_secret_that_only_sealing_learns_is_gone_from_earlier_exchanges_too(tmp_path):
    recorder = Recorder(tmp_path).add(chat(f"use {BODY}"))
    recorder.add(chat("a"), [b'the field "api_key": ', b'"%s"' % BODY.encode()]).seal()
    assert BODY.encode() not in stored_bytes(recorder.path)


def test_frames_beside_an_event_too_deep_to_read_are_never_written(tmp_path):
    stream, _ = STREAMS["openai-responses"]
    frame = b"".join(stream(["sk-", BODY])) + b"data: %s%s\n\n" % (b"[" * 300, b"]" * 300)
    recorder = Recorder(tmp_path)
    with pytest.raises(LimitError):
        recorder.add(chat("a"), [frame])
    assert recorder.seal().exchanges[0].frames == []


@pytest.mark.parametrize("place", ["nowhere", "command", "request", "reply"])
def test_a_file_is_sealed_by_copying_only_if_no_late_secret_can_be_in_it(tmp_path, place):
    def said(where):
        return f"use {BODY if where == place else 'it'}"

    secrets = Secrets()
    recorder = Recorder(tmp_path, secrets, command=["agent", said("command")])
    if place == "command":
        secrets.learn(BODY, "cookie")
    recorder.add(chat(said("request")), [said("reply").encode()])
    if place != "nowhere":
        secrets.learn(BODY, "cookie")
    grown = recorder.file.partial.read_bytes()[len(binary.preamble(1, sealed=False)) :]
    recorder.file.seal(RunFooter(), recorder.path, small=False)
    assert (grown in recorder.path.read_bytes()) == (place == "nowhere")
    assert BODY.encode() not in stored_bytes(recorder.path)
    assert load(recorder.path).exchanges[0].reply.startswith(b"use ")
    recorder.path.write_bytes(recorder.path.read_bytes()[:100])
    with pytest.raises(CassetteError, match="damaged"):
        load(recorder.path)


@pytest.mark.parametrize("value", ["é", "\ud83d", 2**64, -(2**63), 1.0, None, {"": [True]}])
def test_any_value_survives_whichever_packer_takes_it(value):
    record = RequestRecord(0, 1.0, "model", "POST", "https://a.example", json={"a": value})
    encoder = binary.BinaryEncoder(sealed=False, level=1)
    contents = binary.read(io.BytesIO(encoder.preamble + encoder.encode([record])))
    assert repr(list(contents.records)) == repr([record])


def _replay_into(tmp_path, recorded, played, secrets, *, sealed=True):
    """Write the frames `played` as a replay of `recorded` does."""
    exchange = Exchange(0, 0, "model", chat("a"), frames=[Frame(0, each) for each in recorded])
    footer = RunFooter() if sealed else None
    header, path = RunHeader("replay"), tmp_path / "again.cassette"
    writer = CassetteWriter(path, header, secrets, Cassette(header, [exchange], footer))
    writer.begin(0, "model", chat("a"))
    head = HeadRecord(0, Head(0, 200, source="cassette", played_seq=0))
    writer.write([head, *(FrameRecord(0, 0, each) for each in played), EndRecord(0, Ending(0))])
    return writer


@pytest.mark.parametrize(
    ("pieces", "secrets"),
    [
        ([BODY[:9], BODY[9:]], lambda: Secrets({"SHOP_PASSWORD": BODY})),
        ([BODY[:9], BODY[9:]], lambda: Secrets(patterns=[f"{BODY[:5]}.+"])),
        ([f"xsk-{BODY}"], lambda: Secrets({"API_KEY": f"sk-{BODY}"})),
    ],
)
def test_a_replayed_reply_loses_a_secret_that_only_the_replay_knows(tmp_path, pieces, secrets):
    frames = STREAMS["openai-responses"][0](pieces)
    writer = _replay_into(tmp_path, frames, frames, secrets())
    assert BODY not in _sealed_reply(writer)


def test_a_replayed_reply_loses_a_secret_that_the_replay_learns_later(tmp_path):
    frames = STREAMS["openai-responses"][0]([BODY[:9], BODY[9:]])
    writer = _replay_into(tmp_path, frames, frames, secrets := Secrets())
    secrets.learn(BODY, "cookie")
    assert BODY not in _sealed_reply(writer)


@pytest.mark.parametrize("case", ["changed", "unsealed", "unchanged"])
def test_only_an_unchanged_reply_of_a_sealed_cassette_is_taken_as_scrubbed(tmp_path, case):
    stream, _ = STREAMS["openai-responses"]
    played = stream(["sk-", BODY])
    recorded = stream(["__scrubbed_1__"]) if case == "changed" else played
    writer = _replay_into(tmp_path, recorded, played, Secrets(), sealed=case != "unsealed")
    assert (BODY in _sealed_reply(writer)) == (case == "unchanged")


def _sealed_reply(writer):
    writer.seal(RunFooter(), writer.path)
    return _said(load(writer.path).exchanges[0].reply)
