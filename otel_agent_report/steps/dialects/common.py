"""The rules that hold in every convention. They run after the dialects, on what those found."""

import re

from ...model.step import EMBEDDING, FETCH, QUEUED, UNLABELLED
from ..messages.parse import first, text_of
from ..messages.payloads import read_payload
from ..messages.responses import read_response, read_stop_reason
from ..messages.usage import SPECIAL, read_usage_object, reconcile
from .base import ParsedSpan

_ERROR_IN_REPR = re.compile(r"\bis(?:Error|_error)(?:=|': )True\b")
_CONTENT_IN_REPR = re.compile(r"content(?<=\bcontent)(?:=|': )\[")
_COUNTS_TOKENS = re.compile(r"count.?tokens|token.?count|tokens.count", re.IGNORECASE)
_PENDING = ("queued", "in_progress")  # The states of a background response that has no result yet.


def apply_common_rules(parsed: ParsedSpan) -> None:
    model = parsed.model or parsed.request_model
    if parsed.counts:
        parsed.usage = reconcile(parsed.counts, model)
        parsed.special_rate = bool(parsed.usage.pop(SPECIAL, 0)) or parsed.special_rate
        # An Anthropic stream starts with a count of about one token, and states the true one at its end.
        may_be_first = parsed.usage.get("completionTokens") == 1 < parsed.usage.get("promptTokens", 0)
        is_unfinished = parsed.is_unfinished or (may_be_first and "claude" in str(model))
        if is_unfinished and not read_stop_reason(parsed.stop_reason):
            parsed.usage.pop("completionTokens", None)
    if parsed.is_cached:
        parsed.usage, parsed.cost, parsed.response_id = {"promptTokens": 0, "completionTokens": 0}, 0, None
        parsed.set_data("costSource", "stated")
        parsed.set_data("notes", ["This reply came from the framework's cache, so it spent nothing."])
    if parsed.kind == "step" and not parsed.plumbing and parsed.span.id and parsed.role != FETCH:
        _infer_kind(parsed)
    if parsed.kind == "chat" and "completionTokens" not in (parsed.usage or ()):
        _check_generates(parsed)
    if parsed.kind == "chat" and model and "embed" in str(model).lower():
        parsed.kind, parsed.role = EMBEDDING, None
    if parsed.kind == EMBEDDING:
        _count_embedded(parsed)
    elif parsed.kind == "chat" and (parsed.prompt is None or parsed.reply is None):
        _read_payloads(parsed)
    elif parsed.kind == "tool" and parsed.output is not None:
        _read_mcp_error(parsed)


def _infer_kind(parsed: ParsedSpan) -> None:
    """Infer a call from what the span states. tree/wrappers.py undoes this for sums and wrappers."""
    has_model = bool(parsed.model or parsed.request_model)
    was_answered = parsed.reply or parsed.cost or parsed.stop_reason or parsed.response_id
    was_refused = parsed.span.failed and (parsed.prompt or "gen_ai.operation.name" in parsed.attributes)
    if has_model and "embed" in parsed.span.name.lower():
        parsed.kind = EMBEDDING
    elif parsed.usage or (has_model and (was_answered or was_refused)):
        parsed.kind, parsed.role = "chat", UNLABELLED
    elif parsed.tool:
        parsed.kind, parsed.role = "tool", UNLABELLED


def _check_generates(parsed: ParsedSpan) -> None:
    """A model span with no output tokens may be a request that generates nothing, or nothing yet."""
    if _COUNTS_TOKENS.search(parsed.span.name):
        parsed.kind, parsed.role, parsed.reply = "step", None, None
    elif parsed.role != FETCH and parsed.response_id and read_stop_reason(parsed.stop_reason) in _PENDING:
        parsed.role = QUEUED


def _read_payloads(parsed: ParsedSpan) -> None:
    """A model call that states no messages may have them as its plain input and output."""
    if parsed.prompt is None:
        parsed.take({"input.value": "input"})  # OpenInference's names, often used by hand.
        parsed.add_request(parsed.input)
    if parsed.reply is None:
        parsed.take({"output.value": "output"})
        parsed.reply = read_response(parsed.output).messages or None


def _count_embedded(parsed: ParsedSpan) -> None:
    counts = parsed.counts
    if not counts and isinstance(response := read_payload(parsed.output), dict):
        holder = response["meta"] if isinstance(response.get("meta"), dict) else response  # Haystack's.
        counts = read_usage_object(holder.get("usage"))
        parsed.model = parsed.model or holder.get("model")
    tokens = counts.get("promptTokens") or counts.get("total")
    parsed.usage = {"embeddingTokens": tokens} if tokens else None


def _read_mcp_error(parsed: ParsedSpan) -> None:
    """An MCP server reports a tool's failure in the result, which many clients do not check."""
    result = parsed.output
    if isinstance(result, str) and result.startswith(("{", '"')):
        if "isError" not in result and "is_error" not in result:
            return
        result = read_payload(result)
    if isinstance(result, dict):
        if "jsonrpc" in result and isinstance(result.get("result"), dict):
            result = result["result"]
        content = first(result, "content", "structuredContent", "structured_content")
        if content is not None and first(result, "isError", "is_error") is True:
            parsed.failed, parsed.error = True, parsed.error or text_of(content)
    elif isinstance(result, str) and _CONTENT_IN_REPR.search(result[:100]):
        parsed.failed = parsed.failed or bool(_ERROR_IN_REPR.search(result[-100:]))
