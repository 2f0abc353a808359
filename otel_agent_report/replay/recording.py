"""The model calls of some runs: whether they can be replayed, and what each answered."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .._format import inert, one_line, plural
from .._json import maybe_json
from ..load.nodes import ChatNode, Run
from ..model.fields import TOKEN_FIELDS
from ..model.json_text import text_as_sent
from ..model.replays import has_own_api, response_id
from ..model.step import EMBEDDING
from .server import Failure, error_body
from .wire import Reply, ToolCall

_STATUS = re.compile(r"(?:(?:[Ee]rror|[Ss]tatus)[ _]?(?:[Cc]ode)?[:=]? ?|HTTP |\A(?:[\w.]+: )?)([45]\d\d)\b")
_AROUND_MESSAGE = re.compile(r"\A[ :-]+| \(path: /.*|['\"]}\Z")
_STATUS_OF_ERROR = {
    "BadRequest": 400,
    "Authentication": 401,
    "PermissionDenied": 403,
    "NotFound": 404,
    "RateLimit": 429,
    "InternalServer": 500,
    "Overloaded": 529,
}


def calls_of(run: Run) -> list[ChatNode]:
    """The run's model calls in start order. Raises ValueError if they cannot be replayed."""
    name = f"run {run.run_id[:8]}"
    if run.data.get("contentOff"):
        raise ValueError(f"{name} was recorded with content=False, so it has no prompts or replies")
    if run.data.get("cutSteps"):
        raise ValueError(f"{name} has more steps than its report holds")
    calls = [call for call in run.find("chat") if "retried" not in call.data]
    if not calls:
        raise ValueError(f"{name} has no model call")
    for call in calls:
        if problem := _problem(call):
            raise ValueError(inert(f"{name} cannot be replayed: model call {call.id} {problem}"))
    return sorted(calls, key=lambda call: call.start_ms)


def _problem(call: ChatNode) -> str | None:
    if not call.reply and (call.state is not None or call.error is not None):
        return None  # It was cut off or it failed, and then some instrumentations record no prompt.
    notes = " ".join(call.data.get("notes", ()))
    if not call.data.get("promptDelta"):
        return f"has no prompt. {notes}".strip()
    if "reply" not in call.data:
        return f"has no reply. {notes}".strip()
    sent = (part for message in call.new_messages for part in message.parts)
    if any(part["type"] == "text" and "content" not in part for part in sent):
        return "has a prompt whose content the instrumentation withheld"
    for part in _reply_parts(call):
        if part["type"] not in ("text", "tool_call", "reasoning"):
            return f"has a reply with a part of type {part['type']!r}, which is not understood"
        if part["type"] != "reasoning" and not {"content", "name"} & part.keys():
            return "has a reply whose content the instrumentation withheld"
    return None


def _reply_parts(call: ChatNode) -> list[dict[str, Any]]:
    return [part for message in call.reply for part in message.parts]


def tool_calls_of(call: ChatNode) -> list[ToolCall]:
    return [
        ToolCall(
            part.get("id") or f"call_{call.id}_{at}",
            part["name"],
            text_as_sent(part.get("arguments", {}), part.get("sentAs")),
        )
        for at, part in enumerate(_reply_parts(call))
        if part["type"] == "tool_call"
    ]


def recorded_answer(call: ChatNode, requested_model: str) -> Reply | Failure | None:
    """What the model answered, or None if the call was cut off before it did."""
    texts = [part["content"] for part in _reply_parts(call) if part["type"] == "text" and part["content"]]
    parts = [*texts, *tool_calls_of(call)]
    # An error after a whole reply is the program's own, so serve the reply and let it happen again.
    if call.error is not None and not (parts and call.stop_reason not in (None, "error")):
        return _failure(call)
    if call.state is not None and not parts:
        return None
    stated = call.data.get("usage", {}) if "replayOf" in call.data else call.data
    usage = {field: stated[field] for field in TOKEN_FIELDS if field in stated}
    return Reply(response_id(call.run.run_id), call.model or requested_model, parts, call.stop_reason, usage)


def _failure(call: ChatNode) -> Failure:
    """Instrumentations keep the client's exception, from which this works back to the response."""
    error, kind = call.error or "", call.data.get("errorType", "")
    match = _STATUS.search(error)
    stated = call.data.get("http.response.status_code") or (match and match[1])
    named = next((status for name, status in _STATUS_OF_ERROR.items() if name in kind), None)
    if not (stated or named) and re.search("(?i)connect|timeout|timed out", f"{kind} {error}"):
        return Failure(None)
    status = int(str(stated)) if str(stated).isdecimal() else named or (500 if call.attempts > 1 else 400)
    said = error[match.end() :] if match else error
    if isinstance(body := _literal(said[said.find("{") : said.rfind("}") + 1]), dict):
        return Failure(status, body if "error" in body else {"error": body})
    # Without what the client put around the provider's message, which it will add again.
    return Failure(status, error_body(_AROUND_MESSAGE.sub("", said) or error, "api_error"))


def _literal(text: str) -> Any:
    """Python's clients put the repr of the response's body in their message, and others its JSON."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return maybe_json(text)


def cautions(runs: list[Run], calls: list[ChatNode]) -> Iterator[str]:
    """What to know before starting: the tools that will run, and what the recording cannot give back."""
    parts = [part for call in calls for part in _reply_parts(call)]
    asked = Counter(each.name for call in calls for each in tool_calls_of(call))
    if tools := asked | Counter(tool.name for run in runs for tool in run.find("tool")):
        listed = ", ".join(f"{one_line(name, 60)} ({count}×)" for name, count in tools.items())
        yield f"These tools will really run: {listed}."
    replies = str(parts)
    if "[redacted]" in replies:
        yield "Replies held masked secrets. The program gets [redacted] in their place."
    if "[cut: " in replies:
        yield "Replies held text that was cut to a limit. The program gets it cut."
    if any(part["type"] == "reasoning" for part in parts):
        yield "Reasoning is left out of the replies, since its signatures are not recorded."
    if blind := sum(call.error is not None and not call.data.get("promptDelta") for call in calls):
        yield f"{plural(blind, 'failed call')} had no prompt; a request that matches nothing gets its error."
    providers = {str(call.data.get("provider", "")) for call in calls}
    if others := sorted(filter(has_own_api, providers)):
        yield (
            f"Calls went to {one_line(', '.join(others), 80)}. Only requests through OpenAI's or Anthropic's "
            "base URL are replayed; any other reaches its provider, and is paid for."
        )
    steps = (node for run in runs for node in run.find("step"))
    if embeddings := sum(node.data.get("operation") == EMBEDDING for node in steps):
        yield f"{plural(embeddings, 'embedding call')} cannot be replayed, since vectors are not recorded."
