"""Statistics for `c` passes in `n` trials. A test holds them equal to those in sql/macros.sql."""

from math import comb, sqrt

Z_95 = 1.959964


def pass_at_k(n: int, c: int, k: int) -> float | None:
    """The chance that any of `k` trials passes. None unless `k` is from 1 to `n`."""
    _check(n, c)
    return (comb(n, k) - comb(n - c, k)) / comb(n, k) if 1 <= k <= n else None


def pass_hat_k(n: int, c: int, k: int) -> float | None:
    """The chance that all of `k` trials pass. None unless `k` is from 1 to `n`."""
    _check(n, c)
    return comb(c, k) / comb(n, k) if 1 <= k <= n else None


def wilson(n: int, c: int, z: float = Z_95) -> tuple[float, float]:
    """The Wilson interval of the pass rate; 0 and 1 with no trials."""
    _check(n, c)
    return _low(n, c, z), 1 - _low(n, n - c, z)


def _low(n: int, c: int, z: float) -> float:
    return (c + z * z / 2 - z * sqrt(c / n * (n - c) + z * z / 4)) / (n + z * z) if c else 0.0


def _check(n: int, c: int) -> None:
    if not 0 <= c <= n:
        raise ValueError("expected the trials first, and then how many passed")
