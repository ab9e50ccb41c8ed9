"""Reads and writes the baseline file, which holds no time or path so that it rarely changes."""

import math
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, Self

import yaml
from pydantic import field_validator, model_validator

from playhead_analysis.results.outcome import CaseKey
from playhead_core import config
from playhead_core.config import ConfigModel, Text, Texts
from playhead_core.errors import PlayheadError

VERSION = 1
_HEADER = """\
# The verdicts that `playhead baseline check` accepts. `playhead baseline create` rewrites this
# file, and keeps a `note:` that you add to a case.
"""
# Text that is safe without quotes, under any reader's rules for what a word means.
_PLAIN = re.compile(r"(?!(true|false|null)$)\w[\w ./()@:,-]*", re.IGNORECASE)


class Entry(ConfigModel):
    """A scenario, by one agent with one model, over all its repeats."""

    scenario: Text
    agent: Text
    model: Text | None = None
    fingerprint: Text | None = None
    """Of what the scenario asks and asserts, so that it is still known after a rename."""
    verdict: Literal["PASS", "FAIL", "INCONCLUSIVE"]
    failed: Texts | None = None
    """The required assertions that are known to fail."""
    inconclusive: Texts | None = None
    """Those that are known to be undecided."""
    note: Text | None = None
    """Why this is accepted."""

    @field_validator("failed", "inconclusive")
    @classmethod
    def _in_order(cls, names: list[str]) -> list[str]:
        return sorted(set(names))

    @model_validator(mode="after")
    def _names_its_failures(self) -> Self:
        if (self.verdict == "FAIL") != bool(self.failed):
            raise ValueError("`verdict: FAIL` and a list of `failed` assertions go together")
        if self.verdict == "PASS" and self.inconclusive:
            raise ValueError("a case with `verdict: PASS` has no `inconclusive` assertions")
        return self

    @property
    def case(self) -> CaseKey:
        return CaseKey(self.scenario, self.agent, self.model or "")


class BaselineFile(ConfigModel):
    """The verdicts that `playhead baseline check` accepts."""

    version: int
    """Of the file's format: 1."""
    cases: list[Entry]

    @field_validator("version")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"this Playhead reads version {VERSION}; a later one needs an upgrade")
        return version

    @field_validator("cases")
    @classmethod
    def _each_once(cls, cases: list[Entry]) -> list[Entry]:
        for case, times in Counter(each.case for each in cases).most_common(1):
            if times > 1:
                raise ValueError(f"{case} is listed {times} times")
        return cases


def read(path: Path) -> list[Entry]:
    if not path.exists():
        raise PlayheadError(f"there is no baseline at {path}: `playhead baseline create` makes one")
    return config.load(path, BaselineFile).cases


def as_text(entries: Iterable[Entry]) -> str:
    cases = [each.model_dump(exclude_none=True) for each in sorted(entries, key=lambda e: e.case)]
    document = {"version": VERSION, "cases": cases}
    return _HEADER + yaml.dump(
        document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=math.inf
    )


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        """Indent lists below their key, as YAML formatters do."""
        super().increase_indent(flow, False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        style = None if _PLAIN.fullmatch(data) else '"'
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)
