"""How far a figure changed from its baseline. `compare`, `check` and `stats --against` all judge by this.

A figure's values on the two sides are a `Difference`. `judge` gives each of several an interval, and a
figure has risen or fallen only if its interval leaves out zero.
"""

from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, compress, repeat
from math import ceil, dist, floor, fsum, inf, sqrt
from operator import eq, ge, gt
from statistics import NormalDist, fmean
from typing import Any, TypeVar

CHANCE = 0.05  # How often a whole command may find something worse when nothing has changed.
_MAX_TAIL = 0.025  # No interval is narrower than 95%.
_MAX_GROWTH = 100  # `size_for` looks no further than this many times the present size.
Interval = tuple[float, float]
K = TypeVar("K")


def quantile(ordered: Sequence[float], share: float) -> float:
    """Interpolated between the two nearest values, as DuckDB's `quantile_cont` and NumPy do."""
    rank, fraction = divmod((len(ordered) - 1) * share, 1)
    below = ordered[int(rank)]
    return below + (ordered[int(rank) + 1] - below) * fraction if fraction else below


class Difference:
    before: float
    after: float
    size: int  # The cases, or else the runs of the smaller side.
    varies: bool  # If not, chance has nothing to work on.
    is_rate = False
    unit = 1.0  # What a margin is a share of: 1 for a rate, else the size of the baseline's values.

    def interval(self, z: float, times: float = 1) -> Interval:
        """For `after - before`, at *z* standard errors, had there been *times* as many values like these."""
        raise NotImplementedError


class _Moments:
    def __init__(self, values: Sequence[float]) -> None:
        self.count, self.mean = len(values), fmean(values)
        self.squares = dist(values, [self.mean] * self.count) ** 2

    def with_added(self, added: Interval, times: float) -> tuple[float, float]:
        """The mean and its variance, with two more values."""
        count = self.count * times
        mean = (self.mean * count + sum(added)) / (count + 2)
        squares = self.squares * times + count * (self.mean - mean) ** 2
        return mean, (squares + sum((value - mean) ** 2 for value in added)) / (count + 2) ** 2


class _Means(Difference):
    """A plain interval is far too narrow where few values differ, so two made-up extreme values are added."""

    def __init__(self, olds: Sequence[float], news: Sequence[float], *, is_rate: bool) -> None:
        self.before, self.after, self.is_rate = fmean(olds), fmean(news), is_rate
        self.size = min(len(olds), len(news))
        self.unit = 1 if is_rate else fmean(map(abs, olds)) or 1

    def interval(self, z: float, times: float = 1) -> Interval:
        # Extremes as large as those seen are enough to show a change. To rule one out, they must be as
        # large as one that these runs may have missed. For booleans the two are the same.
        seen, possible = (self._estimate(z, times, unit) for unit in (0, self.unit))
        lows, highs = (
            [mean + way * z * sqrt(variance) for mean, variance in (seen, possible)] for way in (-1, 1)
        )
        low, high = lows[0] if lows[0] > 0 else min(lows), highs[0] if highs[0] < 0 else max(highs)
        return (max(low, -1), min(high, 1)) if self.is_rate else (low, high)

    def _estimate(self, z: float, times: float, least_range: float) -> tuple[float, float]:
        """The difference and its variance, with added values that span at least *least_range*."""
        raise NotImplementedError


class Paired(_Means):
    """Each case's runs before and after, averaged. For booleans, Bonett and Price's interval, or wider."""

    def __init__(self, cases: Collection[tuple[Sequence[float], Sequence[float]]]) -> None:
        olds, news = ([fsum(case[side]) / len(case[side]) for case in cases] for side in (0, 1))
        super().__init__(olds, news, is_rate={*chain.from_iterable(chain(*cases))} <= {0, 1})
        self.gaps = [round(new - old, 12) for old, new in zip(olds, news, strict=True)]
        self._gaps = _Moments(self.gaps)
        self._largest = round(max(max(max(new) - min(old), max(old) - min(new)) for old, new in cases), 12)
        self.varies = self._largest > 0

    def _estimate(self, z: float, times: float, least_range: float) -> tuple[float, float]:
        largest = max(self._largest, least_range)
        mean, variance = self._gaps.with_added((-largest, largest), times)
        # Where many cases differ, the two are too few. This floor agrees with McNemar's test.
        count = self.size * times
        least = self._gaps.squares * times * count / max(count - z * z, 1) / (count + 2) ** 2
        return mean, max(variance, least)


class Unpaired(_Means):
    """The values of unrelated runs. For booleans this is Agresti and Caffo's interval, or wider."""

    def __init__(self, olds: Sequence[float], news: Sequence[float], *, is_rate: bool = False) -> None:
        values = {*olds, *news}
        super().__init__(olds, news, is_rate=is_rate or values <= {0, 1})
        self._sides = _Moments(olds), _Moments(news)
        self._pooled_variance = _Moments([*olds, *news]).squares / (len(olds) + len(news))
        self._ends = min(values), max(values)
        self.varies = round(max(values) - min(values), 12) > 0

    def _estimate(self, z: float, times: float, least_range: float) -> tuple[float, float]:
        if not (self.varies or least_range):
            return 0, 0
        low, high = self._ends
        added = (min(low, 0), max(high, min(low, 0) + least_range)) if least_range else (low, high)
        (old, old_variance), (new, new_variance) = (side.with_added(added, times) for side in self._sides)
        # A small side may vary little by chance. If nothing changed, both vary as all the values do.
        pooled = self._pooled_variance * sum(1 / (side.count * times + 1) for side in self._sides)
        return new - old, max(old_variance + new_variance, pooled)


