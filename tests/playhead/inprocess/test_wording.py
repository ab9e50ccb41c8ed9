"""The engine's remedies name flags. These tests fail when one is added or worded anew."""

import ast
import re

import pytest

from playhead.inprocess.wording import for_python, rewordings
from tests.support.project import ROOT

SOURCES = (
    *(f"playhead/engine/{name}.py" for name in ("record", "replay", "replay_source")),
    "replayer/playhead_replayer/misses/reports.py",
    "recorder/playhead_recorder/listeners/proxy.py",
)
# What stands in a sentence's gaps, by their source. Any other holds a host.
FILLINGS = {
    "self._invocation": "run -- COMMAND...",
    "exit_code": "1",
    "remedy": "--live model or a script",
}
# No block can meet these, or they are only part of a sentence.
EXCUSED = ("--out would", "--isolate blocks", "To let such a call go live", "--live ")


def sentences(node):
    match node:
        case ast.Expr(ast.Constant()):
            return
        case ast.Constant(str(text)):
            yield text
        case ast.JoinedStr(parts):
            yield "".join(
                each.value
                if isinstance(each, ast.Constant)
                else FILLINGS.get(ast.unparse(each.value), "host")
                for each in parts
            )
        case _:
            for child in ast.iter_child_nodes(node):
                yield from sentences(child)


@pytest.fixture(scope="module")
def said():
    return [each for name in SOURCES for each in sentences(ast.parse((ROOT / name).read_text()))]


def test_no_remedy_is_left_as_a_flag_or_a_command(said):
    reworded = [for_python([f"\n{each}"]) for each in said if not each.startswith(EXCUSED)]
    flag = r"--(?!playhead-mode)[a-z]|playhead (record|replay|doctor)"
    assert [each for each in reworded if re.search(flag, each)] == []


def test_each_rewording_still_has_its_sentence(said):
    whole = "\n".join(said)
    assert [pattern for pattern, _ in rewordings() if not re.search(pattern, whole)] == []
