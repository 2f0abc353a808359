"""Finding the runs that hold some words, in their index row or in their content."""

import re
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from math import inf
from typing import Any

from .._json import dumps
from .._log import warn_once
from ..analysis.grep import Search, matches_in
from ..analysis.records.fields import Entry
from ..load.nodes import Node, Run
from ..model.json_text import text_as_sent
from ..store.folder import Folder
from ..store.index_rows import Row

_CACHED_QUERIES = 8
_SHORT_ID_CHARS = 5  # A word this short would match the start of some id or other.
_TEXT_FIELDS = ("firstMessage", "name", "error", "sessionId", "service")
_FILLER = r'[\s"]|\\+["nrt]'  # Between two words of JSON text: white space and quotes, escaped or not.
_TOKEN = re.compile(r'([\s"]*)(?:([:,[\]{}])|([^\s":,[\]{}]+))')
_APOSTROPHES = "'\u2018\u2019"

# By run id and revision: the first matching line, {} if the row has the words, or None.
_Results = dict[tuple[str, int], Entry | None]


class PageSearch(Search):
    """Finds what a run's page finds: see `searchPattern` in the viewer's shared/search.js."""

    def __init__(self, query: str) -> None:
        source, follows_word = "", False
        for gap, sign, word in _TOKEN.findall(query):
            if source:
                source += f"(?::|{_FILLER})+" if follows_word and word and gap else f"(?:{_FILLER})*"
            source += re.escape(sign) + "".join(map(_spellings, re.sub(r"\\+", r"\\", word)))
            follows_word = bool(word)
        # A file that lacks the query's longest word is not parsed.
        longest = max(re.findall(r"[\w.-]+", query, re.ASCII), key=len, default=" ")
        super().__init__(longest, ignore_case=True, regex=False)
        self.pattern = re.compile(source or re.escape(query), re.IGNORECASE)

    def content_of(self, run: Run) -> Iterator[tuple[Node, str, Any, bool]]:
        yield from super().content_of(run)
        for node in run.nodes.values():
            events = [[event["name"], event.get("attributes", {})] for event in node.data.get("events", ())]
            for value in filter(None, (node.name, node.data.get("stackTrace"), node.attributes, events)):
                yield node, "step", value, False

    def lines_in(self, value: Any) -> Iterator[tuple[re.Match[str], str]]:
        """A phrase may also run across lines, or from one member of an object into the next."""
        if found := self.pattern.search(text := text_as_sent(value, None)):
            yield next(super().lines_in(value), (found, text))


def _spellings(character: str) -> str:
    """The character, or any escape that JSON may have in its place, up to four levels deep."""
    if re.fullmatch(r"[\w.-]", character, re.ASCII):
        return re.escape(character)
    forms = _APOSTROPHES if character in _APOSTROPHES else {character, character.lower(), character.upper()}
    plain = [{"\\": r"\\+", "/": r"\\{0,8}/"}.get(form) or re.escape(form) for form in forms]
    escaped = [re.sub("(....)", r"\\\\{1,8}u\1", form.encode("utf-16-be", "replace").hex()) for form in forms]
    return f"(?:{'|'.join(plain + escaped)})"


class RunSearch:
    """Remembers each run's result for recent queries, so that asking again reads only changed runs."""

    def __init__(self, folder: Folder, has_run: Callable[[str], bool]) -> None:
        self._folder = folder
        self._has_run = has_run
        self._results_of: Callable[[tuple[str, ...]], _Results] = lru_cache(_CACHED_QUERIES)(lambda _: {})

    def find(
        self, rows: list[Row], words: Sequence[str], seconds: float = inf
    ) -> tuple[dict[str, Entry], bool]:
        """The runs with every word, each with its first matching line, and whether all runs were searched.

        Searches the newest runs first, and stops reading after *seconds*.
        """
        searches = {word: PageSearch(word) for word in words}
        results, deadline, found = self._results_of(tuple(words)), inf, dict[str, Entry]()
        for row in reversed(rows):
            if (key := (row["id"], row["revision"])) not in results:
                if (now := time.monotonic()) > deadline:
                    return found, False
                deadline = min(deadline, now + seconds)
                results[key] = self._match(row, searches)
            if (match := results[key]) is not None:
                found[row["id"]] = match
        return found, True

    def _match(self, row: Row, searches: Mapping[str, Search]) -> Entry | None:
        first = Entry()
        for word, search in searches.items():
            if (match := {} if _row_has(row, word, search) else self._first_line(row, search)) is None:
                return None
            first = first or match
        return first

    def _first_line(self, row: Row, search: Search) -> Entry | None:
        entry = {"folder": self._folder.path, "prompt_id": row["id"], "outcome": row["outcome"]}
        matches = matches_in(entry, search, lambda problem: warn_once("search", problem))
        if not (matches and self._has_run(row["id"])):
            return None
        return {"step": matches[0]["step_id"], "line": matches[0]["line"]}


def _row_has(row: Row, word: str, search: Search) -> bool:
    """Looks where `textTest` of the viewer's index/query.js does."""
    texts = [row.get(field) or "" for field in _TEXT_FIELDS] + row.get("models", [])
    for meta in filter(None, (row.get("meta"), row.get("moreMeta"))):
        texts.append(dumps(meta).decode())
    return bool(search.pattern.search("\n".join(texts))) or (
        len(word) > _SHORT_ID_CHARS and row["id"].startswith(word)
    )
