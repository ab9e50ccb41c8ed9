"""Fuzzes each parser in a process of its own, and exits 1 if any failed.

What is learnt stays in .fuzz/corpus/ for the next run. An input that fails is left in .fuzz/found/:
fix the fault, and add the input to FOUND in tests/durability/test_parsers.py.
"""

import argparse
import subprocess
import sys
from pathlib import Path

from tests.durability.parsers import PARSERS

CACHE = Path(".fuzz")


def fuzz(name: str, seconds: int) -> bool:
    corpus, found, log = CACHE / "corpus" / name, CACHE / "found", CACHE / f"{name}.log"
    for folder in (corpus, found):
        folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(PARSERS[name].seeds()):
        (corpus / f"seed-{number}").write_bytes(seed)
    options = [f"-max_total_time={seconds}", "-timeout=10", f"-artifact_prefix={found}/{name}-"]
    with log.open("wb") as output:
        harness = [sys.executable, "-m", "fuzz.harness", name, corpus, *options]
        code = subprocess.call(harness, stdout=output, stderr=output)
    last_line = log.read_text(errors="replace").splitlines()[-1]
    print(f"{name}: {f'FAILED, see {log}' if code else last_line}", flush=True)
    return not code


def main() -> None:
    command = argparse.ArgumentParser("python -m fuzz", description=__doc__)
    command.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PARSERS))
    command.add_argument("--seconds", type=int, default=20, help="for each parser")
    given = command.parse_args()
    if unknown := set(given.names) - set(PARSERS):
        command.error(f"there is no parser {min(unknown)}; there are {', '.join(PARSERS)}")
    failed = [name for name in given.names or PARSERS if not fuzz(name, given.seconds)]
    sys.exit(bool(failed))


main()
