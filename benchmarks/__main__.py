"""Measure Playhead beside its peers, and print the table."""

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

_MET = {True: "met", False: "**not met**", None: ""}


def main() -> None:
    found = pkgutil.iter_modules([str(Path(__file__).with_name("measures"))])
    known = [module.name for module in found]
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(known)}")
    names = parser.parse_args().names or known
    if unknown := set(names) - set(known):
        parser.error(f"there is no {', '.join(unknown)}")
    print("| Measure | Measured | Ratio | Target | |\n|-|-|-|-|-|")
    for name in names:
        for figure in import_module(f"benchmarks.measures.{name}").figures():
            print("|", " | ".join([*figure[:-1], _MET[figure.is_met]]), "|", flush=True)


if __name__ == "__main__":
    main()
