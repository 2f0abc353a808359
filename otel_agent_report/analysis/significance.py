"""Quantiles, and whether a difference between two samples is more than chance."""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Sequence
from itertools import repeat
from math import erfc, exp, lgamma, sqrt
from operator import add

_MAX_EXACT = 100  # Above this many differences, the normal approximation is close enough.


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


def signed_rank_p(differences: Sequence[float]) -> float:
    """The two-sided p-value of Wilcoxon's signed-rank test on differences, none of which is 0.

    For differences of one size, such as between booleans, it is McNemar's test.
    """
    sizes = sorted(map(abs, differences))
    # Doubled, so that the mean rank of tied sizes is a whole number.
    ranks = [bisect_left(sizes, abs(each)) + bisect_right(sizes, abs(each)) + 1 for each in differences]
    rising = sum(rank for rank, each in zip(ranks, differences, strict=True) if each > 0)
    if len(ranks) > _MAX_EXACT:
        return erfc(abs(rising - sum(ranks) / 2) / sqrt(sum(rank**2 for rank in ranks) / 2))
    smaller = min(rising, sum(ranks) - rising)
    ways = [1] + [0] * smaller  # For each sum of ranks, how many subsets of the ranks have it.
    for rank in ranks:
        ways[rank:] = map(add, ways[rank:], ways[:])
    return min(1.0, sum(ways) / (1 << len(ranks)) * 2)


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
