"""Agents that work together, whose conversations must be told apart from the traffic alone."""

import json
import re
from functools import partial

from interop.case import Case
from interop.cases.coding_agents import OPENCODE
from interop.cases.coding_agents_trial import ANSWER, ERRAND
from interop.model_apis import FAKE_KEY, Asked
from interop.stage import PROGRAMS, Stage
from playhead_core.exchange import Request
from playhead_core.protocols.dialects import recognise
from playhead_core.protocols.dialects.decoding import PromptReader
from playhead_core.protocols.dialects.neutral import Message
from playhead_core.words import count
from playhead_replayer.scripted import Turn
from tests.support.project import finish, wait_until

KEYS = dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY"], FAKE_KEY)
VERDICT = {"is_homework": False, "reasoning": "It is about an order."}
SUMMARY = "<summary>The customer asked where their orders were, and each had shipped.</summary>"
# Each conversation's role, with its parent's.
MAIN = "main"
GUARDED = [MAIN, *["guardrail of main"] * 4]


def script(asked: Asked) -> Turn:
    """Answer as the agent that is asked would."""
    request = Request("POST", asked.path, [], asked.body)
    messages = PromptReader(recognise(request), {}).read(request).messages
    system = messages[0].text if messages[0].role == "system" else ""
    last = next(each for each in reversed(messages) if each.role != "system")
    order = re.findall(r"A-\d+", " ".join(each.text for each in messages[bool(system) :]))[-1:]
    return _aside(system, last, asked) or _work(system, last, order, asked)


def _aside(system: str, last: Message, asked: Asked) -> Turn | None:
    if "final_result" in asked.tools:
        return Turn(calls=[("final_result", VERDICT)])
    if system.startswith("Check if"):
        return Turn(json.dumps(VERDICT))
    if system.startswith("Summarize") or re.search(r"[Cc]reate a (detailed )?summary", last.text):
        return Turn(SUMMARY)
    if last.text.startswith("Write a short title"):
        return Turn("Finding an order")
    return None


def _work(system: str, last: Message, order: list[str], asked: Asked) -> Turn:
    if "transfer_to_orders" in asked.tools:
        return Turn(calls=[("transfer_to_orders", {})])
    if last.tool_results and "assistant" not in (result := last.tool_results[0].text):
        return Turn(f"Report {len(system)}: I looked into it, and {result[:90]}")
    if last.text == "Thank you!":
        return Turn("You are welcome.")
    errand = f"Track down order {order[0]} for a customer"
    if "ask_orders" in asked.tools:
        return Turn("Let me ask.", [("ask_orders", {"input": errand})])
    if "lookup_order" in asked.tools:
        return Turn(calls=[("lookup_order", {"order_id": order[0]})])
    if errand in json.dumps(asked.body["messages"][0]):
        return Turn(f"The courier has order {order[0]}, and will bring it tomorrow.")
    task = {"description": "Track the order", "prompt": errand, "run_in_background": False}
    return Turn(calls=[("Agent", task | {"subagent_type": "general-purpose"})])


def check_conversations(stage: Stage, expected: list[str], answer: str) -> None:
    found = stage.recording.sql(
        "select own.role || coalesce(' of ' || above.role, '') from conversations own"
        " left join conversations above on own.parent = above.conversation",
        stage.cassette,
    )
    shown = stage.recording.run("show", "run").stdout
    assert sorted(role for (role,) in found) == sorted(expected), f"{found}\n{shown}"
    rules = {"assertions": [{"kind": "output_matches", "pattern": f"^{re.escape(answer)}$"}]}
    (stage.recording / "rules.yaml").write_text(json.dumps(rules))
    stage.recording.run("check", "rules.yaml", stage.cassette)


def arrangements(program: str, expected: dict[str, list[str]], stage: Stage) -> str:
    stage.copy_in(PROGRAMS / "teams" / program)
    for name, roles in expected.items():
        with stage.upstream(script):
            printed = stage.recording.record(["python", program, name], env=KEYS).stdout
        (stage.folder / f"{name}.cassette").write_bytes(stage.cassette.read_bytes())
        check_conversations(stage, roles, printed.strip())
    return f"roles and final answer of {count(len(expected), 'arrangement')}"


