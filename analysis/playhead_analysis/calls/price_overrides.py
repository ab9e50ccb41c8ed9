"""Defines the model prices that a project sets in place of the list prices."""

import math
from collections.abc import Mapping
from dataclasses import astuple, dataclass
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, ClassVar

if TYPE_CHECKING:
    from playhead_core.protocols.dialects.neutral import Usage


@dataclass(frozen=True)
class Price:
    """In US dollars for a million tokens. Cached input without a price costs what input does."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    __pydantic_config__: ClassVar[dict[str, object]] = {
        "extra": "forbid",
        "alias_generator": lambda name: name.replace("_", "-"),
        "validate_by_name": True,
    }

    def __post_init__(self) -> None:
        if not all(0 <= rate < math.inf for rate in astuple(self) if rate is not None):
            raise ValueError("a price is a number from 0 up")

    def cost_usd(self, usage: "Usage") -> float | None:
        """Price a call's tokens. Return None if a priced count is unknown or inconsistent."""
        read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
        billed = (
            (
                None if usage.input_tokens is None else usage.input_tokens - read - written,
                self.input,
            ),
            (read, self.input if self.cache_read is None else self.cache_read),
            (written, self.input if self.cache_write is None else self.cache_write),
            (usage.output_tokens, self.output),
        )
        if any(rate and (tokens is None or tokens < 0) for tokens, rate in billed):
            return None
        return sum((tokens or 0) * rate for tokens, rate in billed) / 1e6


# By a model's name, or a glob of names.
type Prices = Mapping[str, Price]


def price_of(prices: Prices, *names: str | None) -> Price | None:
    """Find the price for any of a model's names. An exact name wins, then the longest glob."""
    known = [name for name in names if name]
    exact = [name for name in known if name in prices]
    globs = [glob for glob in prices if any(fnmatchcase(name, glob) for name in known)]
    best = exact or sorted(globs, key=len, reverse=True)
    return prices[best[0]] if best else None
