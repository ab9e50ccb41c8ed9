"""Playhead's own messages. They go to stderr, since stdout is the agent's or the data's."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from playhead_core.errors import Exit, PlayheadError
from playhead_core.words import printable


def say(message: str) -> None:
    first, *rest = printable(message).split("\n")
    # A closed stderr must not stop a recording.
    with suppress(OSError):
        sys.stderr.write("".join([f"playhead: {first}\n", *(f"  {line}\n" for line in rest)]))
        sys.stderr.flush()


@contextmanager
def exiting_on_error() -> Iterator[None]:
    try:
        yield
    except PlayheadError as error:
        say(str(error))
        sys.exit(Exit.ERROR)
    except OSError as error:
        say(f"{os.fsdecode(error.filename)}: {error.strerror}" if error.filename else str(error))
        sys.exit(Exit.ERROR)


def say_cut_off(path: Path) -> None:
    """For a cassette with no closing record."""
    say(f"{path} is a recording that did not finish; using what it holds")
