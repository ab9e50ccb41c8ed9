"""Agents' own logs, imported, against Playhead's recording of the same run."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from interop.case import Case
from interop.cases.coding_agents import CLAUDE, CODEX, case
from interop.cases.coding_agents_trial import Trial
from interop.model_apis import FAKE_KEY, Asked, calling
from interop.stage import PROGRAMS, Stage
from playhead_core.words import count
from playhead_replayer.scripted import Turn

TOOLS = "select kind, server, tool, arguments, outcome from tool_calls order by position"
# An agent's log leaves out its side calls: the one for a title, or to warm a connection up.
MODELS = """
select model, input_tokens, output_tokens, coalesce(cache_read_tokens, 0), cost_usd, text
from model_calls where reply_id is not null and text is distinct from '{side_answer}' order by seq
"""


def compare(stage: Stage, log: Path, side_answer: str = "") -> str:
    desk, imported = stage.recording, stage.folder / "imported"
    said = desk.run("import", log, "--out", imported).stderr
    assert "unknown type" not in said, said
    counts = []
    for query in (MODELS.format(side_answer=side_answer), TOOLS):
        recorded, logged = desk.sql(query, stage.cassette), desk.sql(query, imported)
        assert recorded, f"the recording has nothing for {query}"
        assert logged == recorded, f"the log has\n{logged}\nand the recording\n{recorded}"
        counts.append(len(recorded))
    models, tools = count(counts[0], "model call"), count(counts[1], "tool call")
    return f"the same tokens and costs in {models}, and the same {tools}"


def coding_agent(trial: Trial, logs: str, stage: Stage) -> str:
    trial.record(stage)
    return compare(stage, stage.recording.home / logs, trial.side_answer)


def pydantic_ai(stage: Stage) -> str:
    clerk = calling(("lookup_order", {"order_id": "A-1001"}), ("ask_counter", {"question": "Any?"}))

    def script(asked: Asked) -> Turn:
        return clerk(asked) if asked.tools else Turn("Twelve teapots.")

    stage.copy_in(PROGRAMS / "traced_agent.py")
    with stage.upstream(script):
        keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), FAKE_KEY)
        stage.recording.record(["python", "traced_agent.py"], env=keys)
    return compare(stage, stage.recording / "spans.jsonl")


def _of(name: str, pins: str, trial: Trial, logs: str) -> Case:
    made = case(name, pins, trial, "import", "'s own log")
    return replace(made, run=partial(coding_agent, trial, logs))


CASES = [
    _of("claude-log", "claude-code", CLAUDE, ".claude/projects"),
    _of("codex-log", "codex", CODEX, ".codex/sessions"),
    Case(
        "pydantic-ai-spans",
        "Pydantic AI's own spans",
        "pydantic-ai-slim",
        ["pydantic-ai-traced"],
        "import",
        pydantic_ai,
    ),
]
