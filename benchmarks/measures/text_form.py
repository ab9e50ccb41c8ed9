"""How much of a cassette changes in a diff, in the text form against JSON lines.

Each recording in `../shared/traffic` that has a stream is given a frame an event. Its "second
recording" has other timings, Unix times and ids. An id is any word of 20 characters or more with
both digits and letters, wherever it stands, whatever the text form itself looks for.
"""

import difflib
import random
import re
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from benchmarks.figures import Figure
from benchmarks.measures.secrets import TRAFFIC
from playhead.project.importing import classifier
from playhead_analysis.formats import importing
from playhead_core.cassette import Cassette, save
from playhead_core.errors import PlayheadError
from playhead_core.exchange import Frame, body_bytes, parse_body
from playhead_core.streams import framing

_VARYING = re.compile(
    rb"\b(?=[\w+/]*\d)(?=[\w+/]*[A-Z]|\w*[a-f]\d+[a-f])[\w+/]{20,}|\b1[78]\d{8}\b"
)


def figures() -> Iterator[Figure]:
    runs = []
    for path in sorted(TRAFFIC.rglob("*")):
        with suppress(PlayheadError):
            run = importing.read(path, classifier())[0]
            if any(framing.sniff(each.reply) is not framing.WHOLE for each in run.exchanges):
                runs.append(run)
    if not runs:
        return
    pairs = [(_recorded(run, 1), _recorded(run, 2)) for run in runs]
    ours, theirs = (
        [line for pair in pairs for line in _changed(*pair, form)]
        for form in ("cassette-text", "jsonl")
    )
    exchanges = sum(len(run.exchanges) for run in runs)
    what = f"a second recording changes, in {len(runs)} runs of {exchanges} exchanges"
    for unit, size in (("Lines", len), ("Characters", lambda lines: sum(map(len, lines)))):
        ratio = f"{size(ours) / size(theirs):.3g}×"
        yield Figure(f"{unit} that {what}", f"{size(ours):,} against {size(theirs):,}", ratio)
    above = [line for line in ours if not line.startswith(('{"at_ms"', '{"opening"'))]
    yield Figure("Of those lines, the ones above `varying`", str(len(above)))


def _recorded(run: Cassette, take: int) -> Cassette:
    def other(found: re.Match[bytes]) -> bytes:
        chance = random.Random(found[0] * take)
        return found[0][:-6] + bytes(chance.choices(b"0123456789", k=6))

    run, chance = deepcopy(run), random.Random(take)
    for exchange in run.exchanges:
        exchange.at_ms += chance.random()
        exchange.request.body = parse_body(_VARYING.sub(other, body_bytes(exchange.request.body)))
        kind = framing.sniff(exchange.reply)
        events = [
            kind.with_data(each, _VARYING.sub(other, each.data))
            if _VARYING.search(each.data)
            else each
            for each in framing.events(exchange.reply, kind)
        ]
        exchange.frames = [Frame(at + chance.random(), each.raw) for at, each in enumerate(events)]
        for timed in filter(None, (exchange.head, exchange.ending)):
            timed.at_ms += chance.random()
    return run


def _changed(first: Cassette, second: Cassette, extension: str) -> list[str]:
    texts = []
    with tempfile.TemporaryDirectory() as folder:
        for run in (first, second):
            save(run, path := Path(folder, f"run.{extension}"))
            texts.append(path.read_text().splitlines())
    return [line[1:] for line in [*difflib.unified_diff(*texts, n=0)][2:] if line[0] == "+"]
