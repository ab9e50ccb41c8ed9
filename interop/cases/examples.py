"""The cassettes that are committed under `examples/` still replay."""

import shutil
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from interop.case import Case
from interop.cases import frameworks
from interop.cases.frameworks import EXAMPLES, IN_STOCK, SHIPPED
from interop.stage import Stage


class Example(NamedTuple):
    # The case in `frameworks` that records it.
    recorded_by: str
    command: list[str]
    says: str

    @property
    def cassette(self) -> str:
        return f"cassettes/{self.command[-1].partition('.')[0]}.cassette"

    @property
    def recording_case(self) -> Case:
        """The first of its name, which goes by the proxy and so keeps the providers' real URLs."""
        return next(case for case in frameworks.CASES if case.name == self.recorded_by)


ALL = [
    Example("openai-agents", ["python", "openai_agents_agent.py"], IN_STOCK),
    Example("langgraph", ["python", "langgraph_agent.py"], SHIPPED),
    Example("node-sdks", ["node", "node_agent.mjs"], IN_STOCK),
]


def replay_committed(stage: Stage, example: Example) -> str:
    """The MCP server's file is left out, since a replay does not start it."""
    stage.copy_in(EXAMPLES / example.command[-1])
    if example.command[0] == "node":
        stage.link_node_modules()
    stage.cassette.parent.mkdir()
    shutil.copy(EXAMPLES / example.cassette, stage.cassette)
    output = stage.replay(example.command).stdout
    assert output.count(example.says) == 2, f"a plain and a streamed answer expected:\n{output}"
    return "the committed cassette replays"


CASES = [
    replace(
        example.recording_case,
        name="examples",
        client=f"`examples/{example.command[-1]}`",
        run=partial(replay_committed, example=example),
    )
    for example in ALL
]
