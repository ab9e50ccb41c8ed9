"""Projects of scenarios, and what `playhead test` makes of them."""

import json
import textwrap

from playhead_core.cassette import load

# Asks its prompt, carries out the calls that come back on its mock, and goes on with each line.
AGENT = """
from kit import *

def mcp(method, **params):
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return json.load(opened(env["PLAYHEAD_MCP_BANK_URL"], message))["result"]

env.setdefault("OPENAI_BASE_URL", "https://api.openai.com/v1")
listed = mcp("tools/list")["tools"] if "PLAYHEAD_MCP_BANK_URL" in env else []
tools = [{"type": "function", "function": {"name": each["name"]}} for each in listed]
messages = []
for words in [*sys.argv[1:2], *sys.stdin.read().splitlines()]:
    messages.append({"role": "user", "content": words})
    while (reply := chat(messages, tools=tools, model=env.get("MODEL", "m"))).get("tool_calls"):
        messages.append(reply)
        for call in reply["tool_calls"]:
            result = mcp("tools/call", name=call["function"]["name"], arguments=json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result["content"][0]["text"]})
    messages.append(reply)
    print(reply["content"])
"""
BANK = """
seed: {payments: []}
tools: [{name: pay, annotations: {readOnlyHint: false}}]
responses:
  pay:
    mutate: [append: {path: payments, value: "{{ args }}"}]
    result: paid
"""
SUITE = "agents:\n  bot: python agent.py {prompt}\n"
SAYS_HELLO = {"turns": [{"say": "Hello.", "repeat": True}]}


def write(project, files):
    """A mapping is written as JSON, which is YAML too."""
    for name, content in files.items():
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        text = textwrap.dedent(content) if isinstance(content, str) else json.dumps(content)
        (project / name).write_text(text)


def lay_out(project, scenarios, suite=SUITE):
    write(project, {"agent.py": AGENT, "suite.yaml": suite, "mocks/bank.yaml": BANK})
    write(project, {f"scenarios/{name}.yaml": each for name, each in scenarios.items()})


def results(project):
    """The newest run's cassettes, by their paths less the extension."""
    folder = max((project / ".playhead" / "results").iterdir())
    found = folder.rglob("*.cassette")
    return {str(each.relative_to(folder).with_suffix("")): load(each) for each in found}


def trials(project):
    return {name: each.footer.trial for name, each in results(project).items()}


def checks(trial):
    return {each.assertion: each for each in trial.checks}


def verdicts(trial):
    return {each.assertion: each.verdict for each in trial.checks}
