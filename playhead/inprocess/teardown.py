"""A test is judged before its fixtures' teardown, so its cassette says which calls are theirs."""

from pathlib import Path

from playhead_core.cassette import Cassette, load, save

_TAG = "teardown-from"


def teardown_from(cassette: Cassette) -> int | None:
    """The `seq` of the first call that was made in teardown, if any was."""
    first = cassette.header.tags.get(_TAG, "")
    return int(first) if first.isdecimal() else None


def mark_teardown(path: Path, first_seq: int) -> None:
    cassette = load(path)
    tags = cassette.header.tags
    before = tags.pop(_TAG, None)
    if first_seq < len(cassette.exchanges):
        tags[_TAG] = str(first_seq)
    if tags.get(_TAG) != before:
        save(cassette, path)
