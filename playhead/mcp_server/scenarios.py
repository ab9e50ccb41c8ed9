"""Defines the tools that list and draft scenarios, and checks their paths before a run."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import chdir, suppress
from itertools import chain
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field

from playhead.agent_config.hooks.check import HookDecision
from playhead.agent_config.hooks.config import PROJECT_SETTINGS
from playhead.checks.judge_scores import judge_path
from playhead.mcp_server import bounds
from playhead.mcp_server.bounds import Offset, Page, Result
from playhead.mcp_server.workspace import all_inside, cassette_at, inside
from playhead.mcp_testing.mock_drafting import yaml_text
from playhead.project import settings
from playhead.project.loading import load_run
from playhead.scenarios import command, drafting, scaffold
from playhead.scenarios.case import Case, Task
from playhead.scenarios.project import Project, apply_settings, load_cases, mcp_config_of
from playhead_core import config
from playhead_core.errors import PlayheadError
from playhead_replayer.mocks import MockFile

Scenarios = Annotated[
    tuple[str, ...],
    Field(description="A project's folder, or scenario files in one. The default is all."),
]


class ListedCase(BaseModel):
    scenario: str
    agent: str
    model: str | None
    repeat: int
    answered_by: str = Field(description="cassette, script or not recorded.")
    file: str


class Cases(Page[ListedCase]):
    problems: list[str] = Field(description="Of the files that could not be read.")


class Drafted(Result):
    written: list[str]
    text: str = Field(description="Of the first file.")

    @classmethod
    def write(cls, files: Mapping[Path, bytes], advice: str) -> "Drafted":
        files = {inside(path): content for path, content in files.items()}
        try:
            scaffold.write_new(files)
        except PlayheadError as error:
            raise PlayheadError(f"{error}. Edit what is there, or give another name") from None
        text = bounds.cut_text(next(iter(files.values())).decode(), bounds.PAGE_BYTES // 4)
        return cls(written=[str(path) for path in files], text=text, notes=[advice])


def list_scenarios(paths: Scenarios = (), offset: Offset = 0) -> Cases:
    """List the cases that a run would try: each scenario, by each agent and model."""
    project, cases, problems = _load(paths)
    cases, _ = apply_settings(cases, project.root, only_to_list=True)
    return Cases.of(command.listing(cases).objects(), offset, problems=bounds.few(problems))


def draft_scenario(
    name: Annotated[
        str,
        Field(pattern=r"^[^\W_][\w.-]*$", max_length=60, description="For scenarios/NAME.yaml."),
    ],
    cassette: Annotated[str, Field(description="A run to draft from.")] = "",
    prompt: Annotated[str, Field(description="Or a new task for the agents of suite.yaml.")] = "",
    expect: Annotated[
        tuple[str, ...], Field(description="With `prompt`: the tools to be called, in order.")
    ] = (),
    mocks: Annotated[tuple[str, ...], Field(description="With `prompt`: names in mocks/.")] = (),
    script: Annotated[
        str, Field(description="With `prompt`: a scripted model's file, in place of a recording.")
    ] = "",
    project: Annotated[str, Field(description="The folder that holds scenarios/.")] = ".",
) -> Drafted:
    """Write a new scenario, from a cassette or from a prompt. No file is ever replaced.

    From a cassette, it asserts what that run did and replays at once. Each tool that changes state
    also gets a scenario in which it fails, and one in which it times out; these need recording.
    """
    folder = inside(project)
    if cassette and not (prompt or expect or mocks or script):
        files = drafting.draft(load_run(name, cassette_at(cassette).path), folder)
        advice = "Its command comes from the cassette, so read it before you call dry_run."
        return Drafted.write(files, advice)
    if cassette or not (prompt.strip() and expect):
        raise PlayheadError("give `cassette` alone, or else `prompt` and `expect`")
    scenario = {"prompt": prompt} | ({"mcp": [*mocks]} if mocks else {})
    if script:
        scenario["script_file"] = os.path.relpath(inside(script), folder / "scenarios")
    checks = [{"kind": "trajectory", "mode": "in_order", "calls": [*expect]}]
    text = yaml_text(scenario | {"assertions": checks})
    path = folder / "scenarios" / f"{name}.yaml"
    return Drafted.write({path: text.encode()}, "Add checks (describe 'checks'), then dry_run.")


def check_paths(paths: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """Return the paths to give `playhead test`, and any problems in the scenarios' files.

    That command is not confined, so this first checks every path that it would read or write.
    """
    project, cases, problems = _load(paths)
    with chdir(project.root):
        chosen = settings.load()
    own = (".env", chosen.mcp_config, chosen.script, chosen.faults, *chosen.mock)
    named = [project.root / name for name in own if name]
    # One above the workspace is the user's own. One inside may be a link that leads out.
    if (servers := mcp_config_of(project.root.absolute(), chosen)).is_relative_to(Path.cwd()):
        named.append(servers)
    for case in cases:
        named += [case.cassette, judge_path(case.cassette)]
    for task in {case.task.name: case.task for case in cases}.values():
        named += _files_of_mocks(task.mocks.values())
        named += _files_of_hooks(task)
    named += _files_of_mocks(project.root / name for name in chosen.mock)
    for path in named:
        inside(path)
    scanned = {each for case in cases for each in (*case.task.assets, *case.agent.files.values())}
    scanned |= {project.root / name for name in chosen.mock}
    for folder in (each for each in scanned if isinstance(each, Path)):
        all_inside(folder)
    # Absolute, so that none can be taken for a flag.
    return [str(inside(path).absolute()) for path in paths], problems


def _load(paths: tuple[str, ...]) -> tuple[Project, list[Case], list[str]]:
    project, cases, problems = load_cases([inside(path) for path in paths])
    inside(project.root)
    return project, cases, problems


def _files_of_hooks(task: Task) -> Iterator[Path]:
    for check in task.checks:
        if isinstance(check, HookDecision):
            yield from (task.project / each for each in check.settings or PROJECT_SETTINGS)


def _files_of_mocks(mocks: Iterable[Path]) -> Iterator[Path]:
    """Yield the files that mocks use, without loading the mocks, which would run their handlers."""
    files = (mock.glob("mock.y*ml") if mock.is_dir() else [mock] for mock in mocks)
    for path in chain.from_iterable(files):
        yield path
        # The child reports a bad file, and reads nothing that it names.
        with suppress(PlayheadError, OSError):
            mock = config.load(path, MockFile)
            yield path.parent / (mock.handler or "handler.py")
            yield path.parent / (mock.schema or "")
