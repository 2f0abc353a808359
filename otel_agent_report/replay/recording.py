"""The model calls of some runs: whether they can be replayed, and what each answered."""

import ast
import re
from collections.abc import Callable, Iterator
from typing import Any

from .._format import escape_control_chars, plural
from .._json import maybe_json
from ..load.nodes import ChatNode, Node, Run
from ..model.fields import TOKEN_FIELDS
from ..model.json_text import text_as_sent
from ..model.replays import RESPONSE_PREFIX, has_own_api, response_id
from ..model.step import EMBEDDING
from . import wire
from .requests import ModelRequest
from .server import Response, error_body, failure
from .wire import Json, Reply, ToolCall

Caution = Callable[[str], None]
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
_HOSTED_IDS = ("srvtoolu_", "mcptoolu_", "ws_", "fs_", "ci_", "ig_")
# The parts of built-in tools, by the API whose own form they are in. No API takes the conventions' form.
_BUILT_IN = {
    None: re.compile(r"server_tool_call(?:_response)?"),
    wire.anthropic_message: re.compile(r"\w+_tool_(?:use|result)"),
    wire.response: re.compile(r"(?!tool_call)\w+_call(?:_output)?|mcp_list_tools|mcp_approval_request"),
}
_RUN_BY_THE_PROGRAM = ("computer_call", "shell_call", "local_shell_call", "apply_patch_call")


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
            raise ValueError(
                escape_control_chars(f"{name} cannot be replayed: model call {call.id} {problem}")
            )
    return sorted(calls, key=lambda call: call.start_ms)


def _problem(call: ChatNode) -> str | None:
    if has_own_api(call.data):
        return (
            f"went to {call.data.get('provider')} ({call.model}). "
            "Only the APIs of OpenAI, Anthropic and Gemini are served, from any host"
        )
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
        if _is_built_in(part) or part["type"] == "tool_call_response":
            continue
        if part["type"] not in ("text", "tool_call", "reasoning"):
            return f"has a reply with a part of type {part['type']!r}, which is not understood"
        if part["type"] != "reasoning" and not {"content", "name"} & part.keys():
            return "has a reply whose content the instrumentation withheld"
    return None


def _reply_parts(call: ChatNode) -> list[dict[str, Any]]:
    return [part for message in call.reply for part in message.parts]


def _is_built_in(part: Json) -> bool:
    return any(form.fullmatch(part["type"]) for form in _BUILT_IN.values())


def hosted_ids(parts: list[Json]) -> set[str]:
    """Of one message: the tool calls that the provider ran, though they were recorded as any other."""
    calls = [part["id"] for part in parts if part["type"] == "tool_call" and "id" in part]
    answered = [part.get("id") for part in parts if part["type"] == "tool_call_response"] if calls else ()
    return {each for each in calls if is_hosted(each) or each in answered}


def is_hosted(call_id: object) -> bool:
    return str(call_id).startswith(_HOSTED_IDS)


def tool_calls_in(parts: list[Json], step_id: str = "") -> dict[int, ToolCall]:
    """The calls that the program is to run, by their place in *parts*."""
    hosted, calls = hosted_ids(parts), {}
    for at, part in enumerate(parts):
        if part["type"] == "tool_call" and part.get("id") not in hosted:
            arguments = text_as_sent(part.get("arguments", {}), part.get("sentAs"))
            calls[at] = ToolCall(
                part.get("id") or f"{RESPONSE_PREFIX}{step_id}_{at}", part["name"], arguments
            )
        elif part["type"] in _RUN_BY_THE_PROGRAM:
            calls[at] = ToolCall(str(part.get("call_id")), part["type"].removesuffix("_call"), "")
    return calls


def error_message(step: Node) -> str:
    """Without the name of its class before it."""
    kind = str(step.data.get("errorType")).rpartition(".")[2]
    return re.sub(rf"\A(?:[\w.]*\.)?{re.escape(kind)}(?:: |\Z)", "", step.error or "")


def tool_calls_of(call: ChatNode) -> list[ToolCall]:
    return list(tool_calls_in(_reply_parts(call), call.id).values())


