"""Lays a scenario over its suite, and reads the files that the two name."""

from collections.abc import Iterator
from dataclasses import replace
from hashlib import sha256
from os.path import basename
from pathlib import Path
from typing import NamedTuple

from playhead.checks.judge import Judged
from playhead.checks.rules import completed
from playhead.engine.launch import choose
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


class Read[Model](NamedTuple):
    path: Path
    said: Model

    def mistake(self, problem: str, *keys: str | int) -> PlayheadError:
        return config.error_at(self.path, keys, problem)

    def named(self, key: str, name: str) -> Path:
        """The file or folder that a key names."""
        if not (found := self.path.parent / name).exists():
            raise self.mistake(f"{key}: there is nothing at {found}", key)
        return found


def task_of(name: str, scenario: Read[Scenario], suite: Read[Suite], project: Path) -> Task:
    own, shared = scenario.said, suite.said
    judging = _over(shared.judge, own.judge)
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
        run=_over(shared.run, own.run),
        env=shared.env | own.env,
        pass_env=[*(shared.pass_env or ()), *(own.pass_env or ())],
        tools=shared.tools | own.tools,
        checks=[*_checks(scenario, judging), *_checks(suite, judging)],
    )


def _over[Model: ConfigModel](shared: Model, own: Model) -> Model:
    return shared.model_copy(update={key: getattr(own, key) for key in own.model_fields_set})


def _prompt(scenario: Read[Scenario]) -> str | None:
    own = scenario.said
    if own.prompt is not None:
        return own.prompt.strip()
    usual = scenario.path.parent / "input" / "prompt.md"
    file = scenario.named("prompt_file", own.prompt_file) if own.prompt_file else usual
    return read_settings_text(file).strip() if own.prompt_file or usual.is_file() else None


def _assets[Model: Shared](file: Read[Model], usual: Path | None) -> list[Path]:
    if not (name := file.said.assets):
        return [usual.absolute()] if usual and usual.is_dir() else []
    if not (folder := file.named("assets", name)).is_dir():
        raise file.mistake(f"assets: {folder} must be a folder", "assets")
    return [folder.absolute()]


def _script[Model: Shared](file: Read[Model]) -> Script | None:
    if name := file.said.script_file:
        return config.load(file.named("script_file", name), Script)
    return file.said.script


def _mocks[Model: Shared](file: Read[Model], beside: Path, project: Path) -> dict[str, Path]:
    homes, found = (beside / "mcp", project / "mocks"), {}
    for at, name in enumerate(file.said.mcp):
        files = (mock_in(home, name) for home in homes)
        if not (mock := next(filter(None, files), None)):
            known = [each.stem for home in homes for each in home.glob("*")]
            places = " or ".join(str(home / name / "mock.yaml") for home in homes)
            raise file.mistake(f"there is no {places}{did_you_mean(name, known)}", "mcp", at)
        found[name] = mock.absolute()
    return found


def _check_mock_names(scenario: Read[Scenario], mocks: list[str]) -> None:
    for at, check in enumerate(scenario.said.assertions):
        if isinstance(check, MockStateHas) and check.server not in (*mocks, None):
            hint = did_you_mean(check.server or "", mocks) or "; list it under mcp"
            raise scenario.mistake(f"there is no mock {check.server!r}{hint}", "assertions", at)


def _checks[Model: Shared](file: Read[Model], judging: Judging) -> list[Check]:
    said, block = file.said, file.said.judge
    if not judging.enabled:
        return [check for check in said.assertions if not isinstance(check, Judged)]
    checks = completed(said.assertions, file.path, judging.model, judging.min_score)
    if block.rubric or block.rubric_file:
        rubric = block.model_dump(include={"rubric", "rubric_file", "required"}, exclude_none=True)
        judge = Judged(kind="judge", **rubric)
        try:
            checks.append(judge.completed(file.path.parent, judging.model, judging.min_score))
        except PlayheadError as error:
            raise file.mistake(str(error), "judge") from None
    return checks


def _fingerprint(scenario: Scenario, prompt: str | None) -> str:
    """Of what was written, less defaults, so that a key added in a later version changes none."""
    keys = {"follow_ups", "mcp", "script", "script_file", "faults", "env", "assertions"}
    said = scenario.model_dump(mode="json", include=keys, exclude_defaults=True, warnings=False)
    return sha256(jsonvalue.dump([prompt, said], sort_keys=True)).hexdigest()[:16]


def cast(
    task: Task, scenario: Read[Scenario], suite: Read[Suite]
) -> Iterator[tuple[ResolvedAgent, str | None]]:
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
) -> ResolvedAgent:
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


def _described(agent: Agent, task: Task, other_names: list[str]) -> ResolvedAgent:
    name, theirs = agent.name or "", task.project / "agents"
    if agent.command or agent.profile:
        try:
            profile = choose(agent.profile, agent.command or [], None)
        except PlayheadError as error:
            raise _NoSuchAgentError(str(error).replace("--agent", "profile")) from None
        name = name or profile or name_in(agent.command or [])
        base = ResolvedAgent(name=name, profile=profile, command=agent.command or [])
    elif capabilities := yaml_file(theirs / name, "capabilities"):
        base = agenteval.performer(name, capabilities, task)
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
    """`agent` for `python agent.py`."""
    at = script_in(command)
    return (basename(command[0]) if at is None else Path(command[at]).stem) or "agent"


def _misfit(performer: ResolvedAgent, task: Task, models: list[str]) -> str | None:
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


def mock_in(folder: Path, server: str) -> Path | None:
    """Under the server's own name, or under the one that a draft of it is given."""
    own = yaml_file(folder / server, "mock") or yaml_file(folder, server)
    return own or yaml_file(folder / plain_name(server), "mock")
