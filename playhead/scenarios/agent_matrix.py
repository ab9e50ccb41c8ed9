"""Who runs a scenario, and with which models."""

from collections.abc import Iterator
from dataclasses import replace
from os.path import basename
from pathlib import Path

from playhead.engine.launch import choose
from playhead.scenarios import agenteval
from playhead.scenarios.case import Performer, Task
from playhead.scenarios.scenario import Agent, Scenario, Suite
from playhead.scenarios.tasks import Read
from playhead.scenarios.workspace import script_in
from playhead_core import profiles
from playhead_core.config import yaml_file
from playhead_core.errors import PlayheadError
from playhead_core.words import did_you_mean


def cast(
    task: Task, scenario: Read[Scenario], suite: Read[Suite]
) -> Iterator[tuple[Performer, str | None]]:
    agents = scenario.said.agent or [Agent(name=name) for name in suite.said.agents]
    if not agents:
        raise scenario.mistake(f"the file: needs the key 'agent', or agents in {suite.path}")
    performers = [_performer(agent, at, task, scenario, suite) for at, agent in enumerate(agents)]
    # The suite's models are for the suite's agents, and not for one that a scenario brings.
    is_meant = scenario.said.run.models or not scenario.said.agent
    takes_none = not any(each.takes("model", task) for each in performers)
    if is_meant and takes_none and len(task.run.models or ()) > 1:
        raise scenario.mistake("there are several models, and no agent has {model}", "agent")
    for performer in performers:
        models = performer.models or task.run.models or []
        if problem := _misfit(performer, task, models):
            raise scenario.mistake(f"the agent {performer.name} {problem}", "agent")
        for model in dict.fromkeys(models) if models and performer.takes("model", task) else [None]:
            yield performer, model


def _performer(
    agent: Agent, at: int, task: Task, scenario: Read[Scenario], suite: Read[Suite]
) -> Performer:
    name = agent.name or ""
    try:
        if agent.command or agent.profile or name not in suite.said.agents:
            return _described(agent, task, list(suite.said.agents))
    except _NoSuchAgentError as error:
        raise scenario.mistake(str(error), "agent", at) from None
    try:
        known = _described(suite.said.agents[name], task, [])
    except _NoSuchAgentError as error:
        raise suite.mistake(str(error), "agents", name) from None
    return _with_extras(replace(known, name=name), agent)


class _NoSuchAgentError(Exception):
    pass


def _described(agent: Agent, task: Task, other_names: list[str]) -> Performer:
    name, theirs = agent.name or "", task.project / "agents"
    if agent.command or agent.profile:
        try:
            profile = choose(agent.profile, agent.command or [], None)
        except PlayheadError as error:
            raise _NoSuchAgentError(str(error).replace("--agent", "profile")) from None
        name = name or profile or name_in(agent.command or [])
        base = Performer(name=name, profile=profile, command=agent.command or [])
    elif capabilities := yaml_file(theirs / name, "capabilities"):
        base = agenteval.performer(name, capabilities, task)
    elif name in profiles.names():
        base = Performer(name=name, profile=name)
    else:
        known = [*other_names, *(each.name for each in theirs.glob("*")), *profiles.names()]
        hint = did_you_mean(name, known) or "; for a program, write {command: [PROGRAM, ARGUMENT]}"
        raise _NoSuchAgentError(f"there is no agent or profile {name!r}{hint}")
    return _with_extras(base, agent)


def _with_extras(base: Performer, agent: Agent) -> Performer:
    more = agent.args or []
    return replace(
        base,
        command=base.command and base.command + more,
        args=base.args + more,
        models=agent.models or base.models,
        env=base.env | agent.env,
    )


def name_in(command: list[str]) -> str:
    """`agent` for `python agent.py`."""
    at = script_in(command)
    return (basename(command[0]) if at is None else Path(command[at]).stem) or "agent"


def _misfit(performer: Performer, task: Task, models: list[str]) -> str | None:
    if not performer.command and not performer.profile:
        return "needs a command"
    if task.prompt is None and performer.takes("prompt", task):
        return "takes a prompt, so the scenario needs the key 'prompt' or 'prompt_file'"
    if task.follow_ups and not performer.command:
        return "is run on one prompt: follow_ups need a command that reads lines from its stdin"
    if task.follow_ups and "\n" in (task.prompt or "") and not performer.takes("prompt", task):
        return "gets the prompt on stdin, where its lines would pass for follow-ups: use {prompt}"
    if performer.command and not models and performer.takes("model", task):
        return "has {model}, so list models under run"
    return None
