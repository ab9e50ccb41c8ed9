"""Finds a project's scenarios, and reads each into the cases that it stands for."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from playhead.project.root import SCENARIOS
from playhead.scenarios import agenteval
from playhead.scenarios.agent_matrix import cast
from playhead.scenarios.case import Case
from playhead.scenarios.places import root_around, scenarios_in
from playhead.scenarios.scenario import Scenario, Suite
from playhead.scenarios.tasks import Read, task_of
from playhead_core import config
from playhead_core.config import yaml_file
from playhead_core.errors import PlayheadError


class Project(NamedTuple):
    """Its paths are relative to the working folder, so that messages are short."""

    root: Path
    suite: Read[Suite]

    @classmethod
    def around(cls, start: Path) -> "Project":
        """The project that a file or a folder is in."""
        if not start.exists():
            hint = "" if start.suffix else f"; for a scenario's name, write --filter {start}"
            raise PlayheadError(f"there is no scenario or project at {start}{hint}")
        if root := root_around(start):
            if own := yaml_file(root, "suite"):
                return cls(root, Read(own, config.load(own, Suite)))
            if theirs := yaml_file(root, "agenteval"):
                return cls(root, Read(theirs, agenteval.load_suite(theirs)))
            return cls(root, Read(root / "suite.yaml", Suite()))
        if start.is_file():
            return cls(start.parent, Read(start.parent / "suite.yaml", Suite()))
        absolute = os.path.abspath(start)
        raise PlayheadError(f"{absolute} has no {SCENARIOS}/ folder: `playhead init` makes one")

    def scenario_files(self, start: Path) -> list[Path]:
        """Those at or below `start`, or all of them from a working folder outside `scenarios/`."""
        folder, start = self.root / SCENARIOS, Path(os.path.relpath(start))
        if start.is_file() and start != self.suite.path:
            return [start]
        is_inside = start.resolve().is_relative_to(folder.resolve())
        means_all = start in (self.root, self.suite.path) or (start == Path() and not is_inside)
        top = folder if means_all else start
        if not (found := list(scenarios_in(top)) if top.is_dir() else []):
            raise PlayheadError(f"there is no scenario in {top}")
        return found

    def is_whole(self, starts: Sequence[Path]) -> bool:
        """Whether these paths leave out none of its scenarios."""
        asked = {file for start in starts or [Path()] for file in self.scenario_files(start)}
        return (self.root / SCENARIOS).is_dir() and asked >= set(self.scenario_files(self.root))

    def cases(self, file: Path, repeats: int | None = None) -> list[Case]:
        said, cases = config.load(file, Scenario), []
        for name, asked in _each_prompt(said.id or self._name_of(file), said):
            scenario = Read(file, asked)
            task = task_of(name, scenario, self.suite, self.root)
            cases += [
                Case(task, agent, model, repeat)
                for agent, model in cast(task, scenario, self.suite)
                for repeat in range(1, (repeats or task.run.repeats) + 1)
            ]
        return cases

    def _name_of(self, file: Path) -> str:
        place = Path(os.path.abspath(file.parent if file.stem == "scenario" else file))
        folder = Path(os.path.abspath(self.root / SCENARIOS))
        below = place.relative_to(folder if folder in place.parents else place.parent)
        name = (below if file.stem == "scenario" else below.with_suffix("")).as_posix()
        # macOS may list a file with its accents apart from their letters.
        return unicodedata.normalize("NFC", name)


def load_cases(
    starts: Sequence[Path], repeats: int | None = None
) -> tuple[Project, list[Case], list[str]]:
    """With what is wrong in the files, each problem once."""
    projects = {start: Project.around(start) for start in starts or [Path()]}
    project, *others = projects.values()
    if other := next((each for each in others if each.root != project.root), None):
        raise PlayheadError(f"{project.root} and {other.root} are two projects: test one at a time")
    files = dict.fromkeys(file for start in projects for file in project.scenario_files(start))
    cases: dict[Path, Case] = {}
    problems = []
    for file in files:
        try:
            for case in project.cases(file, repeats):
                rival = cases.setdefault(case.file_name, case)
                if rival is not case:
                    raise PlayheadError(
                        f"{file}: {case.title} would share its cassette with {rival.title} "
                        f"of {rival.task.file}: rename one"
                    )
        except PlayheadError as error:
            problems.append(str(error))
    return project, list(cases.values()), list(dict.fromkeys(problems))


def _each_prompt(name: str, scenario: Scenario) -> Iterator[tuple[str, Scenario]]:
    """Named by their words and not their places, so that a new one moves no cassette."""
    if not scenario.prompts:
        yield name, scenario
    for prompt in scenario.prompts or ():
        words = "-".join(re.findall(r"\w+", prompt.lower())[:5])[:40]
        digest = sha256(prompt.strip().encode(errors="replace")).hexdigest()[:6]
        yield f"{name}/{words}-{digest}", scenario.model_copy(update={"prompt": prompt})
