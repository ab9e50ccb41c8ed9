"""`playhead schema`."""

import json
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
    from playhead.scenarios.schemas import schema_of

    emit(json.dumps(schema_of(kind), indent=2) + "\n")