def _served_parts(call: ChatNode, request: ModelRequest, caution: Caution) -> Iterator[str | ToolCall | Json]:
    calls = tool_calls_in(parts := _reply_parts(call), call.id)
    for at, part in enumerate(parts):
        kind = part["type"]
        if kind == "text":
            yield from filter(None, [part["content"]])
        elif kind == "tool_call" and at in calls and not request.hosts_tool(part["name"]):
            yield calls[at]
        elif request.api is next((api for api, form in _BUILT_IN.items() if form.fullmatch(kind)), None):
            yield part
        elif kind != "reasoning":
            caution(
                "The provider's own tools, such as a web search, were not recorded whole, and are left out."
            )


def recorded_answer(call: ChatNode, request: ModelRequest, caution: Caution) -> Reply | Response | None:
    """What the model answered, or None if the call was cut off before it did."""
    parts = list(_served_parts(call, request, caution))
    # An error after a whole reply is the program's own, so serve the reply and let it happen again.
    if call.error is not None and not (parts and call.stop_reason not in (None, "error")):
        return _failure(call, caution)
    if call.state is not None and not parts:
        return None
    stated = call.data.get("usage", {}) if "replayOf" in call.data else call.data
    usage = {field: stated[field] for field in TOKEN_FIELDS if field in stated}
    is_refusal = any(part.get("refusal") for part in _reply_parts(call))
    if request.schema and not is_refusal and call.stop_reason == "stop" and _is_prose(parts):
        caution("A reply to a request for JSON is not JSON. If it was a refusal, that was not recorded.")
    reply_id, model = response_id(call.run.run_id), call.model or request.model
    return Reply(reply_id, model, parts, call.stop_reason, usage, call.data.get("stopWord"), is_refusal)


def _is_prose(parts: list[str | ToolCall | Json]) -> bool:
    return len(parts) == 1 and isinstance(maybe_json(parts[0]), str)


def _failure(call: ChatNode, caution: Caution) -> Response:
    """Instrumentations keep the client's exception, from which this works back to the response."""
    error, kind = call.error or "", call.data.get("errorType", "")
    match = _STATUS.search(error)
    stated = call.data.get("http.response.status_code") or (match and match[1])
    named = next((status for name, status in _STATUS_OF_ERROR.items() if name in kind), None)
    if not (stated or named) and re.search("(?i)connect|timeout|timed out", f"{kind} {error}"):
        return failure(None, {})
    status = int(str(stated)) if str(stated).isdecimal() else named or (500 if call.attempts > 1 else 400)
    said = error[match.end() :] if match else error
    if isinstance(body := _literal(said[said.find("{") : said.rfind("}") + 1]), dict):
        return failure(status, body if "error" in body else {"error": body})
    if not (fields := call.data.get("providerError")):
        caution("An error's code and type were not recorded. The program gets its status and message.")
    # Without what the client put around the provider's message, which it will add again.
    body = error_body(_AROUND_MESSAGE.sub("", said) or error, "api_error")
    body["error"] |= fields or {}
    return failure(status, body)


def _literal(text: str) -> Any:
    """Python's clients put the repr of the response's body in their message, and others its JSON."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return maybe_json(text)


def losses_in(what: str, content: object) -> Iterator[str]:
    if "[redacted]" in (text := str(content)):
        yield f"{what} held masked secrets. The program gets [redacted] in their place."
    if "[cut: " in text:
        yield f"{what} held text that was cut to a limit. The program gets it cut."


def cautions(runs: list[Run], calls: list[ChatNode]) -> Iterator[str]:
    """What to know before starting: what the recording cannot give back."""
    parts = [part for call in calls for part in _reply_parts(call)]
    yield from losses_in("Replies", parts)
    if any(part["type"] == "reasoning" for part in parts):
        yield "Reasoning is left out of the replies, since its signatures are not recorded."
    if blind := sum(call.error is not None and not call.data.get("promptDelta") for call in calls):
        yield f"{plural(blind, 'failed call')} had no prompt; a request that matches nothing gets its error."
    steps = (node for run in runs for node in run.find("step"))
    if embeddings := sum(node.data.get("operation") == EMBEDDING for node in steps):
        yield (
            f"{plural(embeddings, 'embedding call')} cannot be replayed, since vectors are not recorded. "
            "To make them for real, give their host to --allow-host."
        )
