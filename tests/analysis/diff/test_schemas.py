from pathlib import Path

import pytest

from playhead_analysis.diff.comparison import compare
from playhead_analysis.diff.rules import DiffRules
from playhead_analysis.run import AnalysedRun
from tests.analysis.traffic import Agent

STRING, NULL = {"type": "string"}, {"type": "null"}


def changes(before, after):
    runs = (AnalysedRun("run", Path("run"), agent.cassette) for agent in (before, after))
    return [change for step in compare(*runs, DiffRules()) for change in step.changes]


def listing(**fields):
    return Agent().lists("shop", {"name": "f", **fields})


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ({"type": "number"}, {"type": "integer"}, "no longer accepts number"),
        ({"type": "integer"}, {"type": "number"}, None),
        (STRING, {"type": ["string", "null"]}, None),
        (STRING, {"anyOf": [STRING, NULL]}, None),
        ({"anyOf": [STRING, NULL]}, STRING, "no longer accepts null"),
        ({"anyOf": [STRING, NULL]}, {"anyOf": [STRING | {"maxLength": 3}, NULL]}, "fewer forms"),
        (STRING | {"nullable": True}, STRING, "no longer accepts null"),
        (STRING | {"nullable": True}, {"type": ["string", "null"]}, None),
        (STRING, STRING | {"nullable": True}, None),
        ({}, {"uniqueItems": True}, "a new limit"),
        ({"enum": ["a", "b"]}, {"enum": ["a"]}, "no longer accepts b"),
        ({"enum": ["a"]}, {"enum": ["b", "a"]}, None),
        ({"maximum": 9}, {"maximum": 5}, "a tighter limit"),
        ({"minimum": 9}, {"minimum": 5}, None),
        ({}, {"pattern": "^a"}, "a new constraint"),
        ({}, {"required": ["n"]}, "now requires n"),
        ({"required": ["n"]}, {}, None),
        ({}, {"properties": {"n": STRING}}, None),
        ({"properties": {"n": STRING}}, {}, "the property is gone"),
        ({"properties": {"type": STRING}}, {"properties": {"type": NULL}}, "accepts string"),
        ({}, {"additionalProperties": False}, "no longer accepts others"),
        ({"items": STRING}, {"items": NULL}, "no longer accepts string"),
        ({"description": "Old."}, {"description": "New."}, None),
    ],
)
def test_changes_that_break_callers_are_marked(old, new, reason):
    found = changes(*(listing(inputSchema={"properties": {"x": it}}) for it in (old, new)))
    assert {change.kind for change in found} == {"schemas"}
    notes = [change.note for change in found if change.breaking]
    assert [reason in note for note in notes] == ([True] if reason else [])


def test_an_output_breaks_callers_by_growing_wider():
    narrow, wide = (listing(outputSchema={"enum": each}) for each in (["a"], ["a", "b"]))
    assert [change.breaking for change in changes(narrow, wide)] == [True]
    assert [change.breaking for change in changes(wide, narrow)] == [False]


def test_a_tool_that_is_listed_and_offered_changes_once():
    def agent(description):
        tools = [{"function": {"name": "mcp__shop__f", "description": description}}]
        return Agent(tools=tools).lists("shop", {"name": "f", "description": description}).model()

    [change] = changes(agent("Pay it back."), agent("Pay half back."))
    assert (change.where, change.edits) == ("tools.f.description", [(4, "it", "half")])
