"""The faults that a cassette was recorded with."""

from collections.abc import Sequence

from pydantic import ValidationError

from playhead_core.errors import CassetteError
from playhead_core.jsonvalue import JsonObject
from playhead_core.secrets import PLACEHOLDER
from playhead_replayer.faults.fault import Fault


def is_among(fault: Fault, recorded: Sequence[JsonObject]) -> bool:
    """A value that has had a secret scrubbed out of it can no longer be compared."""
    written = fault.as_written()
    return any(
        each.keys() == written.keys()
        and all(
            value == written[key] or PLACEHOLDER.search(str(value)) for key, value in each.items()
        )
        for each in recorded
    )


def with_recorded(given: Sequence[Fault], recorded: Sequence[JsonObject]) -> list[Fault]:
    """A fault that is given takes the place of a recorded one at its call."""
    try:
        earlier = [Fault.model_validate(each) for each in recorded]
    except ValidationError:
        raise CassetteError("the cassette has a fault that this version cannot make") from None
    return [each for each in earlier if not any(map(each.collides_with, given))] + list(given)
