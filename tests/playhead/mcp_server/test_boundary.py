"""Each case has a folder `outside` beside the workspace, which the test itself made."""

import pytest

from tests.playhead.scenarios.projects import write

OUT = "outside the workspace"
SCENARIO = {"agent": "echo hello", "prompt": "Hi."}


@pytest.fixture
def outside(work):
    folder = work.parent / "outside"
    write(folder, {"secret.txt": "s3cret", "a.yaml": SCENARIO, "a.robot": "", "output.xml": ""})
    before = {each: each.read_bytes() for each in folder.iterdir()}
    yield folder
    assert {each: each.read_bytes() for each in folder.iterdir()} == before


@pytest.mark.parametrize(
    "way", ["../outside", "{outside}", "link", "link/../outside", "*/../../outside"]
)
def test_no_argument_leaves(call, work, outside, way):
    (work / "link").symlink_to(outside)
    folder = way.format(outside=outside)
    cassette = f"{folder}/refund.cassette"
    for tool, arguments in [
        ("list_cassettes", {"paths": [folder]}),
        ("show_timeline", {"cassette": cassette}),
        ("show_timeline", {"cassette": f"{folder}/refun"}),
        ("show_exchange", {"cassette": cassette, "seq": 0}),
        ("sql", {"query": "from runs", "paths": [f"{folder}/*"]}),
        ("metrics", {"paths": [folder]}),
        ("diff", {"baseline": "refund", "candidate": cassette}),
        ("list_scenarios", {"paths": [f"{folder}/a.yaml"]}),
        ("draft_scenario", {"name": "a", "cassette": cassette}),
        ("draft_scenario", {"name": "a", "cassette": "refund", "project": folder}),
        ("dry_run", {"paths": [f"{folder}/a.yaml"]}),
        ("run_scenarios", {"paths": [f"{folder}/a.yaml"]}),
        ("read_results", {"folder": folder}),
        ("list_robot", {"paths": [folder]}),
        ("draft_robot_test", {"file": f"{folder}/b.robot", "name": "B", "intent": "B."}),
        ("run_robot", {"paths": [folder]}),
        ("read_robot_results", {"output": folder}),
    ]:
        assert OUT in call.refusal(tool, **arguments), tool


@pytest.mark.parametrize(
    ("link", "target", "tool", "arguments"),
    [
        ("cassettes/x.cassette", "refund.cassette", "metrics", {}),
        ("cassettes/x.cassette", "refund.cassette", "show_timeline", {"cassette": "x"}),
        ("cassettes/x.cassette", "refund.cassette", "diff", {"baseline": ".", "candidate": "."}),
        ("cassettes/more", "", "list_cassettes", {"paths": ["cassettes/*/*.cassette"]}),
        (".playhead/results/20260101T000000000000", "", "read_results", {}),
        (".playhead/runs/1.cassette", "refund.cassette", "show_timeline", {"cassette": "@last"}),
        (".playhead", "", "run_scenarios", {}),
        (".playhead", "", "run_robot", {}),
        (".playhead/.gitignore", "new", "run_robot", {}),
        (".playhead/results", "", "run_scenarios", {}),
        ("playhead.toml", "secret.txt", "metrics", {}),
        ("playhead.toml", "secret.txt", "dry_run", {}),
        (".mcp.json", "secret.txt", "dry_run", {}),
        (".env", "secret.txt", "run_scenarios", {}),
        ("scenarios/more", "", "list_scenarios", {}),
        ("scenarios/b.yaml", "a.yaml", "run_scenarios", {}),
        ("scenarios/assets/deep/x", "secret.txt", "run_scenarios", {}),
        ("cassettes/a", "", "run_scenarios", {}),
        ("cassettes/new", "", "draft_scenario", {"name": "new", "cassette": "refund"}),
        ("tests/more", "", "run_robot", {"paths": ["tests"]}),
        ("tests/b.robot", "a.robot", "list_robot", {}),
        ("run/output.xml", "output.xml", "read_robot_results", {"output": "run"}),
    ],
)
def test_no_link_leaves(call, work, outside, link, target, tool, arguments):
    write(work, {"scenarios/a.yaml": SCENARIO, "tests/a.robot": "*** Test Cases ***\nA\n  Log  a"})
    (work / link).parent.mkdir(parents=True, exist_ok=True)
    (work / link).symlink_to(outside / target)
    assert OUT in call.refusal(tool, **arguments)
    assert not (work / "scenarios" / "new.yaml").exists()


