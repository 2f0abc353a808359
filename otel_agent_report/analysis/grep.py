"""`grep`: the lines of recorded content that hold a text, across runs."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Unpack

from .._json import dumps, loads
from .._log import OnProblem
from ..load.nodes import Node, Run
from ..load.runs import load_run
from ..store.folder import REPORT
from .list_runs import select_runs
from .records.fields import Entry
from .records.source import Choice, Sources, choose

_CONTEXT_CHARS = 100
# An escape, a set or a character of a regular expression, with any quantifier.
_PIECE = re.compile(r"(?:\\.|\[\^?\]?(?:\\.|[^\]\\])*\]|.)(?:[*+?]|\{[\d,]*\})*")
_SPECIAL_SYNTAX = re.compile(r"\(\?[^:]|\\[\dxuUN]")  # Flags, comments, and escapes of several characters.


def grep(
    source: Sources,
    text: str,
    *,
    ignore_case: bool = False,
    regex: bool = False,
    limit: int | None = None,
    **choice: Unpack[Choice],
) -> dict[str, Any]:
    """The lines of prompts, replies, inputs, results and errors that hold *text*, newest run first.

    A line counts where it arose, and not again in each prompt that resends it.
    With *limit*, the search stops after that many matches, and `more` says whether there are others.
    """
    source, selection = choose(source, **choice)
    search = Search(text, ignore_case=ignore_case, regex=regex)
    if not source.folders:
        raise ValueError(f"{source.paths[0]} holds no runs; records alone do not have the content")
    entries = [each for each in select_runs(source, selection)[::-1] if "folder" in each]
    found = (match for entry in entries for match in matches_in(entry, search, source.on_problem))
    matches = list(islice(found, limit or None))
    return {"matches": matches, "more": next(found, None) is not None, "runs": len(entries)}


class Search:
    def __init__(self, text: str, *, ignore_case: bool, regex: bool) -> None:
        if not text or "\n" in text:
            raise ValueError("the text to look for must be one line, and not empty")
        # JSON is found with or without a space after a colon.
        pattern = text if regex else '": ?'.join(map(re.escape, re.split('": ?', text)))
        try:
            self.pattern = re.compile(pattern, re.IGNORECASE if ignore_case else 0)
        except re.error as error:
            raise ValueError(f"{text!r} is not a regular expression: {error}") from None
        # JSON spells a word's characters as they are, so a file that lacks the word need not be parsed.
        word = re.compile(r"[\w .-]+", re.ASCII if ignore_case else 0)
        literals = _literals(text) if regex else [text]
        words = [max(map(str.strip, word.findall(each)), key=len, default="") for each in literals]
        self._needles = [(each.lower() if ignore_case else each).encode() for each in words]
        self._ignore_case = ignore_case

    def content_of(self, run: Run) -> Iterator[tuple[Node, str, Any, bool]]:
        return _content(run)

    def lines_in(self, value: Any) -> Iterator[tuple[re.Match[str], str]]:
        """The match in each line of *value* that has one, with the line's text alone."""
        for line, text in dict(_lines(value)).items():
            if found := self.pattern.search(line):
                yield found, text

    def may_be_in(self, encoded: bytes) -> bool:
        return any(map((encoded.lower() if self._ignore_case else encoded).__contains__, self._needles))


def _literals(pattern: str) -> list[str]:
    """For each alternative of a valid *pattern*, the texts that a match must hold, on a line each."""
    if _SPECIAL_SYNTAX.search(pattern):
        return [""]
    literals, depth = [""], 0
    for piece in _PIECE.findall(pattern):
        depth += (piece[0] == "(") - (piece[0] == ")")
        if piece == "|" and not depth:
            literals.append("")
        else:
            literals[-1] += piece if not depth and re.fullmatch(r"[\w -]", piece) else "\n"
    return literals


def matches_in(entry: Entry, search: Search, on_problem: OnProblem) -> list[Entry]:
    """The matches in one run, in the order of its steps."""
    path = os.path.join(entry["folder"], entry["prompt_id"])
    try:
        if entry["outcome"] != "running" and os.path.isfile(report := os.path.join(path, REPORT)):
            with open(report, "rb") as file:
                if not search.may_be_in(data := file.read()):
                    return []
            # `load_run` would take twice as long, so it is left for a report that turns out to be damaged.
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                return _matches(Run(loads(data), Path(path)), search)
        run = load_run(path)
    except FileNotFoundError:  # Pruned meanwhile.
        return []
    except ValueError as error:
        on_problem(str(error))
        return []
    return _matches(run, search)


def _matches(run: Run, search: Search) -> list[Entry]:
    matches: list[tuple[float, Entry]] = []
    seen: set[str] = set()
    for node, field, value, is_source in sorted(search.content_of(run), key=lambda each: not each[3]):
        if value is None or not search.may_be_in(dumps(value)):
            continue
        for found, text in search.lines_in(value):
            if is_source or text not in seen:
                seen.add(text)
                step = {"step_id": node.id, "kind": node.kind, "name": node.name, "field": field}
                matches.append((node.start_ms, {"prompt_id": run.run_id, **step, "line": _around(found)}))
    return [match for _, match in sorted(matches, key=lambda each: each[0])]


def _content(run: Run) -> Iterator[tuple[Node, str, Any, bool]]:
    """Each piece of content, with whether it arose there. Any other piece may be a copy."""
    tools = [node for node in run.nodes.values() if node.kind == "tool"]
    with_input = {tool.data.get("callId") for tool in tools if tool.input is not None} - {None}
    with_result = {tool.data.get("callId") for tool in tools if tool.output is not None} - {None}
    for node in run.nodes.values():
        data = node.data
        if "errorFrom" not in data:
            yield node, "error", node.error, True
        for field in ("input", "output"):
            value = data.get(field)
            if node.kind != "tool" and run.chat_calls and isinstance(value, dict) and "messages" in value:
                value = {name: each for name, each in value.items() if name != "messages"}
            yield node, field, value, node.kind == "tool"
        if node.kind == "tool":
            yield node, "description", data.get("description"), False
            continue
        yield node, "tool definitions", data.get("toolDefinitions"), False
        if node.kind not in ("chat", "agent"):
            continue
        for field in ("promptDelta", "reply"):
            for message in data.get(field, ()):
                name = "reply" if field == "reply" else f"{message.get('role')} message"
                for part in message.get("parts", ()):
                    if part["type"] == "tool_call":
                        value = None if part.get("id") in with_input else part.get("arguments")
                    elif part["type"] == "tool_call_response":
                        value = None if part.get("id") in with_result else part.get("response")
                    else:
                        is_text = part["type"] != "blob" or part.get("mime_type", "").startswith("text/")
                        value = part.get("content") if is_text else None
                    yield node, name, value, field == "reply"


def _lines(value: Any, name: str | None = None) -> Iterator[tuple[str, str]]:
    """Text by its lines, and JSON by its values, each after its name. With each comes its text alone."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _lines(item, key)
    elif isinstance(value, list):
        for item in value:
            yield from _lines(item, name)
    elif isinstance(value, str) and (name is None or "\n" in value):
        yield from ((line, line) for line in value.splitlines())
    else:
        shown = f'"{value}"' if isinstance(value, str) else dumps(value).decode()
        line = shown if name is None else f'"{name}": {shown}'
        yield line, value if isinstance(value, str) else line


def _around(found: re.Match[str]) -> str:
    line, start, end = found.string, max(found.start() - _CONTEXT_CHARS, 0), found.end() + _CONTEXT_CHARS
    return "…" * (start > 0) + line[start:end].strip() + "…" * (end < len(line))
