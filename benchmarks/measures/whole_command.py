"""Whole-command time to replay a 10-turn agent on the OpenAI SDK, through each HTTP listener.

The other side is the same agent, started directly, against a mock that is running already and
answers from memory over plain HTTP. The sides take turns, and the ratio is the median of the
rounds' own, since a machine's speed drifts by more than the difference.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from benchmarks.figures import Figure, compared
from tests.support.project import Project
from tests.support.upstream import OuterProxy, Upstream, private_ca

ROUNDS = 15
TURNS = 10
AGENT = f"""
import openai

client = openai.OpenAI()
messages = [{{"role": "system", "content": "Answer the customer's questions. " * 60}}]
for turn in range({TURNS}):
    messages.append({{"role": "user", "content": f"Where is order {{turn}}?"}})
    reply = client.chat.completions.create(model="scripted", messages=messages)
    messages.append({{"role": "assistant", "content": reply.choices[0].message.content}})
    print(messages[-1]["content"])
"""
LISTENERS = {"base-url": "base-URL", "proxy": "HTTPS"}
COMMAND = ["python", "agent.py"]


def figures() -> Iterator[Figure]:
    with (
        tempfile.TemporaryDirectory() as folder,
        Project(Path(folder, "work")) as project,
        Upstream() as mock,
    ):
        printed = prepare(project)

        def seconds(*command: str, said: str = "", env: dict[str, str] | None = None) -> float:
            started = time.perf_counter()
            done = project.run(*command[1:], program=command[0], env=env)
            elapsed = time.perf_counter() - started
            assert done.stdout == printed, done.stdout
            assert said in done.stderr, done.stderr
            return elapsed

        replays = [["playhead", "replay", via, "--", *COMMAND] for via in LISTENERS]
        all_hit = f"{TURNS} hits, 0 misses"
        rounds = [
            [seconds(*COMMAND, env=mock.env), *(seconds(*each, said=all_hit) for each in replays)]
            for _ in range(ROUNDS)
        ]
    alone, *replayed = zip(*rounds, strict=True)
    for listener, times in zip(LISTENERS.values(), replayed, strict=True):
        measure = f"Whole command to replay a {TURNS}-turn SDK agent, {listener}, against a mock"
        yield compared(measure, times, alone, "s", 1.25)


def prepare(project: Project) -> str:
    """Write the agent, record it through each listener, and return what it prints."""
    # The tests' own start-up code would make the agent quicker than a user's.
    del project.environ["PYTHONPATH"]
    project.environ["OPENAI_API_KEY"] = "playhead-dummy-key"
    (project / "agent.py").write_text(AGENT)
    context, ca_file = private_ca(project.folder.parent / "ca", "api.openai.com")
    with Upstream(context) as upstream, OuterProxy(upstream.port) as proxy:
        env = proxy.env | {"SSL_CERT_FILE": ca_file}
        runs = [project.record(COMMAND, "--via", via, name=via, env=env) for via in LISTENERS]
    assert len(runs[0].stdout.splitlines()) == TURNS
    return runs[0].stdout
