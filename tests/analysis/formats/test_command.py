import gzip
from pathlib import Path

import pytest

from playhead_core import limits
from playhead_core.cassette import load
from tests.analysis.formats.recordings import interaction, run_import, vcr, write
from tests.analysis.traffic import refund
from tests.support.project import stored_bytes

GOOD = vcr(interaction())
LAUGHS = "a0: &a0 [x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12)
)
BAD = {
    "it is empty": b"\n",
    "not valid YAML at line 2": b"interactions:\n\t- a",
    "not valid JSON": b'{"log": {"entries": [',
    "not a VCR.py, Ruby VCR, HAR or mitmproxy recording": b"just words",
    "interaction 0: it has no response": b"interactions: [{request: {}}]",
    "interaction 0: 'OK' is no status": GOOD.replace(b"code: 200", b"code: OK"),
    "interactions are not a list": b"interactions: 3",
    "names code": b"interactions: !!python/object/apply:os.mkdir [ran]",
    "!ruby/object:Gem names code": b"http_interactions: !ruby/object:Gem {}",
    "aliases expand": LAUGHS,
    "names nothing": b"interactions: &a [*a]",
    "200 levels": b"interactions: " + b"[" * 5000,
    "several YAML documents": GOOD + b"---\n" + GOOD,
    "Git LFS pointer": b"version https://git-lfs.example/spec/v1\n",
    "line 2 is not UTF-8": b"a: b\nc: \xff",
    "gzip compression is damaged": b"\x1f\x8b\x08" + b"\xff" * 20,
    "cut short": gzip.compress(GOOD)[:-12],
    "mitmproxy cannot read it": b"900:4:type;",
}


def written():
    return sorted(path.as_posix() for path in Path("out").rglob("*") if path.is_file())


def test_a_folder_keeps_its_tree_and_other_files_are_left_alone():
    for name in ("a.yaml", "deep/b[x].v1.yml", "deep/no-extension"):
        write(f"in/{name}", GOOD)
    write("in/c.yaml.gz", gzip.compress(GOOD))
    write("in/LICENSE", "MIT")
    write("in/fixture.json", "{}")
    result = run_import("in", "in/a.yaml", "--out", "out")
    assert (result.exit_code, result.stderr) == (
        0,
        "playhead: imported 4 files into out: 4 exchanges (4 model); skipped 1 other JSON file\n",
    )
    names = ("a", "c", "deep/b[x].v1", "deep/no-extension")
    assert written() == [f"out/{name}.cassette" for name in names]


def test_a_glob_keeps_the_tree_below_its_fixed_part():
    write("in/x/recording.yaml", GOOD)
    write("in/y/recording.yaml", GOOD)
    assert run_import("in/*/*.yaml", "--out", "out").exit_code == 0
    assert written() == ["out/x/recording.cassette", "out/y/recording.cassette"]


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_named_and_the_rest_are_imported(cause):
    write("in/bad.yaml", BAD[cause])
    write("in/good.yaml", GOOD)
    result = run_import("in", "--out", "out")
    complaint, summary = result.stderr.splitlines()
    assert complaint.startswith("playhead: in/bad.yaml: ")
    assert cause in complaint
    assert (result.exit_code, written()) == (2, ["out/good.cassette"])
    assert summary.endswith("1 failed")
    assert not Path("ran").exists()


@pytest.mark.parametrize("in_body", [True, False])
def test_a_compression_bomb_is_refused(in_body, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BODY_BYTES", limits.MIB)
    bomb = gzip.compress(b" " * 2 * limits.MIB)
    write("bomb.yaml", vcr(interaction(bomb)) if in_body else bomb)
    result = run_import("bomb.yaml", "--out", "out")
    assert (result.exit_code, written()) == (2, [])
    assert "bomb.yaml: a body or message is over the limit" in result.stderr


def test_a_missing_file_is_named():
    result = run_import("gone.yaml")
    assert result.exit_code == 2
    assert result.stderr == "playhead: cannot read gone.yaml: No such file or directory\n"


def test_two_inputs_never_land_on_one_output():
    write("in/a.yaml", GOOD)
    write("in/a.yml", vcr(interaction(), interaction()))
    result = run_import("in", "--out", "out")
    assert "in/a.yml: in/a.yaml has become out/a.cassette already" in result.stderr
    assert (result.exit_code, len(load(Path("out/a.cassette")).exchanges)) == (2, 1)


def test_an_import_replaces_an_import_but_a_recording_only_by_force():
    write("a.yaml", GOOD)
    path = refund().save(Path("cassettes/a.cassette"))
    assert (run_import("a.yaml").exit_code, load(path).header.mode) == (2, "record")
    assert (run_import("a.yaml", "--force").exit_code, load(path).header.mode) == (0, "import")
    assert run_import("a.yaml").exit_code == 0


@pytest.mark.parametrize("entries", ["[]", "[{kind: message, direction: sent, data: {}}]"])
def test_an_import_with_no_exchange_says_so(entries):
    write("a.yaml", f"interactions: {entries}")
    result = run_import("a.yaml", "--out", "out")
    assert "a.yaml holds no HTTP exchange" in result.stderr
    assert (result.exit_code, load(Path("out/a.cassette")).exchanges) == (0, [])


def test_an_import_is_scrubbed_like_a_recording(monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-4f9a1c77")
    write("playhead.toml", r"secret = ['ACCT-\d+']")
    leaky = interaction(
        gzip.compress(b'{"echo": "made-up-4f9a1c77 ACCT-991 b34r3r-v4lu3-x81"}'),
        {"Set-Cookie": ["s=c00kie-v4lue-771"]},
        "https://a.example/?api_key=qu3ry-v4lue-55",
        sent_headers={"Authorization": ["Bearer b34r3r-v4lu3-x81"]},
    )
    write("a.yaml", vcr(leaky))
    assert "scrubbed" in run_import("a.yaml", "--out", "out").stderr
    stored = stored_bytes(Path("out/a.cassette")).decode()
    assert "echo" in stored
    assert [w for w in ("4f9a1c77", "ACCT-991", "b34r3r", "c00kie", "qu3ry") if w in stored] == []