@pytest.mark.parametrize(
    "keys",
    [
        {"prompt_file": "../../outside/secret.txt"},
        {"script_file": "../../outside/secret.txt"},
        {"judge": {"rubric_file": "../../outside/secret.txt", "model": "m"}},
        {"assets": "../../outside"},
        {"mcp": ["../../outside/a"]},
        {"mcp": ["bank"]},
        {"assertions": [{"kind": "hook", "expect": "none", "settings": "../outside/secret.txt"}]},
    ],
)
def test_no_scenario_names_a_file_outside(call, work, outside, keys):
    mock = {"schema": "../../outside/secret.txt"}
    write(work, {"scenarios/a.yaml": {"agent": "echo hello"} | keys, "mocks/bank.yaml": mock})
    said = call.refusal("run_scenarios")
    assert OUT in said
    assert "s3cret" not in said


@pytest.mark.parametrize("mock", ["mocks/bank", "mocks/bank/mock.yaml"])
def test_no_mock_of_the_settings_names_a_file_outside(call, work, outside, mock):
    files = {"scenarios/a.yaml": SCENARIO, "playhead.toml": f"mock = '{mock}'"}
    write(work, files | {"mocks/bank/mock.yaml": {"schema": "../../../outside/secret.txt"}})
    assert OUT in call.refusal("run_scenarios")


def test_results_cannot_be_climbed_out_of(call, work, outside):
    (work / ".playhead/results/20260101T000000000000").mkdir(parents=True)
    assert OUT in call.refusal("metrics", paths=["@results/../../../../outside"])


def test_what_stays_inside_is_allowed(call, work):
    (work / "alias").symlink_to("cassettes")
    for path in ("alias", str(work / "cassettes"), "../work/cassettes", "*/ref*"):
        assert call("list_cassettes", paths=[path])["total"] == 1
    assert "NUL" in call.refusal("list_cassettes", paths=["a\0"])


def test_settings_above_the_workspace_apply(call, work):
    (settings := work.parent / "playhead.toml").write_text("fail-on = ['nothing-like-it']")
    try:
        assert "nothing-like-it" in call.refusal("diff", baseline="refund", candidate="refund")
    finally:
        settings.unlink()


def test_sql_only_reads_its_tables(call, outside):
    for query in [
        "from read_text('{0}/secret.txt')",
        "from glob('{0}/*')",
        "from query('from read_blob(''{0}/secret.txt'')')",
        "copy (select 1) to '{0}/new.csv'",
        "attach '{0}/new.db'",
        "export database '{0}'",
        "import database '{0}'",
        "load '{0}/secret.txt'",
        "set enable_external_access = true",
        "select 1; delete from stored.runs",
        "from query('delete from stored.runs')",
        "with gone as (delete from stored.runs returning *) from gone",
        "explain analyze delete from stored.runs",
        "from enable_logging(storage = 'file', storage_path = '{0}')",
        "from enable_profiling(save_location = '{0}/new.json')",
        "",
    ]:
        assert "s3cret" not in call.refusal("sql", query=query.format(outside)), query
    assert call("sql", query="select name from runs")["items"] == [{"name": "refund"}]


def test_an_empty_path_is_refused(call):
    assert "cannot be empty" in call.refusal("show_timeline", cassette="")
    assert "cannot be empty" in call.refusal("list_scenarios", paths=[""])
