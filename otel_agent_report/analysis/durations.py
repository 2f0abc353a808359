"""Many durations, kept exactly, whose percentiles can be had without sorting them all together."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import chain
from math import fsum

from .chance import quantile_of

_SEARCH_FROM = 200  # Values in a stretch. Shorter ones are quicker to merge than to search.


class Durations:
    __slots__ = ("_stretches", "_unsorted")

    def __init__(self) -> None:
        self._stretches: list[array[float]] = []  # Each is sorted, never changed, and may be shared.
        self._unsorted = array("d")

    def __len__(self) -> int:
        return len(self._unsorted) + sum(map(len, self._stretches))

    def extend(self, values: Sequence[float]) -> None:
        self._unsorted.fromlist(list(values))

    def absorb(self, other: "Durations") -> None:
        other.settle()
        self._stretches += other._stretches

    def settle(self) -> None:
        """Sort what is new."""
        if self._unsorted:
            self._stretches.append(array("d", sorted(self._unsorted)))
            del self._unsorted[:]

    def ordered(self) -> Sequence[float]:
        self.settle()
        if len(self._stretches) != 1:
            self._stretches = [array("d", sorted(chain(*self._stretches)))]
        return self._stretches[0]

    def total(self) -> float:
        return fsum(chain(self._unsorted, *self._stretches))

    def quantile(self, share: float) -> float:
        self.settle()
        count = len(self)
        is_few = count < _SEARCH_FROM * len(self._stretches)
        return quantile_of(self.ordered().__getitem__ if is_few else self._ranked, count, share)

    def _ranked(self, rank: int) -> float:
        """Quickselect, over sorted stretches."""
        windows = [(stretch, 0, len(stretch)) for stretch in self._stretches]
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
