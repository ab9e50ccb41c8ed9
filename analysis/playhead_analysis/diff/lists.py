"""Lines up the lists in two JSON values, so that one inserted item is one change."""

from collections.abc import Iterator
from itertools import zip_longest

from playhead_analysis.diff.sequences import in_order, likeliest
from playhead_core import jsonvalue
from playhead_core.equivalence import MISSING
from playhead_core.jsonvalue import Json, JsonPath


def lined_up(old: Json, new: Json) -> tuple[Json, Json]:
    """Copies in which lists are equally long, with MISSING opposite an item that has no partner."""
    if isinstance(old, dict) and isinstance(new, dict):
        old, new = dict(old), dict(new)
        for key in old.keys() & new.keys():
            old[key], new[key] = lined_up(old[key], new[key])
    elif isinstance(old, list) and isinstance(new, list):
        pairs = [lined_up(*pair) for pair in _partners(old, new)]
        old, new = [item for item, _ in pairs], [item for _, item in pairs]
    return old, new


def original_path(padded: Json, path: JsonPath) -> JsonPath:
    """A path in one of those copies, as it reads in the value that was copied."""
    steps: list[str | int] = []
    for step in path:
        is_index = isinstance(step, int) and isinstance(padded, list)
        steps.append(int(step) - padded[:step].count(MISSING) if is_index else step)
        padded = jsonvalue.dig(padded, step)
    return tuple(steps)


def _partners(old: list[Json], new: list[Json]) -> Iterator[tuple[Json, Json]]:
    before, after = (
        [jsonvalue.dump(item, sort_keys=True).decode() for item in side] for side in (old, new)
    )
    equal = in_order(before, after)
    # Items stay opposite each other unless shifting them gains something.
    if len(old) == len(new) and len(equal) <= sum(map(str.__eq__, before, after)):
        yield from zip(old, new, strict=True)
        return
    pairs: list[tuple[int, int]] = []
    i = j = 0
    for next_i, next_j in [*equal, (len(old), len(new))]:
        pairs += [(i + a, j + b) for a, b in likeliest(before[i:next_i], after[j:next_j])]
        pairs.append((next_i, next_j))
        i, j = next_i + 1, next_j + 1
    i = j = 0
    for next_i, next_j in pairs:
        yield from zip_longest(old[i:next_i], new[j:next_j], fillvalue=MISSING)
        yield from zip(old[next_i : next_i + 1], new[next_j : next_j + 1], strict=True)
        i, j = next_i + 1, next_j + 1
