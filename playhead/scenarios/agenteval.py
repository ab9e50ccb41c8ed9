"""Reads a project of agenteval's: its `agenteval.yaml`, and each agent's `capabilities.yaml`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import Field, PositiveFloat, PositiveInt

from playhead.scenarios.case import ResolvedAgent, Task
from playhead.scenarios.scenario import Judging, Running, Suite
from playhead_core import config
from playhead_core.config import ConfigModel, Text, Texts
from playhead_core.files import read_settings_text
from playhead_core.jsonvalue import Json, JsonObject, dig
from playhead_replayer import mocks

# agenteval switches Claude Code's permissions off, which it refuses to root, as CI often is.
_PERMISSIONS = ["--permission-mode=acceptEdits", "--allowedTools=Bash,Skill,Agent"]


class _Judging(Judging):
    model: Text | None = "claude-opus-4-8"
    min_score: float | None = 0
    # A judge is always asked through the API, where its calls can be recorded.
    backend: Json = None
    cli: Json = None


class _Config(ConfigModel):
    provider: Literal["claude"] = "claude"
    models: Texts = Field(default_factory=lambda: ["claude-opus-4-8"])
    repeats: PositiveInt = 1
    timeout_seconds: PositiveFloat = 300
    max_turns: PositiveInt = 25
    judge: _Judging = Field(default_factory=_Judging)
    report: Json = None
    providers: Json = None


def load_suite(path: Path) -> Suite:
    settings = config.load(path, _Config)
    run = settings.model_dump(include={"models", "repeats", "timeout_seconds", "max_turns"})
    judge = settings.judge.model_dump(include=set(Judging.model_fields), exclude_none=True)
    return Suite(run=Running(**run), judge=Judging(**judge))


class _Capabilities(ConfigModel):
    providers: Json = None
    options: Json = None
    servers: list[JsonObject] = Field(default_factory=list)
    tools: list[JsonObject] | None = None
    skills: list[JsonObject] = Field(default_factory=list)
    agents: JsonObject = Field(default_factory=dict)
    rules: list[JsonObject] = Field(default_factory=list)


def resolve_agent(name: str, path: Path, task: Task) -> ResolvedAgent:
    """Configure Claude Code with the tools, skills and instructions of a `capabilities.yaml`."""
    capabilities = config.load(path, _Capabilities)
    args = ["--strict-mcp-config", *_PERMISSIONS]
    args += [f"--max-turns={task.run.max_turns}"] if task.run.max_turns else []
    if hidden := list(_hidden_tools(capabilities, task)):
        args.append(f"--disallowedTools={','.join(hidden)}")
    files = dict(_skills(capabilities, path))
    if instructions := list(_instructions(capabilities, path)):
        files["CLAUDE.md"] = "\n\n".join(instructions) + "\n"
    for at, tool in enumerate(capabilities.tools or ()):
        if tool.get("type") != "mcp":
            raise config.error_at(path, ["tools", at], "only tools of type mcp can be mapped")
    return ResolvedAgent(name=name, profile="claude", args=args, files=files)


def _hidden_tools(capabilities: _Capabilities, task: Task) -> Iterator[str]:
    servers = {each.get("id") for each in capabilities.servers}
    shown = {
        (str(dig(each, "def", "server")).removeprefix("@"), dig(each, "def", "tool"))
        for each in capabilities.tools or ()
    }
    for server, file in task.mocks.items():
        for tool in mocks.load(file).tool_names:
            if server not in servers or (
                capabilities.tools is not None and (server, tool) not in shown
            ):
                yield f"mcp__{server}__{tool}"


def _skills(capabilities: _Capabilities, path: Path) -> Iterator[tuple[str, str | Path]]:
    for at, skill in enumerate(capabilities.skills):
        name, place = str(skill.get("id", "")), ("skills", at)
        if name in ("", ".", "..") or "/" in name:
            raise config.error_at(path, place, "a skill needs an id that can name a folder")
        home = f".claude/skills/{name}"
        match skill.get("type"), skill.get("def"):
            case "local", {"path": str(folder)} if (path.parent / folder).is_dir():
                yield home, path.parent.absolute() / folder
            case "inline", {"content": str(content)}:
                about = json.dumps(dig(skill, "def", "description") or name)
                front = f"---\nname: {json.dumps(name)}\ndescription: {about}\n---\n\n"
                yield f"{home}/SKILL.md", content if content.startswith("---") else front + content
            case _:
                problem = "a skill must be inline, or local with a path that is there"
                raise config.error_at(path, place, f"{problem}: nothing is fetched")


def _instructions(capabilities: _Capabilities, path: Path) -> Iterator[str]:
    base, more = capabilities.agents.get("base"), capabilities.agents.get("additional")
    parts: list[tuple[list[str | int], Json]] = [(["agents", "base"], base)] if base else []
    parts += [(["agents", "additional", at], each) for at, each in enumerate(more or ())]
    parts += [(["rules", at], each) for at, each in enumerate(capabilities.rules)]
    for place, part in parts:
        match part:
            case {"content": str(content)}:
                yield content.strip()
            case {"path": str(file)} if (path.parent / file).is_file():
                yield read_settings_text(path.parent / file).strip()
            case _:
                problem = "instructions need content, or a path that is there: nothing is fetched"
                raise config.error_at(path, place, problem)
