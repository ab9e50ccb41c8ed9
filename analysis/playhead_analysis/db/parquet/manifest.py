"""The file that says which parts make an export, and whether all of them are in place."""

import os
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from playhead_core.errors import PlayheadError
from playhead_core.files import replacing

# Spark, Trino and Arrow skip a name that begins so.
NAME = "_playhead.json"

# A table's folder, perhaps a partition's, and the file: never a way out of the export.
type _Part = Annotated[str, msgspec.Meta(pattern=r"^\w+/(\w+=[\w-]+/)?[\w-]+\.parquet$")]


class Manifest(msgspec.Struct):
    format: Literal[1]
    # False while one export takes the place of another. The parts are then those of both.
    complete: bool
    # With the size of each.
    parts: dict[_Part, int]

    def save(self, folder: Path) -> None:
        with replacing(folder / NAME) as file:
            file.write(msgspec.json.format(msgspec.json.encode(self)) + b"\n")


def is_export(folder: str | Path) -> bool:
    return os.path.isfile(os.path.join(folder, NAME))


def read(folder: Path) -> Manifest:
    try:
        return msgspec.json.decode((folder / NAME).read_bytes(), type=Manifest)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise PlayheadError(f"{folder / NAME} is damaged, or a later release's: {error}") from None
