"""Where a quoted value ends, at any depth of JSON encoding, without stepping out of the JSON around it."""

import re

OPENING = rb"""\\*+["']"""
SPACE = rb"(?>(?:\s++|\\++[nrt])*)"

_STOP = re.compile(rb"""["'\r\n]""")
_AFTER_JSON_STRING = re.compile(rb"(?>(?:\s++|\\++n)*)(?:[,:}\]]|\Z)")
# What follows a quote that closes some other string: input("Password: "), "token=" + token.
_AFTER_ANY_STRING = re.compile(rb"\s|\\++n\s|[,:;)}\]]|\Z|\+[a-z_][a-z_.]{0,40}[ +),(]|\.[a-z]{4,20}\(|%\(")


def may_close_a_string(data: bytes, after_quote: int) -> bool:
    return _AFTER_ANY_STRING.match(data, after_quote) is not None


def quoted_end(data: bytes, start: int, opening: bytes, limit: int) -> int:
    """The end of the value that starts after *opening*: its closing quote, a cut, or else *limit*."""
    # Each encoding turns k backslashes before a quote into 2k + 1, and one of the value's own into two.
    period = 2 * len(opening)
    position = start
    while stop := _STOP.search(data, position, limit):
        at, character = stop.start(), stop[0]
        if character in b"\r\n":
            return at
        backslashes = at - position - len(data[position:at].rstrip(b"\\"))
        if character == opening[-1:] and backslashes % period != period - 1:
            return at - backslashes % period
        if character == b'"' != opening[-1:] and _AFTER_JSON_STRING.match(data, stop.end()):
            return at - backslashes
        position = stop.end()
    return min(limit, len(data))
