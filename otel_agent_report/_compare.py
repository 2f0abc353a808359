"""Comparing recorded texts.

Noise is what differs each time that the same work is done, such as a timestamp or a generated id.
"""

import re
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from string import ascii_letters, digits

from ._format import one_line

_FIELD = r"""(?:
    (?:session|request|req|trace|span|thread|run|call|correlation|conversation|response|checkpoint)[ _-]?id
    | idempotency[_-]?key | nonce | etag | timestamp | ts | pid
    | (?:created|fetched|generated|retrieved|received|started|finished)[_-]?at
    | (?:elapsed|latency|took)(?:_?(?:ms|s|seconds))? | duration_?ms
)"""
NOISE = re.compile(
    rf"""\b(?=\w)
    # Passes over plain words quickly.
    (?= [a-z_-]*+ (?: \d | \\?["']?[ ]?[:=] | [ ](?:id|\d) | (?<=[a-z]{{14}}) ) )
    (?:
    {_FIELD} \\?["']? [ ]?[:=][ ]? \\?["']? \w+ (?: (?:[-.:+]|(?<=\d)[ ](?=\d\d:)) \w+ )*
    | (?:created|updated|modified|expires)(?:[_-]?at)? \\?["']? [ ]?[:=][ ]? 1[6-9]\d{{8}}\b
    | (?=\d) (?:
        \d{{4}}[-/]\d\d[-/]\d\d [T ] \d\d:\d\d (?::\d\d (?:[.,]\d+)?)? (?:Z|[+-]\d\d:?\d\d)?
        | \d\d?:\d\d:\d\d (?:[.,]\d+)?
        | 1[6-9]\d{{8}} (?:\.\d+|\d{{3}}\b)  # Epoch seconds with a fraction, or milliseconds.
        | \d+\.\d+ [ ]?(?:s|ms|secs?|seconds)\b
        | 0x[0-9a-f]{{8,}}
    )
    | (?:in|took) [ ]\d+[ ]?ms\b
    | [0-9a-f]{{8}} (?:-[0-9a-f]{{4}}){{3}} -[0-9a-f]{{12}}
    | (?=\d*[a-f]) [0-9a-f]{{16,}}\b
    | (?:req|call|toolu|msg|resp|run|sess|chatcmpl) [_-] (?=[a-z]*\d) [a-z0-9]{{6,}}
    | [a-z]{{2,8}}_ (?:test_|live_)? (?=[a-z]*\d | (?-i:(?:[a-z]*[A-Z]){{7}})) (?=\d*[a-z]) [a-z0-9]{{14,}}\b
    )""",
    re.IGNORECASE | re.VERBOSE,
)
PLACEHOLDER = "\ufffc"
_IN_NOISE = f"{ascii_letters}{digits}_-.:+".encode()
_EXCERPT_CHARS = 60


def without_noise(text: str) -> str:
    return NOISE.sub(PLACEHOLDER, text)


def punctuation_of(text: bytes) -> bytes:
    """Quick to make, and the same for texts that differ only in noise."""
    return text.translate(None, _IN_NOISE)


def differ_only_in_noise(old: str, new: str) -> bool:
    """Only the lines and JSON fields that differ are searched, as NOISE is slow."""
    olds, news = (text.replace(',"', '\n"').split("\n") for text in (old, new))
    return len(olds) == len(news) and all(
        one == other or without_noise(one) == without_noise(other)
        for one, other in zip(olds, news, strict=True)
    )


def common_start(old: Sequence[object], new: Sequence[object]) -> int:
    """How many items both begin with."""
    return sum(takewhile(bool, map(eq, old, new)))


def differing_lines(old: str, new: str) -> tuple[int, str, str]:
    """The number of the first line that differs, and that line of each text, cut to the difference."""
    at = common_start(old, new)
    line_start = old.rfind("\n", 0, at) + 1
    start = max(line_start, at - _EXCERPT_CHARS)
    before, after = (
        "…" * (start > line_start) + one_line(text[start:].partition("\n")[0], 2 * _EXCERPT_CHARS)
        for text in (old, new)
    )
    if before == after:  # Only white space differs.
        before, after = (repr(text[start : at + 10])[1:-1] for text in (old, new))
    return old.count("\n", 0, at) + 1, before, after
