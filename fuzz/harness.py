"""`python -m fuzz.harness NAME ARGUMENT...` hands one parser to libFuzzer, with its arguments."""

import os
import sys
from pathlib import Path

import atheris

with atheris.instrument_imports(
    include=["playhead_core", "playhead_analysis", "playhead_recorder"]
):
    from tests.durability.parsers import PARSERS

parser, scratch = PARSERS[name := sys.argv.pop(1)], Path(".fuzz", "scratch", name)


def try_input(data: bytes) -> None:
    parser.survives(data, scratch)


scratch.mkdir(parents=True, exist_ok=True)
# Waiting for the disk would take most of the time.
os.fsync = lambda _descriptor: None
atheris.Setup(sys.argv, try_input)
atheris.Fuzz()
