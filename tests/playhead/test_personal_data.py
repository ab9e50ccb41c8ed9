"""A run with a customer's data becomes a test that holds none, and still replays."""

import json
import re
import subprocess
import sys

from playhead_replayer.scripted import Turn
from tests.support.upstream import last_text

AGENT = """
import json, sys, openai

client = openai.OpenAI(api_key="x")
messages = [
    {"role": "system", "content": "You handle refunds. Refer disputes to support@shop.com."},
    {"role": "user", "content": sys.argv[1]},
]
while True:
    with client.chat.completions.stream(model="m", messages=messages) as stream:
        reply = stream.get_final_completion().choices[0].message
    if not reply.tool_calls:
        break
    call = reply.tool_calls[0]
    function = {"name": call.function.name, "arguments": call.function.arguments}
    calls = [{"id": call.id, "type": "function", "function": function}]
    result = json.dumps({"refunded": json.loads(call.function.arguments)})
    messages.append({"role": "assistant", "tool_calls": calls})
    messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
print(reply.content)
"""
PROMPT = "I am {name} ({email}, {phone}). Refund {card}, please."
CUSTOMER = {
    "name": "Zoë Lovelace",
    "email": "zoe.l@fastmail.com",
    "phone": "(415) 867-5309",
    "card": "4539 1488 0343 6467",
}


def model(request):
    if "refunded" in last_text(request):
        return Turn("Done, Zoë. The card ending in 6467 is refunded; see zoe.l@fastmail.com.")
    return Turn(calls=[("refund", {"card": 4539148803436467, "notify": "+14158675309"})])


def test_a_production_run_becomes_a_test(project, upstream):
    upstream.script, agent = model, project.agent(AGENT)
    project.record([*agent, PROMPT.format(**CUSTOMER)], env=upstream.env)
    project.run("lint")
    found = project.run("lint", "--personal", code=1)
    assert "card number in the request of exchange 0 [personal-data]" in found.stdout
    assert "names and addresses in free text are not found" in found.stderr

    named = ("--value", "Zoë Lovelace", "--value", "Zoë")
    rows = json.loads(project.run("scrub", "--personal", *named, "--format", "json").stdout)
    new = {row["was"]: row["stand_in"] for row in rows}
    project.run("lint", "--personal", *named)
    project.run("export", "run", "--to", "text", "--out", "run.cassette-text")
    text = (project / "run.cassette-text").read_text()
    assert not re.search(r"Zo(ë|\\+u00eb)|Lovelace|fastmail|867-?5309|0343 ?6467|in 6467", text)

    prompt = PROMPT.format(
        name=new["Zoë Lovelace"], email=new["zo…@fastmail.com"], phone=new["…309"], card=new["…467"]
    )
    assert project.replay([*agent, prompt]).stdout == (
        f"Done, {new['Zoë']}. The card ending in 0011 is refunded; see person1@example.com.\n"
    )
    project.replay([*agent, PROMPT.format(**CUSTOMER)], code=1)
    assert len(upstream.requests) == 2


def test_the_libraries_are_loaded_only_when_asked_for():
    code = (
        "import sys, playhead.cli.lint, playhead.agent_config.lint.linting;"
        "assert not {'phonenumbers', 'stdnum'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
