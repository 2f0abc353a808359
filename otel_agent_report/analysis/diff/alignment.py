"""Pairing the items of two lists while keeping their order."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

Pair = tuple[int | None, int | None]
Keys = tuple[Sequence[Hashable], Sequence[Hashable]]
_WINDOW = 120  # difflib's time grows with the cube of a repetitive stretch, and a loop's turns are one.


def align(*levels: Keys) -> Iterator[Pair]:
    """Places in two lists, None where an item is in one alone.

    Each level has a key for each item of both lists. Items with equal keys on the first level are paired
    first; between those, items with equal keys on the next.
    """
    yield from _align(levels, range(len(levels[0][0])), range(len(levels[0][1])))


def _align(levels: Sequence[Keys], a: range, b: range) -> Iterator[Pair]:
    if not (levels and a and b):
        yield from ((place, None) for place in a)
        yield from ((None, place) for place in b)
        return
    (olds, news), *rougher = levels
    done_a = done_b = 0
    for x, y in matches(olds[a.start : a.stop], news[b.start : b.stop]):
        yield from _align(rougher, a[done_a:x], b[done_b:y])
        yield a[x], b[y]
        done_a, done_b = x + 1, y + 1
    yield from _align(rougher, a[done_a:], b[done_b:])


def matches(first: Sequence[Hashable], second: Sequence[Hashable]) -> list[tuple[int, int]]:
    """The places of equal items, rising in both lists."""
    found: list[tuple[int, int]] = []
    in_first, in_second = set(first), set(second)
    # What the other list lacks cannot match. Leaving it out lets a window reach across a long insertion.
    places_a = [place for place, item in enumerate(first) if item in in_second]
    places_b = [place for place, item in enumerate(second) if item in in_first]
    items_a, items_b = [first[place] for place in places_a], [second[place] for place in places_b]
    a = b = 0
    while a < len(items_a) and b < len(items_b):
        if items_a[a] == items_b[b]:
            pairs = [(0, 0)]
        else:
            matcher = SequenceMatcher(
                None, items_a[a : a + _WINDOW], items_b[b : b + _WINDOW], autojunk=False
            )
            pairs = [(x + n, y + n) for x, y, size in matcher.get_matching_blocks() for n in range(size)]
        found += [(places_a[a + x], places_b[b + y]) for x, y in pairs]
        if pairs:
            a, b = a + pairs[-1][0] + 1, b + pairs[-1][1] + 1
        elif len(items_a) - a > len(items_b) - b:
            a += _WINDOW
        else:
            b += _WINDOW
    return found
