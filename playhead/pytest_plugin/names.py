"""Tells whether a test has a cassette, where that is, and which fixtures are outside it."""

from pathlib import Path
from typing import Any

import pytest

FOLDER = "cassettes"
# Behind the `cassette` fixture, a name that a project may have given to one of its own.
RUN_FIXTURE = "_playhead_run"


def has_cassette(item: pytest.Item) -> bool:
    is_marked = item.get_closest_marker("playhead") is not None
    return is_marked or RUN_FIXTURE in getattr(item, "fixturenames", ())


def stored_in(folder: Path) -> list[Path]:
    """List the cassettes in a module's folder, in the forms that a recording gives them."""
    return [*folder.glob("*.cassette"), *folder.glob("*.cassette-text")]


def shared_fixtures(item: Any) -> "list[pytest.FixtureDef[Any]]":
    """Return the fixtures that a test shares with others, in the order of their set-up."""
    defined = item._fixtureinfo.name2fixturedefs if hasattr(item, "_fixtureinfo") else {}
    used = (each for name in getattr(item, "fixturenames", ()) for each in defined.get(name, ()))
    return [each for each in used if each.scope != "function"]


def given_name(item: pytest.Item) -> str | Path | None:
    marks = item.iter_markers("playhead")
    given = (mark.args[0] if mark.args else mark.kwargs.get("name") for mark in marks)
    return next(filter(None, given), None)


def cassette_of(item: pytest.Item) -> dict[str, object]:
    """Name a test's cassette to the engine."""
    if name := given_name(item):
        return {"name": str(name), "root": str(item.config.rootpath)}
    # Not by its node id, which depends on the root folder and on xdist's groups.
    classes = [node.name for node in item.listchain() if isinstance(node, pytest.Class)]
    return {"test": {"file": str(item.path), "name": "::".join([*classes, item.name])}}
