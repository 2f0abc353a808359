"""The secrets in a table's column, which only the header names: CSV, Markdown, or a command's output."""

import re
from collections.abc import Iterator

from .names import Hint, hint_of
from .values import is_secret

_HEADER_BYTES = 500
_HEADER_END = re.compile(rb"(?:[\w .|,;\t-]|\\++t){0,%d}+(?=[\r\n]|\\++[rn])" % _HEADER_BYTES)
# For the text read backwards, up to the start of its line or string.
_HEADER_START = re.compile(rb"""(?:t\\++|(?!n\\)[\w .|,;\t-])*+(?=[\n"']|n\\|\Z)""")
_ROW = re.compile(
    rb"""(?:(?P<plain>\r?\n) | (?:\\++r)?\\++n)
    # After an escaped line break, a bare quote ends the string and the row with it.
    (?P<cells>(?(plain)[^\r\n]++|(?:[^\r\n\\"]++|\\++[^rn\r\n"]|(?:\\\\)*+\\")++))""",
    re.VERBOSE,
)
_RULER = re.compile(rb"[-=+|: ]+")
_DIVIDERS = [*map(re.compile, (rb"\|", rb"\t|\\++t", rb",(?! )", rb";(?! )", rb"(?<=\S)  +(?=\S)"))]
_CELL = re.compile(rb""" *+(?:\\*+["`])?([^\s"'`\\]++) *+(?:\Z|\\*+["'`])""")


def find_in_tables(data: bytes, hint_words: list[int]) -> Iterator[tuple[int, int]]:
    reached = 0
    for at in hint_words:
        if at < reached or not (rest := _HEADER_END.match(data, at)):
            continue
        reached = rest.end()
        if not (before := _HEADER_START.match(data[max(at - _HEADER_BYTES, 0) : at][::-1])):
            continue
        header = data[at - before.end() : reached]
        divider = next((each for each in _DIVIDERS if each.search(header)), None)
        if divider is None or header.endswith((b",", b";")):  # As a line of code does.
            continue
        names = [name.decode() for name in divider.split(header)]
        # A header is weaker evidence than an assignment, so a plain word is never taken for a secret.
        hints = [min(hint_of(name), Hint.LIKELY) if len(name.split()) <= 3 else Hint.NONE for name in names]
        while any(hints) and (row := _ROW.match(data, reached)):
            cuts = [cut for each in divider.finditer(data, *row.span("cells")) for cut in each.span()]
            edges = [row.start("cells"), *cuts, row.end()]
            if len(edges) < 2 * len(names) and not _RULER.fullmatch(row["cells"]):
                break
            reached = row.end()
            for hint, start, end in zip(hints, edges[::2], edges[1::2], strict=False):
                if hint and (cell := _CELL.match(data, start, end)) and is_secret(hint, cell[1]):
                    yield cell.span(1)
