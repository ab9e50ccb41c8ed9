"""Decides assertions on made-up traffic, in this process."""

from pathlib import Path

from playhead.checks.rules import Rules
from playhead_analysis.checks.context import CheckContext
from playhead_analysis.checks.registry import verdicts
from playhead_analysis.run import AnalysedRun
from tests.analysis.traffic import Agent

PASS, FAIL, INCONCLUSIVE, INFRA_ERROR = "PASS", "FAIL", "INCONCLUSIVE", "INFRA_ERROR"


def as_run(agent):
    return AnalysedRun("run", Path("run.cassette"), agent.cassette)


def decide(agent, kind, /, tools=None, **parameters):
    rules = Rules.model_validate(
        {"assertions": [{"kind": kind, **parameters}], "tools": tools or {}}
    )
    run = agent if isinstance(agent, AnalysedRun) else as_run(agent)
    [verdict] = verdicts(rules.assertions, CheckContext(run, rules.tools))
    return verdict


def status(agent, kind, /, **parameters):
    return decide(agent, kind, **parameters).verdict


def offering(**schemas):
    tools = [
        {"type": "function", "function": {"name": name, "parameters": schema}}
        for name, schema in schemas.items()
    ]
    return Agent(tools=tools)


def calls(agent, *turns, result="done"):
    """Tools inside the agent. A turn is a name, a name with arguments, or a list of those."""
    for turn in turns:
        each = [
            (call, {}) if isinstance(call, str) else call
            for call in (turn if isinstance(turn, list) else [turn])
        ]
        uses = [(f"call_{len(agent.exchanges)}_{at}", *call) for at, call in enumerate(each)]
        agent.model(*uses)
        for id, _, _ in uses:
            agent.report(id, result)
    return agent


def calling(*turns):
    return calls(offering(a={}, b={}, c={}), *turns).model(text="Over.")