def pooled_rates(*sides: Collection[tuple[int, int]]) -> Unpaired:
    """The share of all calls that failed, from each run's errors and calls: a run's calls fail together."""

    def values(runs: Collection[tuple[int, int]]) -> list[float]:
        errors, calls = map(sum, zip(*runs, strict=True))
        rate = errors / calls  # The mean of these values, whose spread is that of the ratio.
        return [rate + (failed - rate * count) * len(runs) / calls for failed, count in runs]

    return Unpaired(*map(values, sides), is_rate=True)


class Calls:
    """The value of each call, such as its duration, and the run that made it."""

    def __init__(self, values: Sequence[float], runs: Sequence[Hashable]) -> None:
        self.ordered, self.sizes = array("d", sorted(values)), Counter(runs)
        self._values, self._runs = values, runs

    def means(self) -> list[float]:
        """Of each run."""
        totals = dict.fromkeys(self.sizes, 0.0)
        for run, value in zip(self._runs, self._values, strict=True):
            totals[run] += value
        return [total / self.sizes[run] for run, total in totals.items()]

    def counts(self, test: Callable[[float, float], bool], cutoff: float) -> Iterator[int]:
        """For each run of `sizes`, how many of its values meet *test* against *cutoff*."""
        found = Counter(compress(self._runs, map(test, self._values, repeat(cutoff))))
        return map(found.get, self.sizes, repeat(0))


class Quantiles(Difference):
    """A quantile of the durations of calls.

    If nothing changed, each side has its share of the slowest calls. The interval holds the shifts of one
    side under which that is so. Its width comes from whole runs, since a run's calls are slow together.
    """

    def __init__(self, before: Calls, after: Calls, share: float) -> None:
        self._old, self._new = before.ordered, after.ordered
        olds, news = len(before.sizes), len(after.sizes)
        self.before, self.after = quantile(self._old, share), quantile(self._new, share)
        self.size = min(olds, news)
        pooled = sorted(self._old + self._new)
        self.varies = pooled[0] < pooled[-1]
        self._slowest = max(round(len(pooled) * (1 - share)), 1)
        cutoff, rate = pooled[-self._slowest], self._slowest / len(pooled)
        start, end = bisect_left(pooled, cutoff), bisect_right(pooled, cutoff)
        tied = (self._slowest - len(pooled) + end) / (end - start)  # Calls at the cutoff count in part.
        alike = Counter[tuple[int, int, int]]()  # Runs, by their calls: all, above the cutoff, and at it.
        for side in (before, after):
            at_cutoff = side.counts(eq, cutoff) if tied < 1 else repeat(0)
            above = side.counts(gt if tied < 1 else ge, cutoff)
            alike.update(zip(side.sizes.values(), above, at_cutoff, strict=False))
        squares, cubes = (
            fsum(
                runs * (above + tied * at - rate * size) ** power for (size, above, at), runs in alike.items()
            )
            for power in (2, 3)
        )
        self._expected = rate * len(self._new)
        self._spread = sqrt(squares * olds * news / ((olds + news) * (olds + news - 1)))
        self._skew = squares and cubes / squares * (olds - news) / (olds + news)

    def interval(self, z: float, times: float = 1) -> Interval:
        old, new, slowest = self._old, self._new, self._slowest
        skew = self._skew * (z * z - 1) / 6  # Cornish and Fisher's term, for sides of unequal size.
        most = ceil(self._expected + z * self._spread + max(skew, 0) + 0.5)
        least = floor(self._expected - z * self._spread + min(skew, 0) - 0.5)
        low = new[-most] - old[most - slowest - 1] if most <= min(slowest, len(new)) else -inf
        high = new[-least - 1] - old[least - slowest] if least >= max(0, slowest - len(old)) else inf
        shift = self.after - self.before
        return max(min(low, shift), -self.before), max(high, shift)


@dataclass(frozen=True)
class Change:
    difference: Difference
    z: float
    low: float
    high: float

    @property
    def way(self) -> int:
        """1 if the figure rose beyond chance, -1 if it fell, else 0."""
        return (self.low > 0) - (self.high < 0)

    def size_for(self, is_settled: Callable[[float, float], bool]) -> int | None:
        """About how many cases like these it takes for the interval to meet *is_settled*."""
        size = present = self.difference.size
        while (size := ceil(size * 1.02)) <= max(present, 100) * _MAX_GROWTH:
            if is_settled(*self.difference.interval(self.z, size / present)):
                return size if size < 100 else int(float(f"{size:.2g}"))
        return None

    def as_entry(self) -> dict[str, Any]:
        """An end of the interval that the runs leave open is None."""
        ends = [None if abs(end) == inf else round(end, 8) for end in (self.low, self.high)]
        before, after = round(self.difference.before, 8), round(self.difference.after, 8)
        return {"before": before, "after": after, "interval": ends, "is_rate": self.difference.is_rate}


def judge(differences: Mapping[K, Difference], chance: float = CHANCE) -> dict[K, Change]:
    """Intervals so wide that, with nothing changed, the chance that any lies above 0 is at most *chance*."""
    # Bonferroni's correction. The half leaves room for the error of the normal approximation.
    tail = chance / (sum(each.varies for each in differences.values()) + 0.5)
    z = NormalDist().inv_cdf(1 - min(tail, _MAX_TAIL))
    return {key: Change(each, z, *each.interval(z)) for key, each in differences.items()}
