"""How often the scrubber removes what is no credential, and how often it leaves one.

False alarms: each source and text file of the installed packages is scrubbed as a tool's result,
and each recording in `../shared/traffic`, if that is there, as an import. Every value that is
removed from a body counts, though some are keys that a package has as an example. With
`SHOW_REMOVED=1` they are listed. Misses: made-up credentials are planted between lines of that
code, in each place and spelling of `tests/support/credentials.py`. One is missed if any eight of
its characters in a row are left.
"""

import itertools
import os
import random
import sys
import sysconfig
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from benchmarks.figures import Figure, at_most
from playhead.project.importing import classifier
from playhead_analysis.formats import importing
from playhead_core.cassette.scrubbing import scrub_records
from playhead_core.cassette.writer import records_of
from playhead_core.errors import PlayheadError
from playhead_core.secrets import Secrets
from tests.support import credentials

TRAFFIC = Path(__file__).parents[3] / "shared" / "traffic"
SUFFIXES = (".py", ".pyi", ".js", ".json", ".md", ".rst", ".txt", ".toml", ".yaml", ".cfg", ".html")
ROUNDS = 3
HOSTILE = (
    *("token=", "key:", 'password="', "://a:", "@", "eyJ", "sk-", "-----BEGIN ", "<secret>"),
    *("cookie: a=b", "api_keys:\n- ", "a,password\n", "secret,"),
)


class _Watched(Secrets):
    """Remembers each value that it puts a placeholder for."""

    def __init__(self) -> None:
        super().__init__()
        self.values: dict[str, str] = {}

    def placeholder(self, value: str, kind: str, keeps_jwts: bool = False) -> str:
        self.values[value] = kind
        return super().placeholder(value, kind, keeps_jwts)


def figures() -> Iterator[Figure]:
    packages = Path(sysconfig.get_path("purelib"))
    files = sorted(path for path in packages.rglob("*") if path.suffix in SUFFIXES)
    yield _false_alarms_in_code([path for path in files if path.is_file()])
    if TRAFFIC.is_dir():
        yield _false_alarms_in_traffic()
    yield _misses([path for path in files if path.suffix == ".py"])
    yield _growth()


def _false_alarms_in_code(files: list[Path]) -> Figure:
    values = touched = size = 0
    started = time.process_time()
    for path in files:
        text, secrets = path.read_text(errors="replace"), _Watched()
        secrets.scrub_json({"role": "tool", "content": text})
        size, touched = size + len(text), touched + bool(secrets.values)
        values += _shown(path, secrets)
    speed = size / 1e6 / (time.process_time() - started)
    return Figure(
        f"Values removed from {len(files):,} files of installed packages ({size / 1e6:.0f} MB)",
        f"{values} in {touched} files, at {speed:.0f} MB a second",
        f"{touched / len(files):.2%} of files",
    )


def _false_alarms_in_traffic() -> Figure:
    values = exchanges = 0
    for path in sorted(TRAFFIC.rglob("*")):
        with suppress(PlayheadError):
            cassette, secrets = importing.read(path, classifier())[0], _Watched()
            # Real cookies and keys stand in the headers, and are rightly removed.
            for exchange in cassette.exchanges:
                exchange.request.headers = []
                if exchange.head:
                    exchange.head.headers = [
                        pair for pair in exchange.head.headers if pair[0] != "set-cookie"
                    ]
            exchanges += len(cassette.exchanges)
            list(scrub_records(records_of(cassette), secrets))
            values += _shown(path, secrets)
    return Figure(f"Values removed from {exchanges} real exchanges, cookies aside", str(values))


def _shown(path: Path, secrets: _Watched) -> int:
    for value, kind in secrets.values.items() if os.environ.get("SHOW_REMOVED") else ():
        print(f"{path}: {kind}: {value[:80]!r}", file=sys.stderr)
    return len(secrets.values)


def _misses(files: list[Path]) -> Figure:
    chance = random.Random(0)
    code = "".join(path.read_text(errors="replace") for path in chance.sample(files, 100))
    lines = code.splitlines()
    cases = [
        *itertools.product(credentials.PLACES, credentials.VALUES.values()),
        *((f"see {prefix}@@ there", credentials.made_up) for prefix in credentials.PREFIXES),
    ]
    planted = missed = 0
    for (place, make), spell in itertools.product(cases * ROUNDS, credentials.SPELLINGS.values()):
        value, at = make(chance), chance.randrange(len(lines))
        text = "\n".join([*lines[at : at + 3], credentials.planted(place, value), lines[at - 1]])
        scrubbed = Secrets().scrub_json({"role": "tool", "content": spell(text)})["content"]
        planted += 1
        if credentials.is_left(value, scrubbed):
            missed += 1
            if os.environ.get("SHOW_REMOVED"):
                print(f"missed: {spell(credentials.planted(place, value))!r}", file=sys.stderr)
    return Figure(
        f"Planted credentials that are left, in {len(credentials.PLACES)} places",
        f"{missed} of {planted:,}",
        f"{missed / planted:.2%}",
    )


def _growth() -> Figure:
    def seconds(piece: str, size: int) -> float:
        started = time.process_time()
        Secrets().scrub_text(piece * (size // len(piece)))
        return time.process_time() - started

    small, large = (sum(seconds(each, size) for each in HOSTILE) for size in (50_000, 400_000))
    measured = f"{large:.2f} s against {small:.2f} s"
    return at_most("Time to scrub eight times as much hostile text", measured, large / small, 12)
