"""Everything but the cassettes that the index's rows depend on, as one short name."""

import os
from collections.abc import Iterator
from functools import cache
from hashlib import blake2b
from importlib.util import find_spec

import duckdb

from playhead_analysis.calls.price_overrides import Prices

# Read by content, since a checkout or a patched install changes without a new version.
_PACKAGES = ("playhead_core", "playhead_analysis", "genai_prices")


def edition(prices: Prices) -> str:
    return blake2b(_code_digest() + repr(list(prices.items())).encode(), digest_size=8).hexdigest()


@cache
def _code_digest() -> bytes:
    digest = blake2b(duckdb.__version__.encode())
    for package in _PACKAGES:
        # Found and not imported: the list prices are slow to load.
        spec = find_spec(package)
        for folder in (spec and spec.submodule_search_locations) or ():
            for source in sorted(_sources_in(folder)):
                with open(source, "rb", buffering=0) as file:
                    digest.update(file.read())
    return digest.digest()


def _sources_in(folder: str) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name != "__pycache__"]
        yield from (os.path.join(parent, name) for name in files if name.endswith((".py", ".toml")))
