"""Defines a case: one run of a scenario, with every file read and every default filled in."""

from dataclasses import dataclass, field
from pathlib import Path

from playhead.project import forms
from playhead.project.file_names import plain_name
from playhead.scenarios.scenario import Running
from playhead_analysis.checks.check import Check
from playhead_analysis.checks.risk import ToolFacts
from playhead_replayer.faults import Fault
from playhead_replayer.scripted.script import Script


@dataclass(frozen=True, kw_only=True)
class Task:
    name: str
    # As messages name it. The other paths are absolute.
    file: Path
    folder: Path
    project: Path
    fingerprint: str
    prompt: str | None
    follow_ups: list[str]
    assets: list[Path]
    mocks: dict[str, Path]
    script: Script | None
    faults: list[Fault]
    run: Running
    env: dict[str, str]
    pass_env: list[str]
    tools: dict[str, ToolFacts]
    checks: list[Check]


@dataclass(frozen=True, kw_only=True)
class ResolvedAgent:
    """Says how to start an agent. Its words and variables may still hold placeholders."""

    name: str
    profile: str | None = None
    # Empty for the profile's own, with `args`.
    command: list[str] = field(default_factory=list)
    args: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    # For its workspace, by their paths there: a text, or a folder to copy.
    files: dict[str, str | Path] = field(default_factory=dict)

    def takes(self, placeholder: str, task: Task) -> bool:
        texts = (*self.command, *self.env.values(), *task.env.values())
        return not self.command or any(f"{{{placeholder}}}" in text for text in texts)


@dataclass(frozen=True)
class Case:
    task: Task
    agent: ResolvedAgent
    model: str | None
    repeat: int = 1

    @property
    def title(self) -> str:
        who = " ".join(filter(None, (self.agent.name, self.model)))
        return f"{self.task.name} [{who}]" + (f" #{self.repeat}" if self.repeat > 1 else "")

    @property
    def file_name(self) -> Path:
        """Return the case's path below `cassettes/`, and below a folder of results."""
        return file_name_of(self.task.name, self.agent.name, self.model, self.repeat)

    @property
    def cassette(self) -> Path:
        return forms.stored(self.task.project / "cassettes" / self.file_name)

    @property
    def recording(self) -> Path | None:
        """Find the cassette to replay: the case's own, or else that of its first repeat."""
        first = Case(self.task, self.agent, self.model)
        return next((each.cassette for each in (self, first) if each.cassette.exists()), None)


def file_name_of(scenario: str, agent: str, model: str | None = None, repeat: int = 1) -> Path:
    parts = (agent, model, str(repeat) if repeat > 1 else None)
    own = "--".join(plain_name(part) for part in parts if part)
    return Path(*map(plain_name, scenario.split("/")), f"{own}.cassette")
