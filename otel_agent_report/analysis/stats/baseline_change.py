"""Whether a figure moved from its baseline. `stats --against` and `check --baseline` both judge by this."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from math import sqrt
from statistics import fmean, pstdev

from ..significance import fisher_p, mann_whitney_p, quantile
from .tally import Group

NOISE_MS = 10
_LEVEL = 0.01  # The p-value needed. It is strict, since each tool and each model is a test of its own.
_ERROR_LEVEL = 0.05  # Looser, since errors are rare.
MIN_RATIO = 1.1  # A smaller change is not reported.
_FEW = 5


def mean_rose(before: Sequence[float], after: Sequence[float]) -> bool:
    """Whether the mean of ordered samples rose by a tenth, and by more than the baseline's spread explains.

    The spread of *after* is not used: one runaway run would widen it enough to hide itself.
    """
    old, new = fmean(before), fmean(after)
    noise = 2 * pstdev(before) * sqrt(1 / len(before) + 1 / len(after))
    # A suite of unlike tasks has a wide spread, which would hide that each of them grew.
    each_rose = len(before) == len(after) and all(
        b > a * MIN_RATIO for a, b in zip(before, after, strict=True)
    )
    return new > old * MIN_RATIO and (new - old > noise or each_rose)


def _direction(before: Sequence[float], after: Sequence[float]) -> int:
    """1, -1 or 0: whether the median of ordered samples rose or fell by a tenth, and not by chance.

    Samples too small for a test must not overlap, and one must be twice the other.
    """
    low, high = sorted((quantile(before, 0.5), quantile(after, 0.5)))
    if high <= low * MIN_RATIO:
        return 0
    if min(len(before), len(after)) < _FEW:
        is_real = (after[0] > before[-1] or before[0] > after[-1]) and high >= low * 2
    else:
        is_real = mann_whitney_p(before, after) < _LEVEL
    return (1 if quantile(after, 0.5) == high else -1) if is_real else 0


def moves(before: Group, after: Group) -> dict[str, int]:
    """The direction of each of `p50`, `p95` and `error_rate` that moved."""
    found = {}
    old, new = before.durations, after.durations
    if old and new:
        if abs(quantile(new, 0.5) - quantile(old, 0.5)) >= NOISE_MS:
            found["p50"] = _direction(old, new)
        found["p95"] = _tail_grew(old, new) - _tail_grew(new, old)
    found["error_rate"] = _errors_rose(before, after) - _errors_rose(after, before)
    return {figure: way for figure, way in found.items() if way}


def _tail_grew(old: Sequence[float], new: Sequence[float]) -> bool:
    """Whether p95 rose, and *new* has more of the slowest twentieth of all the calls than chance explains."""
    was = quantile(old, 0.95)
    if quantile(new, 0.95) <= max(was * MIN_RATIO, was + NOISE_MS):
        return False
    cutoff = quantile(sorted([*old, *new]), 0.95)
    # Try with and without the calls right at the cutoff: there may be many, as at a timeout.
    return any(
        fisher_p(len(old) - find(old, cutoff), len(old), len(new) - find(new, cutoff), len(new)) < _LEVEL
        for find in (bisect_left, bisect_right)
    )


def _errors_rose(old: Group, new: Group) -> bool:
    return (
        new.errors * old.calls > old.errors * new.calls * MIN_RATIO
        and fisher_p(old.errors, old.calls, new.errors, new.calls) < _ERROR_LEVEL
    )
