"""Uses `playhead-client` where nothing else of Playhead's is installed."""

import datetime
import importlib
import importlib.util
import pkgutil
import subprocess
import sys

import openai
import pytest

import playhead


def handle(request):
    client, messages = openai.OpenAI(max_retries=0), [{"role": "user", "content": request}]
    while True:
        said = client.chat.completions.create(model="m", messages=messages).choices[0].message
        if not said.tool_calls:
            return said.content
        messages += [said, {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "ok"}]


@pytest.mark.playhead("refund")
def test_a_marked_test(cassette):
    assert handle("Refund me") == cassette.answer == "Refunded."
    assert [(call.tool, call.arguments) for call in cassette.tool_calls] == [
        ("refund", {"amount": 5})
    ]
    assert cassette.metrics(expect=["refund"])["tool_hit_rate"] == 1
    cassette.check({"kind": "tool_called", "tool": "refund"})
    [verdict] = cassette.verdicts({"kind": "tool_called", "tool": "other"})
    assert verdict.verdict == f"{verdict.verdict}" == "FAIL"
    [run] = cassette.sql("select started_at from runs")
    assert isinstance(run["started_at"], datetime.datetime)


def test_a_miss():
    with (
        pytest.raises(playhead.MismatchError, match=r"messages\[0\].content"),
        playhead.use_cassette("refund", mode="none"),
    ):
        handle("Refund me twice")


def test_it_is_alone_and_whole():
    assert not any(map(importlib.util.find_spec, ("playhead_core", "playhead.control", "duckdb")))
    for found in pkgutil.walk_packages(playhead.__path__, "playhead."):
        # An adapter of tools may import its framework.
        if ".adapters." not in found.name:
            importlib.import_module(found.name)
    with pytest.raises(playhead.PlayheadError, match="Install playhead in its place"):
        playhead.connect()
    command = subprocess.run([sys.executable, "-m", "playhead"], capture_output=True, text=True)
    assert (command.returncode, "only playhead-client" in command.stderr) == (2, True)
