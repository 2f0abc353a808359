"""Two texts as the words that differ, with a little of what lies around them."""

import re
from itertools import takewhile
from operator import eq

from .alignment import matches

Piece = tuple[str, str]  # "same", "removed" or "added", and the text.
_WORD = re.compile(r" ?\w{1,40}| ?[^\w\s]|\s")
_CONTEXT_CHARS = 50
_LONGEST_CHANGE_CHARS = 600
_MAX_PIECES = 60
_MAX_WORDS = 5_000


def excerpt(before: str, after: str) -> list[Piece]:
    old, new = _WORD.findall(before), _WORD.findall(after)
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    middles = [words[head : len(words) - tail][:_MAX_WORDS] for words in (old, new)]
    shared = matches(middles[0], middles[1])
    if 3 * len(shared) < min(map(len, middles)):
        shared = []  # Different texts share a few words by chance, and showing those would shred both.
    pairs = [(n, n) for n in range(head)] + [(head + a, head + b) for a, b in shared]
    pairs += [(len(old) - n, len(new) - n) for n in range(tail, 0, -1)]
    runs: list[tuple[str, list[str]]] = []
    a = b = 0
    for next_a, next_b in (*pairs, (len(old), len(new))):
        for tag, words in (
            ("removed", old[a:next_a]),
            ("added", new[b:next_b]),
            ("same", old[next_a : next_a + 1]),
        ):
            if words and runs and runs[-1][0] == tag:
                runs[-1][1].extend(words)
            elif words:
                runs.append((tag, words))
        a, b = next_a + 1, next_b + 1
    pieces = [
        (tag, _shortened(tag, "".join(words), is_first=at == 0, is_last=at == len(runs) - 1))
        for at, (tag, words) in enumerate(runs[:_MAX_PIECES])
    ]
    return pieces if len(runs) <= _MAX_PIECES else [*pieces, ("same", " … and more changes")]


def _common_start(old: list[str], new: list[str]) -> int:
    return sum(takewhile(bool, map(eq, old, new)))


def _shortened(tag: str, text: str, *, is_first: bool, is_last: bool) -> str:
    if tag != "same":
        extra = len(text) - _LONGEST_CHANGE_CHARS
        return text if extra < 40 else f"{text[:_LONGEST_CHANGE_CHARS]}… ({extra:,} more characters)"
    if len(text) <= 2 * _CONTEXT_CHARS + 3:
        return text
    return f"{'' if is_first else text[:_CONTEXT_CHARS]}…{'' if is_last else text[-_CONTEXT_CHARS:]}"
