"""Lays a scenario over its suite, and reads the files that the two name."""

from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from playhead.scenarios.case import Task
from playhead.scenarios.kinds.judge import Judged
from playhead.scenarios.places import mock_in
from playhead.scenarios.scenario import Judging, Scenario, Shared, Suite
from playhead.scenarios.vocabulary import completed
from playhead_analysis.checks.check import Check
from playhead_analysis.checks.kinds.mock_state import MockStateHas
from playhead_core import config, jsonvalue
from playhead_core.config import ConfigModel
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
