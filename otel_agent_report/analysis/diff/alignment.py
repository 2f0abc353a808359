"""Pairing the items of two lists while keeping their order."""

from collections.abc import Hashable, Iterator, Sequence
from difflib import SequenceMatcher

Pair = tuple[int | None, int | None]
_WINDOW = 120  # difflib's time grows with the cube of a repetitive stretch, and a loop's turns are one.


def align(
    exact: tuple[Sequence[Hashable], Sequence[Hashable]], rough: tuple[Sequence[Hashable], Sequence[Hashable]]
) -> Iterator[Pair]:
    """Places in the two lists, None where an item is in one alone.

    Items that are *exact*ly alike are paired first, and between those, items that are *rough*ly alike.
    """
    a = b = 0
    ends = (len(exact[0]), len(exact[1]))
    for stop_a, stop_b in (*matches(*exact), ends):
        between = [(a + x, b + y) for x, y in matches(rough[0][a:stop_a], rough[1][b:stop_b])]
        for next_a, next_b in (*between, (stop_a, stop_b)):
            yield from ((place, None) for place in range(a, next_a))
            yield from ((None, place) for place in range(b, next_b))
            if (next_a, next_b) != ends:
                yield next_a, next_b
            a, b = next_a + 1, next_b + 1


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
