"""Finds the keys and base URLs that an agent loads from a `.env` file, which CI will not have."""

import io
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from playhead.project.root import upward
from playhead_core.cassette import Cassette
from playhead_core.errors import PlayheadError
from playhead_core.files import read_settings_text
from playhead_core.hosts import address
from playhead_core.protocols import providers
from playhead_core.run_info import EnvFile, Setup
from playhead_recorder.environment import base_urls_in

_KEYS = providers.RECORDED_KEY_VARIABLES
_NAMES = (*_KEYS, *providers.BASE_URL_VARIABLES, *providers.CLOUD_SETTINGS)


def read(command: Sequence[str]) -> EnvFile:
    """Return what the files that the agent might load would add to the environment."""
    values: dict[str, str] = {}
    for path in _candidates(command):
        # Whether a broken file matters is for the agent to say.
        with suppress(OSError, PlayheadError):
            values = _values(read_settings_text(path)) | values
    added = {name: value for name, value in values.items() if name not in os.environ}
    found = EnvFile(keys=[name for name in _KEYS if name in added])
    found.cloud_settings = providers.cloud_settings_in(added)
    for name, value in added.items():
        with suppress(PlayheadError):
            found.base_urls |= base_urls_in({name: value})
    return found


def restore_missing(recorded: Cassette, command: Sequence[str]) -> None:
    """Treat what the recording's `.env` gave, and no file gives now, as if it was exported."""
    setup = recorded.header.setup
    if (then := setup.env_file) == EnvFile():
        return
    now, reached = read(command), {address(each.request.url) for each in recorded.exchanges}
    setup.keys += [name for name in then.keys if name not in now.keys]
    setup.cloud_settings = then.cloud_settings | setup.cloud_settings
    for name, url in then.base_urls.items():
        target = address(url)
        was_used = any(each.origin == target.origin for each in reached)
        if was_used and name not in now.base_urls:
            setup.base_urls.setdefault(name, url)


def check_nothing_hidden(setup: Setup) -> None:
    """Raise if a run would override the file's base URL, and so send its key to another host."""
    for name, url in setup.env_file.base_urls.items() if setup.via == "base-url" else ():
        default = providers.BASE_URL_VARIABLES[name]
        if default and url.rstrip("/") != default:
            raise PlayheadError(
                f"--via base-url would override the {name} in .env, and send its key to {default}. "
                f"Export {name} first."
            )


def _candidates(command: Sequence[str]) -> list[Path]:
    """List the files that a loader could find, upward from the working folder or the script."""
    scripts = [Path(word) for word in command[1:] if os.path.isfile(word)]
    found = []
    for start in (Path(), *(script.parent for script in scripts)):
        found += [*filter(os.path.isfile, (folder / ".env" for folder in upward(start)))][:1]
    return list(dict.fromkeys(found))


def _values(text: str) -> dict[str, str]:
    if not any(name in text for name in _NAMES):
        return {}
    from dotenv.main import resolve_variables
    from dotenv.parser import parse_stream

    # `dotenv_values` would log each line that it cannot parse.
    pairs = [(each.key, each.value) for each in parse_stream(io.StringIO(text)) if each.key]
    return {name: value for name, value in resolve_variables(pairs, False).items() if value}
