"""Quantiles, and whether a difference between two samples is more than chance."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from math import erfc, exp, lgamma, sqrt


def quantile(ordered: Sequence[float], share: float) -> float:
    """Interpolated between the two nearest values, as DuckDB's `quantile_cont` and NumPy do."""
    rank, fraction = divmod((len(ordered) - 1) * share, 1)
    below = ordered[int(rank)]
    return below + (ordered[int(rank) + 1] - below) * fraction if fraction else below


def mann_whitney_p(before: Sequence[float], after: Sequence[float]) -> float:
    """The two-sided p-value of the Mann-Whitney test on two ordered samples, by its normal approximation."""
    pairs, count = len(before) * len(after), len(before) + len(after)
    wins = sum(map(bisect_left, repeat(before), after)) + sum(map(bisect_right, repeat(before), after))
    ties = sum(size**3 - size for size in Counter([*before, *after]).values())
    variance = pairs / 12 * (count + 1 - ties / (count * (count - 1)))
    return erfc(abs(wins - pairs) / 2 / sqrt(2 * variance)) if variance > 0 else 1.0


def fisher_p(hits_before: int, before: int, hits_after: int, after: int) -> float:
    """The one-sided p-value of Fisher's exact test: as many hits after, or more, if the rate is the same."""
    hits = hits_before + hits_after
    ways = _log_choose(before + after, hits)
    return sum(
        exp(_log_choose(after, number) + _log_choose(before, hits - number) - ways)
        for number in range(hits_after, min(hits, after) + 1)
    )


def _log_choose(total: int, chosen: int) -> float:
    return lgamma(total + 1) - lgamma(chosen + 1) - lgamma(total - chosen + 1)
