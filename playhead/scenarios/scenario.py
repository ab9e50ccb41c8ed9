"""Declares the keys of `suite.yaml` and of a scenario's file, and gives files' JSON Schemas."""

import re
import shlex
from difflib import get_close_matches
from typing import Annotated, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from playhead.checks.judge import Score
from playhead.checks.rules import Assertion, Rules
from playhead_analysis.checks.risk import ToolFacts
from playhead_analysis.results.baseline import BaselineFile
from playhead_core.config import ConfigModel, OrText, Text, Texts, as_list, json_schema
from playhead_core.jsonvalue import Json, JsonObject
from playhead_replayer.faults import Faults, FaultsFile
from playhead_replayer.mocks import MockFile
from playhead_replayer.scripted.script import Script

PLACEHOLDERS = ("{prompt}", "{model}", "{project}", "{workspace}")
_SHELL_OPERATORS = ("|", "||", "&&", "<", ">", ">>", "2>", "2>&1")


def _split(value: Json) -> Json:
    if not isinstance(value, str):
        return value
    if "\xa0" in value:
        raise ValueError("has a no-break space, which does not part words")
    words = shlex.split(value)
    if words and re.match(r"\w+=", words[0]):
        raise ValueError(f"no shell runs it, so set {words[0].partition('=')[0]} under env")
    if operator := next(
        (each for each in value.split() if each in _SHELL_OPERATORS and each in words), None
    ):
        raise ValueError(f"no shell runs it, so {operator} would be an argument: use a script")
    return words


def _has_no_misspelt_placeholder(word: str) -> str:
    """Refuse a word that looks like a mistyped placeholder, before a model is paid to read it."""
    found = re.fullmatch(r"(?:[\w-]+=)?(\{+ ?\w+ ?\}+|\$\{\w+\})", word)
    if not found or found[1] in PLACEHOLDERS:
        return word
    if found[1].startswith("$"):
        raise ValueError(f"{found[1]} is not expanded: pass_env lets your own variables through")
    # A program may have placeholders of its own, so only a near one is refused.
    bare = f"{{{found[1].strip('{ }').lower()}}}"
    if near := get_close_matches(bare, PLACEHOLDERS, n=1, cutoff=0.85):
        raise ValueError(f"{found[1]} is not expanded; did you mean {near[0]}?")
    return word


def _has_no_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("must not hold a NUL character")
    return text


Word = Annotated[str, AfterValidator(_has_no_nul)]
_Expanded = Annotated[Word, AfterValidator(_has_no_misspelt_placeholder)]
Words = Annotated[
    list[_Expanded],
    Field(min_length=1),
    BeforeValidator(_split, json_schema_input_type=list[str | float] | str),
]
Variables = dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], _Expanded]


def _is_no_path(script: Json) -> Json:
    if isinstance(script, str):
        raise ValueError("holds the turns themselves: a file is named by script_file")
    return script


def _is_one_line(text: str) -> str:
    if "\n" in text.strip():
        raise ValueError("must be one line, since the agent reads it as a line of its stdin")
    return text.strip()


class Agent(OrText):
    """An agent, or only its name, or only its command."""

    name: Text | None = None
    """What reports call it. Alone, it names one of the suite's agents, or a profile."""
    command: Words | None = None
    """Run with no shell. `{prompt}`, `{model}`, `{project}` and `{workspace}` expand in it."""
    profile: Text | None = None
    """A coding agent, such as `claude`. Without `command`, the profile's own is used."""
    args: Words | None = None
    """More arguments for a profile's own command."""
    models: Texts | None = None
    """The models to run it with, in place of those under `run`."""
    env: Variables = Field(default_factory=dict)
    """Variables to set for it. The placeholders of `command` expand here too."""

    @classmethod
    def expand_shorthand(cls, value: Json) -> Json:
        if not isinstance(value, str):
            return value
        return {"name" if re.fullmatch(r"[\w.-]+", value) else "command": value}

    @model_validator(mode="after")
    def _says_what_to_run(self) -> Self:
        if not (self.name or self.command or self.profile):
            raise ValueError("needs the key 'command' or 'profile'")
        if self.command and self.args:
            raise ValueError("args go with a profile's own command: put these in command")
        return self


class Running(ConfigModel):
    """How often, with what, and for how long."""

    models: Texts | None = None
    """Each is run, by every agent that takes a model."""
    repeats: Annotated[int, Field(ge=1, le=10_000)] = 1
    """How many times to run each."""
    timeout_seconds: Annotated[PositiveFloat, Field(le=7 * 24 * 3600)] = 300
    """After this long the agent is ended."""
    max_turns: PositiveInt | None = None
    """A run with more model calls fails."""
    exit_codes: Annotated[
        list[int], BeforeValidator(as_list, json_schema_input_type=list[int] | int)
    ] = Field(default_factory=lambda: [0])
    """The agent's exit codes that do not fail the run."""
    tools: bool = False
    """Record the agent's own tools too, as `--tools` does."""


