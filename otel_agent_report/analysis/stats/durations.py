"""Many durations, kept exactly, whose percentiles can be had without sorting them all together."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from functools import partial
from itertools import chain
from math import fsum

from msgspec import Struct, field

from ..significance import quantile_of

_SEARCH_FROM = 200  # Values in a stretch. Fewer are quicker to copy and sort than to search.


class Durations(Struct, gc=False):
    _loose: "array[float]" = field(default_factory=lambda: array("d"))
    _stretches: "tuple[array[float], ...]" = ()  # Each is sorted, never changed, and may be shared.

    def extend(self, values: Sequence[float]) -> None:
        self._loose.fromlist(list(values))

    def absorb(self, other: "Durations") -> None:
        other.settle()
        self._loose += other._loose
        self._stretches += other._stretches

    def settle(self) -> None:
        """Sort what is new, if it makes a stretch."""
        if len(self._loose) >= _SEARCH_FROM:
            self._stretches += (array("d", sorted(self._loose)),)
            del self._loose[:]

    def ordered(self) -> Sequence[float]:
        if self._loose or len(self._stretches) != 1:
            self._stretches = (array("d", sorted(chain(self._loose, *self._stretches))),)
            del self._loose[:]
        return self._stretches[0]

    def total(self) -> float:
        return fsum(chain(self._loose, *self._stretches))

    def quantiles(self, shares: Sequence[float]) -> list[float]:
        self.settle()
        rest = sorted(self._loose)
        ranked: Callable[[int], float] = rest.__getitem__
        count = len(rest)
        if self._stretches:
            ranked = partial(_ranked, [*self._stretches, rest])
            count += sum(map(len, self._stretches))
        return [quantile_of(ranked, count, share) for share in shares]


def _ranked(stretches: Sequence[Sequence[float]], rank: int) -> float:
    """Quickselect, over sorted stretches."""
    windows = [(stretch, 0, len(stretch)) for stretch in stretches]
    while True:
        stretch, start, stop = max(windows, key=lambda window: window[2] - window[1])
        pivot = stretch[(start + stop) // 2]
        below = [(each, low, bisect_left(each, pivot, low, high)) for each, low, high in windows]
        if rank >= _size(below):
            above = [(each, bisect_right(each, pivot, low, high), high) for each, low, high in windows]
            if (rank := rank - _size(windows) + _size(above)) < 0:
                return pivot
            below = above
        windows = [window for window in below if window[1] < window[2]]


def _size(windows: Sequence[tuple[object, int, int]]) -> int:
    return sum(high - low for _, low, high in windows)
