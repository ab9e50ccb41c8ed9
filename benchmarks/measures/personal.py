"""How often personal data is found where there is none.

Each recording in `../shared/traffic` and each source and text file of the installed packages is
searched, less the two libraries' own, which are full of examples. Then come made-up numbers of the
kinds that agents handle. With `SHOW_FOUND=1` each value is listed.
"""

import json
import os
import random
import sys
import sysconfig
import uuid
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measures.secrets import SUFFIXES, TRAFFIC
from playhead.project.importing import classifier
from playhead_analysis.formats import importing
from playhead_core.errors import PlayheadError
from playhead_core.personal import PersonalValues, learn

ORDINARY: dict[str, Callable[[random.Random], object]] = {
    "created": lambda chance: chance.randrange(16 * 10**8, 19 * 10**8),
    "start": lambda chance: chance.randrange(16 * 10**14, 19 * 10**14),
    "order_id": lambda chance: str(chance.randrange(10**15, 10**16)),
    "ticket": lambda chance: chance.randrange(10**9, 10**10),
    "total_tokens": lambda chance: chance.randrange(10**7),
    "version": lambda chance: ".".join(str(chance.randrange(10**size)) for size in (3, 1, 4, 3)),
    "host": lambda chance: ".".join(str(chance.randrange(256)) for _ in range(4)),
    "trace": lambda chance: str(uuid.UUID(int=chance.getrandbits(128))),
    "score": lambda chance: chance.random(),
    "when": lambda chance: (
        f"2026-03-{chance.randrange(10, 29)} 10:{chance.randrange(10, 60)} +0100"
    ),
    "row": lambda chance: " ".join(str(chance.randrange(10**4)) for _ in range(8)),
}
EACH = 2000


def figures() -> Iterator[Figure]:
    values, exchanges = PersonalValues(), 0
    for path in sorted(TRAFFIC.rglob("*")):
        with suppress(PlayheadError):
            cassette = importing.read(path, classifier())[0]
            exchanges += len(cassette.exchanges)
            learn(cassette, values)
    yield _figure(f"{exchanges} real exchanges", values)
    values, packages = PersonalValues(), Path(sysconfig.get_path("purelib"))
    files = [
        path
        for path in sorted(packages.rglob("*"))
        if path.suffix in SUFFIXES and path.is_file()
        if not {"phonenumbers", "stdnum"} & set(path.parts)
    ][::4]
    for path in files:
        values.learn(path.read_text(errors="replace"))
    yield _figure(f"{len(files):,} files of installed packages, every fourth", values)
    values, chance = PersonalValues(), random.Random(0)
    for _ in range(EACH):
        values.learn(json.dumps({key: make(chance) for key, make in ORDINARY.items()}))
    yield _figure(f"{EACH * len(ORDINARY):,} made-up ids, times, counts and versions", values)


def _figure(what: str, values: PersonalValues) -> Figure:
    for each in values.sightings if os.environ.get("SHOW_FOUND") else ():
        print(f"{each.value.kind}: {each.written}", file=sys.stderr)
    kinds = Counter(each.value.kind for each in values.sightings)
    found = ", ".join(f"{kind}: {number}" for kind, number in kinds.most_common())
    return Figure(f"Distinct values found in {what}", found or "none")
