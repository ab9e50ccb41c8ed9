"""`lint` and `scrub`: secrets in cassettes that exist already."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import typer

from playhead import paths
from playhead.cli import options
from playhead.cli.data import PathsArgument
from playhead.console import say
from playhead_core.errors import Exit, PlayheadError
from playhead_core.words import count, printable

if TYPE_CHECKING:
    from playhead_core.cassette import Cassette
    from playhead_core.cassette.audit import Leak
    from playhead_core.secrets import Secrets

type _Remedy = Callable[[Path, "Cassette", "Secrets", list["Leak"]], None]


def lint(path: PathsArgument = None, secret: options.Secret = None) -> None:
    """Find secrets in cassettes. Exits 1 if there are any."""

    def report(file: Path, _cassette: "Cassette", _secrets: "Secrets", found: list["Leak"]) -> None:
        for leak in found:
            print(printable(f"{file}: {leak.kind} in {leak.place}"), flush=True)

    leaking, code = _audit(path, secret, report)
    if leaking:
        say(f"secrets in {count(leaking, 'cassette')}: `playhead scrub` removes them")
    raise typer.Exit(code or (Exit.DIFFERS if leaking else Exit.PASS))


def scrub(path: PathsArgument = None, secret: options.Secret = None) -> None:
    """Remove secrets from cassettes, in place. They still replay."""
    from playhead_core.cassette import save

    def rewrite(file: Path, cassette: "Cassette", secrets: "Secrets", found: list["Leak"]) -> None:
        save(cassette, file.resolve(), secrets)
        say(f"scrubbed {count(len(found), 'secret')} from {file}")

    leaking, code = _audit(path, secret, rewrite)
    if leaking:
        say("a secret that was ever committed is still in git's history: revoke it")
    raise typer.Exit(code)


def _audit(
    given: list[str] | None, patterns: list[str] | None, remedy: _Remedy
) -> tuple[int, Exit]:
    """How many cassettes leaked, and the exit code so far. A bad one does not stop the rest."""
    from playhead import settings
    from playhead_core.cassette import load
    from playhead_core.cassette.audit import leaks
    from playhead_core.secrets import Secrets

    own = settings.load({"secret": patterns}).secret
    files, leaking, code = [found.path for found in paths.find_all(given or [])], 0, Exit.PASS
    for file in files:
        try:
            cassette = load(file)
            secrets = Secrets(os.environ, [*cassette.opening.setup.secrets, *own])
            secrets.last_number = cassette.last_placeholder
            if found := leaks(cassette, secrets):
                remedy(file, cassette, secrets, found)
                leaking += 1
        except PlayheadError as error:
            say(str(error))
            code = Exit.ERROR
    if not leaking and not code:
        say(f"no secrets found in {count(len(files), 'cassette')}")
    return leaking, code
