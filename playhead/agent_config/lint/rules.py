"""Lists the lint rules, each with its severity."""

from enum import StrEnum
from typing import Literal, NamedTuple

type Severity = Literal["error", "warning"]

# An error is wrong on any machine. A warning may be right on another, or in a newer Claude Code.
RULES: dict[str, Severity] = {
    "secret": "error",
    "personal-data": "error",
    "syntax": "error",
    "shape": "error",
    "missing-key": "error",
    "invalid-value": "error",
    "invalid-name": "error",
    "duplicate-name": "error",
    "too-long": "error",
    "transport": "error",
    "missing-script": "error",
    "not-executable": "error",
    "invalid-schema": "error",
    "undefined-required": "error",
    "misspelt-tool": "error",
    "tool-not-allowed": "error",
    "unknown-event": "error",
    "invalid-matcher": "error",
    "never-runs": "error",
    "possible-secret": "warning",
    "missing-command": "warning",
    "unset-variable": "warning",
    "unknown-key": "warning",
    "unknown-value": "warning",
    "unknown-tool": "warning",
    "undeclared-server": "warning",
    "unportable-name": "warning",
    "duplicate-key": "warning",
    "loose-yaml": "warning",
    "description": "warning",
    "no-effect": "warning",
    "long-timeout": "warning",
}


class SkillProfile(StrEnum):
    AGENT_SKILLS = "agent-skills"
    CLAUDE_CODE = "claude-code"


class LintFinding(NamedTuple):
    """Describes one problem in one file. The fields are the columns of every output format."""

    file: str
    # None in a cassette, where the message names the exchange.
    line: int | None
    severity: Severity
    rule: str
    message: str
