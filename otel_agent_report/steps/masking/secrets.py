"""Running the finders over a text, and putting a mask in place of what they find."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from . import prefilter
from .environment import EnvironmentSecrets
from .fields import Found, find_named_values
from .key_blocks import find_key_blocks
from .shapes import find_by_place, find_provider_keys
from .tables import find_in_tables

MASK = "[redacted]"

_MAX_PASSES = 8
# A terminal's colour codes: raw, in JSON, or in a repr.
_COLOURS = re.compile(rb"((?>(?:(?:\x1b|(?<!\\)\\++(?:u001[bB]|x1[bB]|033))(?:\[[\d;:?]*+[A-Za-z]|\(B))+))")


class SecretFinder:
    def __init__(self) -> None:
        self.environment = EnvironmentSecrets(_find_patterns)
        self.environment.refresh()

    def may_hold_secret(self, data: bytes) -> bool:
        """False promises that nothing would be masked in *data*, nor, if it is JSON, in any string of it."""
        for rarest, needle in self.environment.needles:
            if rarest in data and data.find(needle) >= 0:
                return True
        return prefilter.may_hold_secret(data)

    def mask_text(self, text: str) -> str:
        """*text* with MASK in place of each secret; the same object if it has none."""
        data = str.encode(text, "utf-8", "surrogatepass")
        if not self.may_hold_secret(data):
            return text
        masked = _mask_patterns(_mask(data, self.environment.find) if self.environment.needles else data)
        return text if masked == data else masked.decode("utf-8", "surrogatepass")

    def mask_json(self, encoded: bytes) -> bytes:
        """The JSON stays valid, so the environment's values, which may match outside a string, are left."""
        return _mask_patterns(encoded)


def _mask_patterns(data: bytes) -> bytes:
    # A mask can change how its neighbours read, so repeat until nothing changes.
    for _ in range(_MAX_PASSES):
        if (masked := _mask(data, _find_patterns)) == data:
            break
        data = masked
    return data


def _find_patterns(data: bytes) -> Iterator[Found]:
    hint_words = prefilter.find_hint_words(data)
    yield from find_named_values(data, hint_words)
    yield from find_in_tables(data, hint_words)
    if prefilter.has_shape(data):
        yield from find_provider_keys(data, prefilter.find_key_starts(data))
        yield from find_by_place(data)
        yield from find_key_blocks(data)


def _mask(data: bytes, find: Callable[[bytes], Iterable[Found]]) -> bytes:
    """Search *data* without its colour codes, and mask what is found with the codes back in place."""
    is_coloured = any(data.find(code.encode()) >= 0 for code in prefilter.COLOUR_CODES)
    pieces = _COLOURS.split(data) if is_coloured else [data]
    texts, codes = pieces[::2], pieces[1::2]
    code_places = list(accumulate(map(len, texts[:-1])))
    shifts = [0, *accumulate(map(len, codes))]

    masked: list[bytes] = []
    reached = 0
    for start, end, *quote in sorted(find(b"".join(texts))):
        first, last = bisect_right(code_places, start), bisect_left(code_places, end)
        if start + shifts[first] >= reached:
            masked += [
                data[reached : start + shifts[first]],
                *quote,
                MASK.encode(),
                *quote,
                *codes[first:last],
            ]
        reached = max(reached, end + shifts[last])
    return b"".join([*masked, data[reached:]])
