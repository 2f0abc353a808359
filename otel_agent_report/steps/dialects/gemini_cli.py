"""Gemini CLI. It starts a new trace for every call, so we make one run of each of its sessions."""

from typing import Any

from ..._json import maybe_json
from ...model.span import Log
from ..messages.parse import read_messages, read_parts
from ..messages.payloads import read_payload
from ..messages.usage import read_counts
from .base import Dialect, ParsedSpan, as_object

_RESPONSE = "gemini_cli.api_response"  # Only this log record has the cached and thinking tokens.
_FIELDS = {
    "gen_ai.tool.call_id": "call_id",
    "gen_ai.agent.description": None,
    "gen_ai.prompt.name": None,  # An id, not the name of a template.
}
_COUNTS = {
    "input_token_count": "input_tokens",
    "output_token_count": "output_tokens",
    "cached_content_token_count": "cached_tokens",
    "thoughts_token_count": "reasoning_tokens",
    "tool_token_count": "tool_use_prompt_tokens",
    "total_token_count": "total_tokens",
}


def _read(parsed: ParsedSpan) -> None:
    _move_to_session(parsed, parsed.session)
    parsed.take(_FIELDS)
    parsed.hint, parsed.omits_cache = "Set GEMINI_TELEMETRY_TRACES_ENABLED=true.", True
    if parsed.kind == "chat":
        parsed.system = read_payload(parsed.system)
        parsed.reply = read_messages(parsed.reply, "assistant") or None
        for part in (part for message in parsed.reply or () for part in message["parts"] if "id" in part):
            part["id"] = _id_in_history(part["id"], part.get("name"))
    elif parsed.kind == "tool":
        _read_tool(parsed)
    elif parsed.span.name == "schedule_tool_calls":
        parsed.plumbing, parsed.prompt, parsed.reply = True, None, None


def _read_tool(parsed: ParsedSpan) -> None:
    """The messages are the scheduler's records of the request and of the finished call."""
    parsed.call_id = parsed.call_id and _id_in_history(parsed.call_id, parsed.tool)
    if isinstance(request := maybe_json(parsed.prompt), dict):
        parsed.input = request.get("args", request)
    if isinstance((call := as_object(parsed.reply)).get("response"), dict):
        parts = read_parts(call["response"].get("responseParts"))
        parsed.output = next((part["response"] for part in parts if "response" in part), None)
        parsed.failed = call.get("status") == "error"
        parsed.set_data("state", "cancelled" if call.get("status") == "cancelled" else None)


def _id_in_history(call_id: Any, tool: Any) -> str:
    """The CLI puts the tool's name before a call's id, except in the history that it sends."""
    return str(call_id).removeprefix(f"{tool}__")


def _move_to_session(parsed: ParsedSpan, session: Any) -> None:
    trace_id = str(session).replace("-", "")
    if len(trace_id) == 32 and not trace_id.strip("0123456789abcdef"):  # The session's id is a UUID.
        parsed.span.trace_id = trace_id


def _read_log(log: Log, parsed: ParsedSpan) -> bool:
    if log.name == _RESPONSE or (log.trace_id and "installation.id" in log.attributes):
        _move_to_session(parsed, log.attributes.get("session.id"))
    if log.name == _RESPONSE:
        parsed.target = "chat"
        parsed.add_counts(read_counts({name: log.attributes.get(key) for key, name in _COUNTS.items()}))
    return log.name == _RESPONSE


DIALECT = Dialect(20, _read, scopes=("gemini-cli",), read_log=_read_log)