def users(stage: Stage) -> str:
    """Three users chat at once through `serve`, and each one's part replays alone."""
    stage.copy_in(PROGRAMS / "teams" / "on_openai_agents.py")
    command, numbers = ["python", "on_openai_agents.py", "users"], ["2001", "2002", "2003"]
    with stage.upstream(script):
        desk, variables = stage.recording, stage.folder / "serve.env"
        server = desk.start("serve", "run", "--record", "--env-file", variables)
        try:
            wait_until(lambda: variables.exists() and variables.stat().st_size)
            env = dict(line.split("=", 1) for line in variables.read_text().splitlines())
            desk.run(*command[1:], *numbers, program="python", env=env | KEYS)
        finally:
            server.terminate()
        finish(server)
    parts = stage.replaying / "cassettes"
    stage.recording.run("import", stage.cassette, "--split", "--out", parts)
    found = stage.recording.sql(
        "select name, question from conversations join runs using (run_id) where parent is null",
        parts,
    )
    assert len(found) == len(numbers), found
    for name, question in found:
        stage.replaying.replay([*command, *re.findall(r"\d+", question)], name=name)
        stage.replaying.check_played()
    return f"{len(found)} users' parts replay alone"


def claude(stage: Stage) -> str:
    """One session has a sub-agent in each of two turns, and is compacted between them."""
    turns = ["Where is order A-1001?", "/compact", "And where is order A-1002?"]
    (stage.recording / "chat.sh").write_text(
        "".join(
            f"claude --print {'--continue' * bool(at)} --allowedTools=Agent -- '{turn}' > answer\n"
            for at, turn in enumerate(turns)
        )
    )
    with stage.upstream(script):
        stage.recording.record(["sh", "chat.sh"], "--agent", "claude", env=KEYS)
    answer = (stage.recording / "answer").read_text().strip()
    check_conversations(stage, [MAIN, "summary of main", *["subagent of main"] * 2], answer)
    return "roles and final answer, across a compaction"


def opencode(stage: Stage) -> str:
    OPENCODE.record(stage)
    check_conversations(stage, [MAIN, "title of main", "subagent of main"], ANSWER)
    return "roles and final answer"


def codex(stage: Stage) -> str:
    """A sub-agent runs in the background, and its task is not in the clear."""

    def answer(asked: Asked) -> Turn:
        task = {"task_name": "crates", "message": ERRAND, "fork_turns": "none"}
        if "x-codex-parent-thread-id" in json.dumps(asked.body):
            return Turn("Twelve crates.")
        calls = [("collaboration.spawn_agent", task), ("collaboration.wait_agent", {})]
        return Turn(calls=[calls[done]]) if (done := len(asked.results)) < 2 else Turn(ANSWER)

    command = ["codex", "exec", "--skip-git-repo-check", "Have the crates counted."]
    with stage.upstream(answer):
        stage.recording.record(command, env={"CODEX_API_KEY": FAKE_KEY})
    check_conversations(stage, [MAIN, "subagent of main"], ANSWER)
    return "roles and final answer"


OPENAI_AGENTS = {
    "guardrails": GUARDED,
    "previous-response": GUARDED[:3],
    "as-tool": GUARDED + ["subagent of main"] * 2,
    "handoff": [MAIN],
    "filtered-handoff": [MAIN],
    "nested-handoff": [MAIN],
}
PYDANTIC_AI = {
    "delegation": [MAIN, "guardrail of main", *["subagent of main"] * 3],
    "summary": [MAIN, "summary of main"],
}
LANGGRAPH = {"summary": [MAIN, "title of main", *["summary of main"] * 2]}


def _case(pins: str, client: str, package: str, expected: dict[str, list[str]]) -> Case:
    run = partial(arrangements, f"on_{pins.replace('-', '_')}.py", expected)
    return Case(f"{pins}-team", f"{client}, conversations", package, [pins], "proxy", run)


CASES = [
    _case("openai-agents", "OpenAI Agents SDK", "openai-agents", OPENAI_AGENTS),
    _case("pydantic-ai", "Pydantic AI", "pydantic-ai-slim", PYDANTIC_AI),
    _case("langgraph", "LangGraph", "langgraph", LANGGRAPH),
    Case("split", "OpenAI Agents SDK, split", "openai-agents", ["openai-agents"], "proxy", users),
    Case(
        "claude-team",
        "Claude Code, conversations",
        "@anthropic-ai/claude-code",
        ["claude-code"],
        "proxy",
        claude,
    ),
    Case("codex-team", "Codex, conversations", "@openai/codex", ["codex"], "proxy", codex),
    Case(
        "opencode-team",
        "OpenCode, conversations",
        "opencode-ai",
        ["opencode", "codex"],
        "proxy",
        opencode,
    ),
]
