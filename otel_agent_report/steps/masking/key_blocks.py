"""Private key blocks: whole or cut at either end, with real or escaped newlines, numbered or quoted lines."""

import re
from collections.abc import Iterator

CUE = "PRIVATE KEY"
_MARKER = re.compile(rb"---- ?(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)? ?----")
_RUN = re.compile(rb"((?>(?:[A-Za-z0-9+/=]++|\\++(?:/|u00(?:2[bB]|3[dD])))+))|\\++(?:u[0-9a-fA-F]{4}|.)?")
_LINE_BREAK = re.compile(rb"(?>(?:\s++|\\++[nr])*)")
_NEWLINE = re.compile(rb"""\s|\\n|["'],""")  # Or the next item of a list.
_NO_LETTERS = re.compile(rb"(?>(?:\\++[nrt]|[^A-Za-z\[\]])*)")
_JSON_LITERAL = re.compile(rb"true|false|null|NaN|Infinity|[\deE+]+")
_CUT = re.compile(rb"""\Z|\\*+["']|\.\.\.|\xe2\x80\xa6""")
_LINE_CHARS = 20  # Of base64 in a row. Words of prose are shorter, and lines of a key far longer.
_MAX_GAP = 200  # Between lines, for headers and for prefixes such as line numbers.
_MAX_KEY_BYTES = 16_000  # How far to look back from an END with no BEGIN.


def find_key_blocks(data: bytes) -> Iterator[tuple[int, int]]:
    markers = list(_MARKER.finditer(data))
    for before, marker, after in zip([None, *markers], markers, [*markers[1:], None], strict=False):
        if marker[1] == b"BEGIN":
            yield from _joined(data, _lines_after(data, marker.end(), after.start() if after else len(data)))
        elif before is None or before[1] == b"END":
            start = before.end() if before else 0
            yield from _joined(data, _lines_before(data, start, marker.start()))


def _is_line(run: bytes) -> bool:
    return len(run) >= _LINE_CHARS and run.lower() != run and (run.upper() != run or run.isalpha())


def _lines_after(data: bytes, start: int, end: int) -> list[tuple[int, int]]:
    lines: list[tuple[int, int]] = []
    reached = start
    for run in _RUN.finditer(data, start, end):
        if run.start() - reached > _MAX_GAP:
            break
        if not run[1]:
            continue
        if _is_line(run[1]) or _is_last_line(data, run, reached, end, bool(lines)):
            lines.append(run.span())
            reached = run.end()
    return lines


def _is_last_line(data: bytes, run: re.Match[bytes], reached: int, end: int, follows_a_line: bool) -> bool:
    """Whether a short *run* is the last line before END, or before a cut."""
    if _LINE_BREAK.fullmatch(data[reached : run.start()].lstrip(b"-")) and _CUT.match(data, run.end()):
        return follows_a_line or run[1].startswith((b"MI", b"b3Bl"))  # How DER and OpenSSH keys begin.
    if (
        not follows_a_line
        or end == len(data)
        or end - run.end() > _MAX_GAP
        or _JSON_LITERAL.fullmatch(run[1])
    ):
        return False
    gaps = (data[reached : run.start()], data[run.end() : end])
    return all(_NO_LETTERS.fullmatch(gap) and _NEWLINE.search(gap) for gap in gaps)


def _lines_before(data: bytes, start: int, end: int) -> list[tuple[int, int]]:
    floor = max(start, end - _MAX_KEY_BYTES)
    runs = [run for run in _RUN.finditer(data, floor, end) if run[1]]
    lines: list[tuple[int, int]] = []
    reached = end
    for run in reversed(runs):
        if reached - run.end() > _MAX_GAP or run.start() == floor > start:  # That one may start in an escape.
            break
        if _is_line(run[1]):
            lines.append(run.span())
            reached = run.start()
    lines.reverse()
    return lines[:-1] + _lines_after(data, lines[-1][0], end) if lines else []


def _joined(data: bytes, lines: list[tuple[int, int]]) -> list[tuple[int, int]]:
    """Lines with only a line break between them become one secret."""
    joined = lines[:1]
    for start, end in lines[1:]:
        if _LINE_BREAK.fullmatch(data, joined[-1][1], start):
            joined[-1] = joined[-1][0], end
        else:
            joined.append((start, end))
    return joined
