"""Suites that Claude Code runs: the one that `agenteval init` writes, and the routing example."""

import json
import re
import shlex
import shutil

from interop.case import Case
from interop.model_apis import FAKE_KEY, Asked, calling
from interop.stage import Stage, check_same
from playhead_replayer.scripted import Turn
from tests.support.project import ROOT

_AGENT = calling(
    ("mcp__demo__list_channels", {}),
    ("mcp__demo__post_message", {"channel_id": "C1", "text": "Version 1.0 is out!"}),
)


def _answer(asked: Asked) -> Turn:
    if "The rubric:" in json.dumps(asked.body.get("system")):
        return Turn('{"reasoning": "It posted a short note.", "score": 0.9}')
    return _AGENT(asked)


def _agenteval(stage: Stage) -> str:
    here, there = stage.desks
    here.run("init", ".", program="agenteval")
    with stage.upstream(_answer):
        (here / ".env").write_text(f"ANTHROPIC_API_KEY={FAKE_KEY}\n")
        here.run("test", "--record", env={})
    (here / ".env").unlink()
    shutil.copytree(here.folder, there.folder, dirs_exist_ok=True)
    there.run("test", env={})
    found = there.sql("select kind, verdict from verdicts order by position", "@results")
    kinds = ["run", "replay", "budget", "tool_called", "mock_state", "judge"]
    assert found == [(kind, "PASS") for kind in kinds], found
    return "its starter project, with a mock and a judge"


def _routing(stage: Stage) -> str:
    desk, guide = stage.recording, (ROOT / "docs" / "routing.md").read_text()
    shown = dict(re.findall(r"```(\w+)\n(.*?)```", guide, re.DOTALL))
    shutil.copytree(ROOT / "examples" / "routing", desk.folder, dirs_exist_ok=True)
    desk.run(*shlex.split(shown["sh"])[1:], env={})
    rates = desk.run("sql", shown["sql"], "@results", "--format", "csv").stdout
    check_same(shown["csv"], rates.replace("\r", ""), ("documented", "measured"))
    return "a mock, a skill and a sub-agent, with a scripted model"


CASES = [
    Case(
        "agenteval",
        "agenteval with Claude Code",
        "agenteval-framework",
        ["agenteval", "claude-code"],
        "proxy, stdio",
        _agenteval,
    ),
    Case(
        "routing",
        "Claude Code in a suite",
        "@anthropic-ai/claude-code",
        ["claude-code"],
        "proxy, stdio",
        _routing,
    ),
]
