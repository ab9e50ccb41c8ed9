"""Defines `playhead schema` and `playhead noise`, which print reference material."""

import json
import sys
from enum import StrEnum
from typing import Annotated

import typer

from playhead.cli.data import emit


class Kind(StrEnum):
    RULES = "rules"
    SUITE = "suite"
    SCENARIO = "scenario"
    MOCK = "mock"
    SCRIPT = "script"
    FAULTS = "faults"
    BASELINE = "baseline"


def schema(kind: Annotated[Kind, typer.Argument(metavar="KIND", help="The kind of file.")]) -> None:
    """Print the JSON Schema of a kind of file, for editors."""
    from playhead.scenarios.scenario import schema_of

    emit(json.dumps(schema_of(kind), indent=2) + "\n")


def noise() -> None:
    """Print the rules of known noise in tools' results.

    The built-in table comes first, and then the rules that your settings add or change.
    """
    from playhead.project import settings
    from playhead_core.equivalence.results.noise import TABLE, users_rules

    own = settings.load().noise
    users_rules(own)
    lines = ["", "# From your settings"] if own else []
    for name, rule in own.items():
        lines += ["", f"[tool.playhead.noise.{json.dumps(name, ensure_ascii=False)}]"]
        lines += [f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in rule.items()]
    # TOML is UTF-8 in any locale.
    sys.stdout.buffer.write(TABLE.read_bytes() + "".join(f"{line}\n" for line in lines).encode())