class Judging(ConfigModel):
    """Defaults for judges and, with a rubric, one more `judge` check."""

    enabled: bool = True
    """If false, every judge is left out."""
    model: Text | None = None
    """For judges that name none."""
    min_score: Score | None = None
    """For judges that name none."""
    rubric: Text | None = None
    """What a good run does, in plain words."""
    rubric_file: Text | None = None
    """A file that holds the rubric, from this file's folder."""
    required: bool = True
    """If false, that rubric's verdict is shown and does not change the exit code."""


class Shared(ConfigModel):
    """A scenario adds to the suite's lists and mappings, and replaces the rest."""

    key_hints: ClassVar = {
        "mocks": "mcp",
        "checks": "assertions",
        "timeout": "timeout_seconds under run",
        "model": "models under run",
    } | {key: f"{key} under run" for key in Running.model_fields}

    mcp: Annotated[
        list[Text], BeforeValidator(as_list, json_schema_input_type=list[Text] | Text)
    ] = Field(default_factory=list)
    """Mocks, by name: `mcp/NAME/` beside the scenario, or else `mocks/NAME/` in the project."""
    assets: Text | None = None
    """A folder to copy into the workspace. Without it, `assets/` beside the scenario, if any."""
    script: Annotated[Script, BeforeValidator(_is_no_path)] | None = None
    """A scripted model, which answers in place of a live or recorded one."""
    script_file: Text | None = None
    """A file that holds the script, from this file's folder."""
    run: Running = Field(default_factory=Running)
    env: Variables = Field(default_factory=dict)
    """Variables to set for the agent. The placeholders of `command` expand here too."""
    pass_env: Texts | None = None
    """More of your own variables to let through, by name or glob."""
    tools: dict[str, ToolFacts] = Field(default_factory=dict)
    """What the traffic does not say about tools, by name or glob."""
    assertions: list[Assertion] = Field(default_factory=list)
    """Each is decided on each run."""
    judge: Judging = Field(default_factory=Judging)

    @model_validator(mode="after")
    def _has_one_script(self) -> Self:
        if self.script and self.script_file:
            raise ValueError("give script or script_file, not both")
        return self


class Suite(Shared):
    """`suite.yaml`: the agents, and what holds for every scenario."""

    agents: dict[str, Agent] = Field(default_factory=dict)
    """By name. A scenario that names no agent is run by all of them."""


class Scenario(Shared):
    """One task for an agent, and what must be true once it is done."""

    key_hints: ClassVar = Shared.key_hints | {
        "name": "id",
        "command": "agent",
        "turns": "follow_ups",
    }

    id: Text | None = None
    """Its name. Without it, its path below `scenarios/`."""
    description: str = ""
    """For whoever reads the file."""
    agent: (
        Annotated[
            list[Agent],
            Field(min_length=1),
            BeforeValidator(as_list, json_schema_input_type=list[Agent] | Agent),
        ]
        | None
    ) = None
    """Who runs it. Without this, every agent of the suite."""
    provider: Literal["claude"] | None = None
    """For files from agenteval. It changes nothing."""
    prompt: Word | None = None
    """What `{prompt}` stands for. A command without that gets it on stdin."""
    prompts: Annotated[list[Word], Field(min_length=1)] | None = None
    """Several ways to ask. Each makes a scenario of its own, named by its first words."""
    prompt_file: Text | None = None
    """A file that holds the prompt. Without either, `input/prompt.md`, if it is there."""
    follow_ups: Annotated[
        list[Annotated[Text, AfterValidator(_is_one_line)]],
        BeforeValidator(as_list, json_schema_input_type=list[Text] | Text),
    ] = Field(default_factory=list)
    """What the user says next: each is a line on the agent's stdin."""
    faults: Faults = Field(default_factory=list)
    """What goes wrong, and at which call."""

    @model_validator(mode="after")
    def _asks_in_one_way(self) -> Self:
        if self.prompts and (self.prompt is not None or self.prompt_file):
            raise ValueError("give prompts, or one prompt, and not both")
        return self


MODELS: dict[str, type[ConfigModel]] = {
    "rules": Rules,
    "suite": Suite,
    "scenario": Scenario,
    "mock": MockFile,
    "script": Script,
    "faults": FaultsFile,
    "baseline": BaselineFile,
}


def schema_of(kind: str) -> JsonObject:
    return json_schema(MODELS[kind])
