import pytest

from playhead_core.cassette import Cassette, binary, save
from playhead_core.run_info import RunFooter, RunHeader

AGENT = ["--", "touch", "ran"]


@pytest.fixture
def good(project):
    save(Cassette(RunHeader("record"), [], RunFooter()), project / "good.cassette")
    return (project / "good.cassette").read_bytes()


def refusal(project, *arguments, **options):
    result = project.run(*arguments, code=2, **options)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1, result.stderr
    assert not (project / "ran").exists()
    assert not list(project.folder.rglob("*.partial"))
    return result.stderr


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (None, "no cassette at bad.cassette"),
        (lambda good: b"", "bad.cassette is empty"),
        (lambda good: b"interactions: []", "bad.cassette is not a Playhead cassette"),
        (lambda good: good[:-1] + b"?", "bad.cassette is damaged"),
        (lambda good: binary.MAGIC + b"\0\x63" + good[13:], "upgrade Playhead"),
    ],
    ids=["missing", "empty", "foreign", "damaged", "too new"],
)
def test_a_bad_cassette_is_one_line_in_every_command(project, good, spoil, cause):
    if spoil:
        (project / "bad.cassette").write_bytes(spoil(good))
    for arguments in [
        ["replay", "bad.cassette", *AGENT],
        ["show", "bad.cassette"],
        ["sql", "select 1", "bad.cassette"],
        ["metrics", "bad.cassette"],
        ["diff", "good.cassette", "bad.cassette"],
    ]:
        assert cause in refusal(project, *arguments)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["record", "run", "--", "no-such-agent"], "cannot run no-such-agent: command not found"),
        (["replay", "good.cassette", "--", "no-such-agent"], "command not found"),
        (["record", "run", "--", "python agent.py"], "give its words unquoted"),
        (["record", "run", "--", "./good.cassette"], "it is not executable"),
        (["record", "run", "--", "./orphan"], "interpreter on its first line is missing"),
        (["record", "good.cassette/run", *AGENT], "cannot write good.cassette/run.cassette"),
        (["record", "folder.cassette", *AGENT], "folder.cassette is a folder"),
        (["record", "run", "--tag", "model", *AGENT], "--tag takes KEY=VALUE"),
        (["record", "run", "--drop", "a b", *AGENT], "not a HOST[:PORT][/PATH]"),
        (["record", "run", "--ignore", "$.[", *AGENT], "not a JSONPath"),
        (["record", "run", "--volatile", "(", *AGENT], "not a regular expression"),
        (["record", "run", "--secret", "(", *AGENT], "not a regular expression"),
        (["replay", "good.cassette", "--out", "./good", *AGENT], "would overwrite"),
        (["replay", "./godo", *AGENT], "did you mean good?"),
        (["show", "@last"], "no replay has been kept"),
        (["sql", "selec 1", "good.cassette"], "selec"),
    ],
)
def test_a_bad_command_is_one_line(project, good, arguments, cause):
    (project / "orphan").write_text("#!/no/such/shell\n")
    (project / "orphan").chmod(0o755)
    (project / "folder.cassette").mkdir()
    assert cause in refusal(project, *arguments)


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        ({"OPENAI_BASE_URL": "localhost:8000"}, "OPENAI_BASE_URL is not an http"),
        ({"SSL_CERT_FILE": "gone.pem"}, "cannot read gone.pem, from SSL_CERT_FILE"),
    ],
)
def test_a_bad_variable_is_one_line(project, env, cause):
    assert cause in refusal(project, "record", "run", *AGENT, env=env)
