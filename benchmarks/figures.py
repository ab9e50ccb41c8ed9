"""What a benchmark reports. A module of benchmarks has `figures()`, which yields these."""

from typing import NamedTuple


class Figure(NamedTuple):
    measure: str
    # The two sides, from one run: "1,900 against 310 a second".
    measured: str
    ratio: str = ""
    target: str = ""
    # None where there is no target.
    is_met: bool | None = None


def at_least(measure: str, measured: str, ratio: float, target: float) -> Figure:
    return Figure(measure, measured, f"{ratio:.3g}×", f"≥ {target:g}×", ratio >= target)


def at_most(measure: str, measured: str, ratio: float, target: float) -> Figure:
    return Figure(measure, measured, f"{ratio:.3g}×", f"≤ {target:g}×", ratio <= target)
