"""Merges a scenario with its suite into a task, and finds the agents and models that run it."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from os.path import basename
from pathlib import Path
from typing import NamedTuple

from playhead.checks.judge import Judged
from playhead.checks.rules import completed
from playhead.engine.launch import choose_profile
from playhead.project.file_names import plain_name
from playhead.scenarios import agenteval
from playhead.scenarios.case import ResolvedAgent, Task
from playhead.scenarios.scenario import Agent, Judging, Scenario, Shared, Suite
from playhead.scenarios.workspace import script_in
from playhead_analysis.checks.check import Check
from playhead_analysis.checks.kinds.mock_state import MockStateHas
from playhead_core import config, jsonvalue, profiles
from playhead_core.config import ConfigModel, yaml_file
from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.words import did_you_mean
from playhead_replayer.scripted.script import Script


class ConfigFile[Model](NamedTuple):
    path: Path
    content: Model

    def error_at(self, problem: str, *keys: str | int) -> PlayheadError:
        return config.error_at(self.path, keys, problem)

    def named(self, key: str, name: str) -> Path:
        if not (found := self.path.parent / name).exists():
            raise self.error_at(f"{key}: there is nothing at {found}", key)
        return found


def task_of(
    name: str, scenario: ConfigFile[Scenario], suite: ConfigFile[Suite], project: Path
) -> Task:
    own, shared = scenario.content, suite.content
    judging = _overlay(shared.judge, own.judge)
    mocks = _mocks(suite, scenario.path.parent, project)
    mocks |= _mocks(scenario, scenario.path.parent, project)
    _check_mock_names(scenario, list(mocks))
    prompt = _prompt(scenario)
    return Task(
        name=name,
        file=scenario.path,
        folder=scenario.path.parent.absolute(),
        project=project.absolute(),
        fingerprint=_fingerprint(own, prompt),
        prompt=prompt,
        follow_ups=own.follow_ups,
        assets=[*_assets(suite, None), *_assets(scenario, scenario.path.parent / "assets")],
        mocks=mocks,
        script=_script(scenario) or _script(suite),
        faults=own.faults,
        run=_overlay(shared.run, own.run),
        env=shared.env | own.env,
        pass_env=[*(shared.pass_env or ()), *(own.pass_env or ())],
        tools=shared.tools | own.tools,
        checks=[*_checks(scenario, judging), *_checks(suite, judging)],
    )


def _overlay[Model: ConfigModel](shared: Model, own: Model) -> Model:
    return shared.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})


def _prompt(scenario: ConfigFile[Scenario]) -> str | None:
    own = scenario.content
    if own.prompt is not None:
        return own.prompt.strip()
    usual = scenario.path.parent / "input" / "prompt.md"
    file = scenario.named("prompt_file", own.prompt_file) if own.prompt_file else usual
    return read_settings_text(file).strip() if own.prompt_file or usual.is_file() else None


def _assets[Model: Shared](file: ConfigFile[Model], usual: Path | None) -> list[Path]:
    if not (name := file.content.assets):
        return [usual.absolute()] if usual and usual.is_dir() else []
    if not (folder := file.named("assets", name)).is_dir():
        raise file.error_at(f"assets: {folder} must be a folder", "assets")
    return [folder.absolute()]


def _script[Model: Shared](file: ConfigFile[Model]) -> Script | None:
    if name := file.content.script_file:
        return config.load(file.named("script_file", name), Script)
    return file.content.script


def _mocks[Model: Shared](file: ConfigFile[Model], beside: Path, project: Path) -> dict[str, Path]:
    homes, found = (beside / "mcp", project / "mocks"), {}
    for at, name in enumerate(file.content.mcp):
        files = (mock_in(home, name) for home in homes)
        if not (mock := next(filter(None, files), None)):
            known = [each.stem for home in homes for each in home.glob("*")]
            places = " or ".join(str(home / name / "mock.yaml") for home in homes)
            raise file.error_at(f"there is no {places}{did_you_mean(name, known)}", "mcp", at)
        found[name] = mock.absolute()
    return found


def _check_mock_names(scenario: ConfigFile[Scenario], mocks: list[str]) -> None:
    for at, check in enumerate(scenario.content.assertions):
        if isinstance(check, MockStateHas) and check.server not in (*mocks, None):
            hint = did_you_mean(check.server or "", mocks) or "; list it under mcp"
            raise scenario.error_at(f"there is no mock {check.server!r}{hint}", "assertions", at)


def _checks[Model: Shared](file: ConfigFile[Model], judging: Judging) -> list[Check]:
    content, block = file.content, file.content.judge
    if not judging.enabled:
        return [check for check in content.assertions if not isinstance(check, Judged)]
    checks = completed(content.assertions, file.path, judging.model, judging.min_score)
    if block.rubric or block.rubric_file:
        rubric = block.model_dump(include={"rubric", "rubric_file", "required"}, exclude_none=True)
        judge = Judged(kind="judge", **rubric)
        try:
            checks.append(judge.completed(file.path.parent, judging.model, judging.min_score))
        except PlayheadError as error:
            raise file.error_at(str(error), "judge") from None
    return checks


def _fingerprint(scenario: Scenario, prompt: str | None) -> str:
    """Hash what a scenario says. Defaults are left out, so that a new key changes no hash."""
    keys = {"follow_ups", "mcp", "script", "script_file", "faults", "env", "assertions"}
    content = scenario.model_dump(mode="json", include=keys, exclude_defaults=True, warnings=False)
    return sha256(jsonvalue.dump([prompt, content], sort_keys=True)).hexdigest()[:16]


def agents_and_models(
    task: Task, scenario: ConfigFile[Scenario], suite: ConfigFile[Suite]
) -> Iterator[tuple[ResolvedAgent, str | None]]:
    agents = scenario.content.agent or [Agent(name=name) for name in suite.content.agents]
    if not agents:
        raise scenario.error_at(f"the file: needs the key 'agent', or agents in {suite.path}")
    resolved_agents = [
        _resolve_agent(agent, at, task, scenario, suite) for at, agent in enumerate(agents)
    ]
    # The suite's models are for the suite's agents, and not for one that a scenario brings.
    is_meant = scenario.content.run.models or not scenario.content.agent
    takes_none = not any(each.takes("model", task) for each in resolved_agents)
    if is_meant and takes_none and len(task.run.models or ()) > 1:
        raise scenario.error_at("there are several models, and no agent has {model}", "agent")
    for resolved in resolved_agents:
        models = resolved.models or task.run.models or []
        if problem := _why_unsuitable(resolved, task, models):
            raise scenario.error_at(f"the agent {resolved.name} {problem}", "agent")
        for model in dict.fromkeys(models) if models and resolved.takes("model", task) else [None]:
            yield resolved, model


def _resolve_agent(
    agent: Agent, at: int, task: Task, scenario: ConfigFile[Scenario], suite: ConfigFile[Suite]
) -> ResolvedAgent:
    name = agent.name or ""
    try:
        if agent.command or agent.profile or name not in suite.content.agents:
            return _from_definition(agent, task, list(suite.content.agents))
    except _NoSuchAgentError as error:
        raise scenario.error_at(str(error), "agent", at) from None
    try:
        known = _from_definition(suite.content.agents[name], task, [])
    except _NoSuchAgentError as error:
        raise suite.error_at(str(error), "agents", name) from None
    return _with_extras(replace(known, name=name), agent)


class _NoSuchAgentError(Exception):
    pass


def _from_definition(agent: Agent, task: Task, other_names: list[str]) -> ResolvedAgent:
    name, theirs = agent.name or "", task.project / "agents"
    if agent.command or agent.profile:
        try:
            profile = choose_profile(agent.profile, agent.command or [], None)
        except PlayheadError as error:
            raise _NoSuchAgentError(str(error).replace("--agent", "profile")) from None
        name = name or profile or name_in(agent.command or [])
        base = ResolvedAgent(name=name, profile=profile, command=agent.command or [])
    elif capabilities := yaml_file(theirs / name, "capabilities"):
        base = agenteval.resolve_agent(name, capabilities, task)
    elif name in profiles.names():
        base = ResolvedAgent(name=name, profile=name)
    else:
        known = [*other_names, *(each.name for each in theirs.glob("*")), *profiles.names()]
        hint = did_you_mean(name, known) or "; for a program, write {command: [PROGRAM, ARGUMENT]}"
        raise _NoSuchAgentError(f"there is no agent or profile {name!r}{hint}")
    return _with_extras(base, agent)


def _with_extras(base: ResolvedAgent, agent: Agent) -> ResolvedAgent:
    more = agent.args or []
    return replace(
        base,
        command=base.command and base.command + more,
        args=base.args + more,
        models=agent.models or base.models,
        env=base.env | agent.env,
    )


def name_in(command: list[str]) -> str:
    """Derive an agent's name from its command: `agent` for `python agent.py`."""
    at = script_in(command)
    return (basename(command[0]) if at is None else Path(command[at]).stem) or "agent"


def _why_unsuitable(resolved: ResolvedAgent, task: Task, models: list[str]) -> str | None:
    if not resolved.command and not resolved.profile:
        return "needs a command"
    if task.prompt is None and resolved.takes("prompt", task):
        return "takes a prompt, so the scenario needs the key 'prompt' or 'prompt_file'"
    if task.follow_ups and not resolved.command:
        return "is run on one prompt: follow_ups need a command that reads lines from its stdin"
    if task.follow_ups and "\n" in (task.prompt or "") and not resolved.takes("prompt", task):
        return "gets the prompt on stdin, where its lines would pass for follow-ups: use {prompt}"
    if resolved.command and not models and resolved.takes("model", task):
        return "has {model}, so list models under run"
    return None


def mock_in(folder: Path, server: str) -> Path | None:
    """Find a server's mock in a folder, by its own name or the one that a draft is given."""
    own = yaml_file(folder / server, "mock") or yaml_file(folder, server)
    return own or yaml_file(folder / plain_name(server), "mock")
