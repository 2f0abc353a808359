"""Recognising a tool result that is plainly an error, although the tool raised nothing.

A false alarm costs more than a miss, so data that only mentions an error must not match.
"""

import re
from typing import Any, NamedTuple

from .._format import one_line
from .._json import json_of, maybe_json

_ERROR_FIELDS = ("error", "error_message", "errorMessage")
_EXIT_FIELDS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")
_STATUS_FIELDS = ("status", "status_code", "statusCode", "http_status")
_TEXT_FIELDS = ("stderr", "output", "stdout", "result", "message", "detail", "reason")
_VERDICTS = {"success": False, "ok": False, "is_error": True, "isError": True}
_FIELDS = frozenset((*_ERROR_FIELDS, *_EXIT_FIELDS, *_STATUS_FIELDS, *_TEXT_FIELDS, *_VERDICTS, "code"))
_NO_ERROR = ("", "none", "null", "nil", "ok", "false", "0", "n/a", "no error", "success")
_EXIT = (
    r"\W{0,3}(?:\w++ ){0,3}(?:exit(?:ed with)?[ _](?:code|status)|return ?code)"
    r"\W{1,3}(?P<code>[1-9]\d{0,2})\W*$"
)
_START = re.compile(
    r"(?P<said>(?:[\w.]*(?:Error|Exception)|ERROR|error|fatal)(?::|\(['\"])"
    r"|Error (?:executing|calling|running)|An error occurred|HTTP [45]\d\d\b|\{'error': ['\"{]\W?\w)"
    rf"|(?P<traceback>Traceback \(most recent call last\))|(?i:{_EXIT})",
    re.MULTILINE,
)
_LAST_LINE = re.compile(rf"{_EXIT}|[= ]*[1-9]\d* (?:failed|errors?)\b.* in [\d.]+s", re.IGNORECASE)
_EXCEPTION = re.compile(
    r'^  File ".*\n(?:    .*\n)*([A-Za-z_].*)|^E   +(\w+(?:Error|Exception)\b.*)', re.MULTILINE
)
_READS_TEXT = re.compile(r"read|search|fetch|view|cat\b|grep|logs?\b", re.IGNORECASE)
_DETAIL_CHARS = 300
_TAIL_CHARS = 600
_SHORT_CHARS = 2_000
_LINES_AFTER_TRACEBACK = 3


class ErrorResult(NamedTuple):
    kind: str  # Holds nothing of the result's text.
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.kind}: {detail}" if (detail := one_line(self.detail, _DETAIL_CHARS)) else self.kind


def error_in(result: Any, tool: str) -> ErrorResult | None:
    if type(result) is str:
        return _in_text(result, tool)
    if type(result) is dict and not _FIELDS.isdisjoint(result) and (error := _in_object(result, tool)):
        return error
    text = _block_text(result)
    return None if text is None else error_in(maybe_json(text), tool)


def _block_text(result: Any) -> str | None:
    """The text of a result that is one text block, as MCP servers return it."""
    blocks = result.get("content", [result]) if type(result) is dict else result
    block = blocks[0] if type(blocks) is list and len(blocks) == 1 else None
    text = block.get("text") if type(block) is dict and block.get("type") == "text" else None
    return text if type(text) is str else None


def _in_object(result: dict[str, Any], tool: str) -> ErrorResult | None:
    if result.get("success") is True or result.get("ok") is True or result.get("status") in ("ok", "success"):
        return None
    if (exit_code := next((result[name] for name in _EXIT_FIELDS if name in result), None)) == 0:
        return None
    for name in _ERROR_FIELDS:
        error = result.get(name)
        if error is True or (isinstance(error, dict) and any(error.values())):
            said = error.get("message") if isinstance(error, dict) else _said(result)
            return ErrorResult("error field", said if isinstance(said, str) else json_of(error).decode())
        if isinstance(error, str) and error.strip().lower() not in _NO_ERROR:
            return ErrorResult("error field", _telling_line(error))
    if type(exit_code) is int:
        return ErrorResult(f"exit code {exit_code}", _said(result))
    for name in _STATUS_FIELDS:
        status = result.get(name)
        if type(status) is int and 400 <= status <= 599:
            return ErrorResult(f"status {status}", _said(result))
        # Beside other fields, the status is that of a thing that was looked up, such as a payment.
        says_failed = isinstance(status, str) and status.lower() in ("error", "failed", "failure")
        if says_failed and _FIELDS.issuperset(result):
            return ErrorResult(f"status {str(status).lower()}", _said(result))
    for name, verdict in _VERDICTS.items():
        if result.get(name) is verdict:
            return ErrorResult(f"{name} is {str(verdict).lower()}", _said(result))
    if isinstance(stderr := result.get("stderr"), str):
        return _in_text(stderr, tool)
    return error_in(result.get("result", result.get("output")), tool) if len(result) == 1 else None


def _in_text(text: str, tool: str) -> ErrorResult | None:
    if start := _START.match(text):
        if start["traceback"]:
            return ErrorResult("traceback", _telling_line(text))
        if not start["said"]:
            return ErrorResult(f"exit code {start['code']}", _telling_line(text))
        if len(text) <= _SHORT_CHARS:  # A longer one is rather a log that was read.
            return ErrorResult("error message", text)
    tail = text[-_TAIL_CHARS:]
    if "\n" not in tail or _READS_TEXT.search(tool):
        return None
    tail = tail.rstrip()
    if last := _LAST_LINE.match(tail, tail.rfind("\n") + 1):
        said = _telling_line(text.rstrip().rpartition("\n")[0] if last["code"] else text)
        return ErrorResult(f"exit code {last['code']}" if last["code"] else "failed tests", said)
    found = list(_EXCEPTION.finditer(tail)) if '  File "' in tail else []
    if found and tail.count("\n", found[-1].end()) <= _LINES_AFTER_TRACEBACK:
        return ErrorResult("traceback", _telling_line(text))
    return None


def _said(result: dict[str, Any]) -> str:
    texts = (result.get(name) for name in _TEXT_FIELDS)
    return next((_telling_line(text) for text in texts if isinstance(text, str) and text.strip()), "")


def _telling_line(text: str) -> str:
    """The last exception in *text*, or else its last line."""
    tail = text[-10 * _SHORT_CHARS :].rstrip()
    exceptions = _EXCEPTION.findall(tail)
    return "".join(exceptions[-1]) if exceptions else tail.rpartition("\n")[2]
