"""Tells the scrubber what a project holds: its environment, its `.env` files and its settings."""

import io
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from playhead.project.root import upward
from playhead.project.settings import Settings
from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.secrets import Secrets

# These are committed, and so hold no secret.
_TEMPLATES = (".example", ".sample", ".template", ".dist")


def project_secrets(
    settings: Settings, command: Sequence[str] = (), patterns: Sequence[str] = ()
) -> Secrets:
    """Return a scrubber that knows the project's secrets. `patterns` are a cassette's own."""
    secrets = Secrets(os.environ, dict.fromkeys([*patterns, *settings.secret]), settings.not_secret)
    for path in _all_env_files(command):
        secrets.learn_variables(variables_in(path))
    return secrets


def env_files(command: Sequence[str]) -> list[Path]:
    """Return the `.env` files that loaders find: upward from here, or from the agent's script."""
    found = []
    for start in _folders(command):
        found += [*filter(os.path.isfile, (folder / ".env" for folder in upward(start)))][:1]
    return list(dict.fromkeys(found))


def variables_in(path: Path) -> dict[str, str]:
    """Return a `.env` file's variables. Whether a broken file matters is for the agent to say."""
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    with suppress(OSError, PlayheadError):
        # `dotenv_values` would log each line that it cannot parse.
        lines = parse_stream(io.StringIO(read_settings_text(path)))
        pairs = [(each.key, each.value) for each in lines if each.key]
        return {name: value for name, value in resolve_variables(pairs, False).items() if value}
    return {}


def _all_env_files(command: Sequence[str]) -> Iterator[Path]:
    """Yield those files, the likes of `.env.local`, and any that the command names."""
    plain = env_files(command)
    folders = dict.fromkeys([*_folders(command), *(path.parent for path in plain)])
    others = [path for folder in folders for path in sorted(folder.glob(".env.*"))]
    named = [Path(word.rpartition("=")[2]) for word in command if ".env" in word]
    for path in dict.fromkeys([*plain, *others, *named]):
        if os.path.isfile(path) and path.suffix not in _TEMPLATES:
            yield path


def _folders(command: Sequence[str]) -> list[Path]:
    return [Path(), *(Path(word).parent for word in command[1:] if os.path.isfile(word))]
