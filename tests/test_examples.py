"""The examples' cassettes, without their frameworks. `make interop` replays them."""

import re

import pytest

from playhead_core.cassette import load
from tests.support.project import ROOT, Project, stored_bytes

EXAMPLES = ROOT / "examples"
AGENTS = sorted(EXAMPLES.glob("*_agent.*"))


def test_each_holds_its_tool_calls_plain_and_streamed(tmp_path):
    calls = Project(tmp_path / "project").sql(
        "select name, kind, tool, outcome, count(*), count(*) filter (streamed) "
        "from tool_calls t join runs using (run_id) "
        "join model_calls m on m.run_id = t.run_id and m.seq = t.model_seq "
        "group by all order by all",
        EXAMPLES / "cassettes",
    )
    assert calls == [
        ("langgraph_agent", "function", "lookup_order", "ok", 2, 1),
        ("node_agent", "mcp", "stock_level", "ok", 2, 1),
        ("openai_agents_agent", "function", "lookup_order", "ok", 2, 1),
        ("openai_agents_agent", "mcp", "stock_level", "ok", 2, 1),
    ]


@pytest.mark.parametrize("agent", AGENTS, ids=lambda agent: agent.name)
def test_each_was_recorded_in_a_neutral_folder(agent):
    path = EXAMPLES / "cassettes" / f"{agent.stem}.cassette"
    header = load(path).header
    assert header.command[-1] == agent.name
    assert re.fullmatch(r"/tmp/example-\w+/ada/shop", header.surroundings.working[0])
    assert not re.search(rb"\.interop|\.venv|site-packages|fake-key", stored_bytes(path))
