import pytest

from playhead.project import settings
from playhead_core.errors import PlayheadError


@pytest.fixture(autouse=True)
def in_project(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(tmp_path)


def test_flags_beat_playhead_toml_which_beats_pyproject_and_lists_add_up(tmp_path, monkeypatch):
    (tmp_path / "pyproject.toml").write_text(
        '[tool.playhead]\nvia = "proxy"\npace = 1\nexact = true\npass = ["a"]\ntag.team = "x"'
    )
    (tmp_path / "playhead.toml").write_text('via = "base-url"\npace = 2\npass = "b"\ntag.n = 1')
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    loaded = settings.load({"pace": 3, "via": None, "pass_": ("c",), "out": "not a setting"})
    assert loaded == settings.Settings(
        via="base-url", pace=3, exact=True, pass_=["a", "b", "c"], tag={"team": "x", "n": "1"}
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("lead", ["", "[tool.playhead]\r\n"])
def test_a_file_as_people_save_it(tmp_path, encoding, lead):
    text = f"{lead}# réglages\r\nallow_unplayed = true\r\nmatch-header = ['X-Tenant']\r\n"
    (tmp_path / "playhead.toml").write_bytes(text.encode(encoding))
    assert settings.load() == settings.Settings(allow_unplayed=True, match_header=["X-Tenant"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            b"\nignroe = []",
            "playhead.toml, line 2: there is no setting 'ignroe'; did you mean ignore?",
        ),
        (b'via = "door"', "line 1: via: Input should be 'auto', 'base-url' or 'proxy'"),
        (b"drop = [1]", "line 1: drop: Input should be a valid string"),
        (b'volatile = ["\\d+"]', "'single quotes'"),
        (b"exact = yes", "is not valid TOML: Invalid value (at line 1"),
        (b"\n# r\xe9glages", "line 2: save the file as UTF-8"),
        (b"#" * (5 << 20), "over the limit of 4 MiB"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_refused_with_line_and_cause(tmp_path, text, message):
    (tmp_path / "playhead.toml").write_bytes(text)
    with pytest.raises(PlayheadError) as raised:
        settings.load()
    assert message in str(raised.value)


def test_a_pyproject_that_is_not_about_playhead_is_not_read(tmp_path):
    (tmp_path / "pyproject.toml").write_text("[broken")
    assert settings.load() == settings.Settings()
