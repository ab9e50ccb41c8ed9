"""Names a test's files, and gathers its options, as pytest-recording does."""

import hashlib
import json
import os
import re
from collections.abc import Mapping, Set
from enum import Enum
from types import SimpleNamespace
from typing import Any

import pytest

_LONGEST_NAME = 255
# A test's options, with their functions, which the engine gets only as text.
OPTIONS = pytest.StashKey[dict[str, Any]]()
# The tests that have each `default_cassette` of each module.
_USERS = pytest.StashKey[dict[tuple[object, str], set[str]]]()


class _Settings(SimpleNamespace):
    """Stands for the `VCR` that `pytest_recording_configure` gets, to learn what that sets."""

    def register_matcher(self, *args: object, **kwargs: object) -> None:
        pass

    register_serializer = register_matcher

    def register_persister(self, persister: object) -> None:
        self.persister = persister


def default_folder(module: "os.PathLike[str]") -> str:
    folder, name = os.path.split(module)
    return os.path.join(folder, "cassettes", os.path.splitext(name)[0])


def default_name(item: pytest.Item) -> str:
    if (mark := item.get_closest_marker("default_cassette")) and mark.args:
        return str(mark.args[0])
    owner = getattr(item, "cls", None)
    return re.sub(
        r"""[<>?%*:|"'/\\]""", "-", f"{owner.__name__}.{item.name}" if owner else item.name
    )


def users_of_name(item: pytest.Item) -> set[str]:
    """Return the collected tests that share a test's `default_cassette`, for adding to."""
    users = item.config.stash.setdefault(_USERS, {})
    return users.setdefault((item.path, default_name(item)), set())


def file_of(folder: str, name: str, config: Mapping[str, Any]) -> str:
    """Return the file in which VCR keeps a test's own cassette."""
    room = _LONGEST_NAME - len(config.get("serializer", ".yaml"))
    if len(name) > room:
        digest = hashlib.md5(name.encode(), usedforsecurity=False).hexdigest()
        name = f"{name[: room - len(digest) - 3]}...{digest}"
    extension = f".{config.get('serializer', 'yaml')}"
    if transform := config.get("path_transformer"):
        name = transform(name)
    elif not name.endswith(extension):
        name += extension
    return os.path.abspath(os.path.join(config.get("cassette_library_dir") or folder, name))


def cassette_of(item: pytest.Item, request: pytest.FixtureRequest | None) -> dict[str, object]:
    """Name a test's cassette to the engine. With no `request`, no fixture has a say."""
    config: dict[str, Any] = {}
    folder, name = default_folder(item.path), default_name(item)
    mode, marks = item.config.getoption("record_mode", None), list(item.iter_markers("vcr"))
    if request:
        wanted = ("vcr_config", "vcr_cassette_dir", "default_cassette_name", "record_mode")
        given, folder, name, chosen = map(request.getfixturevalue, wanted)
        config = item.stash[OPTIONS] = _from_hooks(item.config) | dict(given or {})
        # The fixture's default leaves the choice to `playhead_mode`.
        mode = chosen if mode or chosen != "none" else None
    for mark in reversed(marks):
        config.update(mark.kwargs)
    extras = (os.path.join(folder, each) for mark in marks for each in mark.args)
    test = {
        "file": file_of(folder, str(name), config),
        "extra_files": [*map(os.path.abspath, extras)],
        "config": config,
        "mode": mode,
        "shared": len(users_of_name(item)) > 1,
        "lenient": item.config.getini("playhead_vcr_lenient"),
    }
    return {"vcr": json.loads(json.dumps(test, default=_as_json, skipkeys=True))}


def _from_hooks(config: pytest.Config) -> dict[str, Any]:
    settings = _Settings()
    try:
        config.hook.pytest_recording_configure(config=config, vcr=settings)
    except Exception:
        # It needs VCR itself. A new recording says that it did not run.
        settings.pytest_recording_configure = True
    return vars(settings)


def _as_json(value: object) -> object:
    if isinstance(value, Enum):
        return value.value
    return list(value) if isinstance(value, Set) else repr(value)
