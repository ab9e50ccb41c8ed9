"""Finds the keys and base URLs that an agent loads from a `.env` file, which CI will not have."""

import os
from collections.abc import Sequence
from contextlib import suppress

from playhead.project.secrets import env_files, variables_in
from playhead_core.cassette import Cassette
from playhead_core.errors import PlayheadError
from playhead_core.hosts import address
from playhead_core.protocols import providers
from playhead_core.run_info import EnvFile, Setup
from playhead_recorder.environment import base_urls_in

_KEYS = providers.RECORDED_KEY_VARIABLES


def read(command: Sequence[str]) -> EnvFile:
    """Return what the files that the agent might load would add to the environment."""
    values: dict[str, str] = {}
    for path in env_files(command):
        values = variables_in(path) | values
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
