"""Two texts as the words that differ, with a little of what lies around them."""

import re
from itertools import groupby
from typing import Any, NamedTuple

from ..._compare import NOISE, PLACEHOLDER, common_start
from .alignment import matches

_WORD = re.compile(r"\w{1,40}|\s+|.", re.DOTALL)
_INVISIBLE = re.compile("[\\s\u00ad\u200b-\u200f\u2060\ufeff]")
_SYMBOLS = {" ": "·", "\n": "\\n", "\t": "\\t", "\r": "\\r"}
_CONTEXT_CHARS = 50
_LONGEST_CHANGE_CHARS = 600
_MAX_CHANGES = 30
_BRIEF_CONTEXT_CHARS, _BRIEF_CHARS = 25, 80
_MAX_WORDS = 20_000


class Piece(NamedTuple):
    is_changed: bool
    text: str


def excerpts(before: str, after: str, *, ignore_noise: bool = True) -> tuple[list[Piece], list[Piece]]:
    """The pieces of each text. Noise counts as the same on both sides, unless it is what is asked for."""
    (old, old_keys), (new, new_keys) = _words(before, ignore_noise), _words(after, ignore_noise)
    stretches: list[tuple[bool, str, str]] = []
    a = b = 0
    for next_a, next_b in (*_equal_words(old_keys, new_keys), (len(old), len(new))):
        if (a, b) != (next_a, next_b):
            if len(stretches) > 1 and stretches[-2][0] and stretches[-1][1] == " ":
                stretches[-1] = (True, " ", " ")  # Changed words in a row are one change.
            stretches.append((True, "".join(old[a:next_a]), "".join(new[b:next_b])))
        if next_a < len(old):
            stretches.append((False, old[next_a], new[next_b]))
        a, b = next_a + 1, next_b + 1
    joined = []
    for is_changed, members in groupby(stretches, lambda stretch: stretch[0]):
        _, olds, news = zip(*members, strict=True)
        joined.append((is_changed, "".join(olds), "".join(news)))
    sides: tuple[list[Piece], list[Piece]] = ([], [])
    for at, (is_changed, *texts) in enumerate(joined[: 2 * _MAX_CHANGES]):
        is_invisible = is_changed and _INVISIBLE.sub("", texts[0]) == _INVISIBLE.sub("", texts[1])
        for side, text in zip(sides, texts, strict=True):
            if not is_changed:
                side.append(Piece(False, _context(text, is_first=at == 0, is_last=at == len(joined) - 1)))
            elif text:
                side.append(Piece(True, _shortened(_visible(text) if is_invisible else text)))
    if len(joined) > 2 * _MAX_CHANGES:
        for side in sides:
            side.append(Piece(False, " … and more changes"))
    return sides


def brief(change: dict[str, Any]) -> tuple[str, str]:
    """A change's two texts for one line, from shortly before the first character that differs."""
    texts = change["before"] or "", change["after"] or ""
    start = common_start(*texts) - _BRIEF_CONTEXT_CHARS
    start = start if start > _BRIEF_CONTEXT_CHARS else 0
    end = start + _BRIEF_CHARS
    before, after = ("…" * bool(start) + text[start:end] + "…" * (len(text) > end) for text in texts)
    return before, after


def _words(text: str, ignore_noise: bool) -> tuple[list[str], list[str]]:
    """The words, and what each is compared by."""
    words: list[str] = []
    keys: list[str] = []
    end = 0
    for noise in NOISE.finditer(text):
        between = _WORD.findall(text, end, noise.start())
        words += [*between, noise[0]]
        keys += [*between, PLACEHOLDER if ignore_noise else noise[0]]
        end = noise.end()
    rest = _WORD.findall(text, end)
    return words + rest, keys + rest


def _equal_words(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    head = common_start(old, new)
    tail = common_start(old[head:][::-1], new[head:][::-1])
    middles = [words[head : len(words) - tail][:_MAX_WORDS] for words in (old, new)]
    shared = matches(middles[0], middles[1])
    fewest_words = min(len(each) - each.count(" ") for each in middles)
    if 3 * sum(middles[0][a] != " " for a, _ in shared) < fewest_words:
        shared = []  # Unrelated texts share a few words by chance, and showing those would shred both.
    return [
        *((n, n) for n in range(head)),
        *((head + a, head + b) for a, b in shared),
        *((len(old) - n, len(new) - n) for n in range(tail, 0, -1)),
    ]


def _visible(text: str) -> str:
    return _INVISIBLE.sub(lambda match: _SYMBOLS.get(match[0], f"\\u{ord(match[0]):04x}"), text)


def _shortened(text: str) -> str:
    extra = len(text) - _LONGEST_CHANGE_CHARS
    return text if extra < 40 else f"{text[:_LONGEST_CHANGE_CHARS]}… ({extra:,} more characters)"


def _context(text: str, *, is_first: bool, is_last: bool) -> str:
    if len(text) <= 2 * _CONTEXT_CHARS + 3:
        return text
    return f"{'' if is_first else text[:_CONTEXT_CHARS]}…{'' if is_last else text[-_CONTEXT_CHARS:]}"
