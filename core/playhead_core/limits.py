"""Sets the limits on the size of input. Past one, Playhead refuses at once and names it."""

from playhead_core.errors import LimitError

MIB = 1 << 20
MAX_BODY_BYTES = 256 * MIB
# What compression may add to all the bodies of one file.
MAX_GROWTH_BYTES = 1024 * MIB
MAX_SETTINGS_BYTES = 4 * MIB
MAX_JSON_DEPTH = 200


def check_body_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise too_large()


def check_growth(growth: int) -> None:
    if growth > MAX_GROWTH_BYTES:
        raise LimitError(f"its bodies expand past the limit of {MAX_GROWTH_BYTES // MIB:,} MiB")


def too_large() -> LimitError:
    return LimitError(f"a body or message is over the limit of {MAX_BODY_BYTES // MIB} MiB")


def too_deep() -> LimitError:
    return LimitError(f"JSON is nested past the limit of {MAX_JSON_DEPTH} levels")
