"""Damaged and hostile files get a refusal or the truth. `make fuzz` searches further."""

import json
import random
from contextlib import suppress

import msgpack
import pytest

from playhead_core import jsonvalue
from playhead_core.cassette import load, save
from playhead_core.errors import CassetteError
from playhead_core.run_info import RunFooter
from tests.core.test_cassette import grow
from tests.durability import samples
from tests.durability.parsers import PARSERS, vacant
from tests.durability.runs import scaled

KEY_OF_NO_KNOWN_KIND = "-----BEGIN PRIVATE {0}-----\n{1}\n-----END PRIVATE {0}-----\n".format(
    "KEY", "MC4CAQAwBQYDK/VwBCIEI" + "A" * 43
)
# Inputs that once got past a parser's guard.
FOUND = [
    ("vcr", b'interactions: "\\UFFFFFFFF"'),
    ("recorded-yaml", b'"\\U00110000"'),
    ("recorded-yaml", b"0x" + b"f" * 5000),
    ("typed-yaml", b"!!int 0x" + b"f" * 5000),
    ("commands", b"cat <<EOF" + b"\n" * 100_000 + b"x"),
    ("logins", b"POST https://a/\n\nAction=AssumeRole&Version=2011-06-15&RoleSessionName=%01"),
    ("greeting", json.dumps({"tls": {"certificate": "a", "key": KEY_OF_NO_KNOWN_KIND}}).encode()),
]
ODD_VALUES = [
    None,
    True,
    0,
    -1,
    1.5,
    1e308,
    2**64 - 1,
    "",
    "\0",
    "\ud83d",
    "é" * 300,
    "http://[",
    [],
    [[]],
    [None],
    {},
    {"": {}},
]
ONLY_IN_MSGPACK = [
    b"\xff",
    {b"key": 1},
    float("nan"),
    float("inf"),
    msgpack.Timestamp(0),
    msgpack.ExtType(1, b"x"),
]


@pytest.fixture(autouse=True)
def no_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)


def mutated(data, chance):
    for _ in range(chance.randint(1, 3)):
        at, other = (chance.randrange(len(data) + 1) for _ in range(2))
        new = chance.choice([chance.randbytes(1), data[other : other + chance.randint(0, 20)]])
        data = data[:at] + new + data[at + chance.choice([0, 1, 1, 8]) :]
    return data


@pytest.mark.parametrize("name", PARSERS)
def test_changed_bytes_are_read_or_refused(tmp_path, name):
    parser, chance = PARSERS[name], random.Random(name)
    seeds = parser.seeds()
    assert all(parser.survives(seed, tmp_path) for seed in seeds)
    for _ in range(scaled(100, 5000)):
        parser.survives(mutated(chance.choice(seeds), chance), tmp_path)


def with_one_value_changed(value, odd):
    yield odd
    if isinstance(value, dict):
        for key, item in value.items():
            yield from (value | {key: new} for new in with_one_value_changed(item, odd))
    elif isinstance(value, list):
        for at, item in enumerate(value):
            yield from (
                [*value[:at], new, *value[at + 1 :]] for new in with_one_value_changed(item, odd)
            )


@pytest.mark.parametrize("name", ["binary", "text", "vcr", "har"])
def test_a_value_of_the_wrong_kind_is_read_or_refused(tmp_path, name):
    """Changing bytes seldom keeps a file well formed, and so seldom gets this far."""
    parser, odd_values = PARSERS[name], ODD_VALUES
    seed = parser.seeds()[-1]
    if name == "binary":
        (unpacker := msgpack.Unpacker()).feed(seed)
        parts, pack = list(unpacker), msgpack.Packer(unicode_errors="surrogatepass").pack
        odd_values = ODD_VALUES + ONLY_IN_MSGPACK
    else:
        parts, pack = (
            [*map(json.loads, seed.splitlines())],
            lambda part: json.dumps(part).encode() + b"\n",
        )
    files = [each for odd in odd_values for each in list(with_one_value_changed(parts, odd))[1:]]
    chosen = random.Random(name).sample(files, scaled(100, len(files)))
    taken = {parser.survives(b"".join(map(pack, each)), tmp_path) for each in chosen}
    assert taken == {True, False}


@pytest.mark.parametrize(("name", "data"), FOUND, ids=range(len(FOUND)))
def test_what_fuzzing_found(tmp_path, name, data):
    PARSERS[name].survives(data, tmp_path)


def test_half_an_emoji_can_be_written_beside_bytes():
    assert jsonvalue.dump(["\ud83d", b"a"]) == b'["\\ud83d","YQ=="]'


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1 << at % 8]) + data[at + 1 :]


def opened(path, contents):
    """Those of these files that are not refused."""
    for content in contents:
        vacant(path).write_bytes(content)
        with suppress(CassetteError):
            yield load(path)


def is_marked_prefix(cut, whole):
    pairs = zip(cut.exchanges, whole.exchanges, strict=False)
    return (cut.header, cut.footer) == (whole.header, None) and all(
        (part.request, part.frames) == (full.request, full.frames[: len(part.frames)])
        and part.head in (None, full.head)
        and (part.ending is None or part == full)
        for part, full in pairs
    )


def test_a_growing_file_flipped_anywhere_gives_a_marked_prefix(tmp_path):
    whole = samples.cassette()
    data = grow(tmp_path / "run.cassette", whole).partial.read_bytes()
    found = list(opened(tmp_path / "flipped", (flipped(data, at) for at in range(len(data)))))
    assert all(is_marked_prefix(each, whole) for each in found)
    assert {len(each.exchanges) for each in found} == {0, 1, 2}


@pytest.mark.parametrize("sealed", [True, False])
def test_the_text_form_cut_anywhere_is_refused_or_a_marked_prefix(tmp_path, sealed):
    whole, path = samples.cassette(), tmp_path / "run.jsonl"
    whole.footer = whole.footer if sealed else None
    save(whole, path)
    data = path.read_bytes().rstrip()
    found = list(opened(path, (data[:length] for length in range(len(data)))))
    assert all(is_marked_prefix(each, whole) for each in found)
    assert {len(each.exchanges) for each in found} == (set() if sealed else {0, 1, 2})


def test_a_flip_in_the_text_form_is_refused_or_reads_as_the_edit_that_it_looks_like(tmp_path):
    """The text form is for editing, so it has no checksum. But no exchange may vanish unseen."""
    whole, path = samples.cassette(), tmp_path / "run.jsonl"
    save(whole, path)
    data = path.read_bytes()
    found = list(opened(path, (flipped(data, at) for at in range(len(data)))))
    assert {(len(each.exchanges), bool(each.footer)) for each in found} == {(2, True)}


def test_a_partial_file_that_is_damaged_under_its_run_is_not_sealed(tmp_path):
    path = tmp_path / "run.cassette"
    growing = grow(path, samples.cassette())
    growing.partial.write_bytes(
        flipped(growing.partial.read_bytes(), -2 + growing.partial.stat().st_size)
    )
    with pytest.raises(CassetteError, match="fails its checksum; the recording is in"):
        growing.seal(RunFooter(), path)
    assert list(tmp_path.iterdir()) == [growing.partial]
