"""Reading a provider's whole request or response, given as JSON values."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..._json import maybe_json
from .parse import Message, as_list, first, read_message, read_messages, read_parts
from .reprs import read_repr
from .usage import SPECIAL, Counts, names_special_tier, read_usage_object

STOP_REASONS = {
    alias: reason
    for reason, aliases in {
        "stop": "stop end_turn stop_sequence completed complete eos",
        "tool_call": "tool_call tool_calls tool_use function_call",
        "length": "length max_tokens max_output_tokens model_context_window_exceeded",
        "content_filter": "content_filter content_filtered refusal safety recitation guardrail_intervened",
        "error": "error failed",
    }.items()
    for alias in aliases.split()
}
_EXACT_WORDS = ("stop_sequence", "model_context_window_exceeded", "recitation")
# Tools that the provider runs, and charges for by the use.
_PAID_ITEMS = ("file_search_call", "code_interpreter_call", "image_generation_call")
_SEARCH_RESULT = "web_search_tool_result"
_NO_ID = "__fake_id__"  # What the Agents SDK gives every streamed Chat Completions response.


class Request(NamedTuple):
    """The values are still in the provider's shape."""

    messages: Any = None
    system: Any = None
    tools: Any = None
    model: Any = None


@dataclass(slots=True)
class Response:
    messages: list[Message] = field(default_factory=list)
    counts: Counts = field(default_factory=dict)
    model: Any = None
    id: Any = None
    stop_reason: str | None = None
    cost: Any = None  # In dollars, where the provider states it.
    is_cached: bool = False  # The framework had stored it, and made no request.
    is_unfinished: bool = False  # Of Anthropic's: the stream was left before its last event.


def read_stop_reason(raw: Any) -> str | None:
    """One of stop, tool_call, length, content_filter and error, or the provider's own word."""
    return STOP_REASONS.get(word, word) if (word := read_stop_word(raw)) else None


def read_stop_word(raw: Any) -> str | None:
    """The same, but with the words kept that say more than the reason that they count as."""
    found = None
    for item in as_list(raw):
        word = str(item).lower().replace("-", "_").removeprefix("finishreason.") if item else ""
        if word not in ("", "none", "unknown") and found in (None, "stop", "stop_sequence"):
            found = word if word in _EXACT_WORDS else STOP_REASONS.get(word, word)
    return found


def read_request(raw: Any) -> Request:
    """The arguments of an OpenAI, Anthropic, Gemini or Ollama call, or just its messages."""
    raw = maybe_json(raw)
    if not isinstance(raw, dict) or "role" in raw:
        return Request(raw)
    messages = first(raw, "messages", "input", "contents", "prompt", "prompts")
    if messages is None:
        return Request(raw or None)
    if isinstance(messages, list) and len(messages) == 1 and isinstance(messages[0], list):
        messages = messages[0]  # LangChain sends a batch of one.
    settings = {**raw["config"], **raw} if isinstance(raw.get("config"), dict) else raw
    system = first(settings, "system", "instructions", "system_instruction", "systemInstruction")
    return Request(messages, system, settings.get("tools"), raw.get("model"))


def read_response(raw: Any) -> Response:
    """An OpenAI (either API), Anthropic, Bedrock, Gemini, Ollama or framework's response, or its messages."""
    if (raw := maybe_json(raw)) is None:
        return Response()
    if isinstance(raw, list) and len(raw) == 1 and isinstance(raw[0], dict) and "object" in raw[0]:
        raw = raw[0]  # The Agents SDK records a streamed response in place of its messages.
    if not isinstance(raw, dict):
        return Response(read_messages(raw, "assistant"))
    if "generations" in raw:
        return _langchain_result(raw)
    if "replies" in raw:
        return _haystack_result(raw)
    reasons = [first(raw, "stop_reason", "done_reason", "finish_reason", "stopReason", "finishReason")]
    choices = [item for item in as_list(first(raw, "choices", "candidates")) if isinstance(item, dict)]
    if choices:
        messages = [read_message(first(item, "message", "content", "text"), "assistant") for item in choices]
        reasons = [first(item, "finish_reason", "finishReason") for item in choices]
    elif isinstance(raw.get("output"), list):
        parts = [part for item in read_messages(raw["output"], "assistant") for part in item["parts"]]
        messages = [{"role": "assistant", "parts": parts}]
        incomplete = raw.get("incomplete_details")
        reasons = [incomplete.get("reason") if isinstance(incomplete, dict) else raw.get("status")]
    elif (inner := _message_in(raw)) is not None:
        messages = [read_message(inner, "assistant")]
    elif isinstance(raw.get("response"), str):
        messages = [{"role": "assistant", "parts": read_parts(raw["response"])}]
    else:
        messages = [read_message(raw, "assistant")] if raw else []
    usage = first(raw, "usage", "usage_metadata", "usageMetadata")
    counts = read_usage_object(raw if usage is None and "eval_count" in raw else usage)
    if names_special_tier(raw) or _used_paid_tool(raw, choices):
        counts[SPECIAL] = 1
    if searches := _item_types(raw).count("web_search_call"):
        counts["webSearches"] = searches
    response_id = first(raw, "id", "response_id", "responseId")
    return Response(
        messages,
        counts,
        first(raw, "model", "model_version", "modelVersion"),
        None if response_id == _NO_ID else response_id,
        read_stop_word(reasons),
        stated_cost(usage),
        is_unfinished=raw.get("type") == "message" and raw.get("stop_reason", "") is None,
    )


def stated_cost(usage: Any) -> float | None:
    """The cost in OpenRouter's usage object. With the user's own key, the provider bills its part apart."""
    if not isinstance(usage, dict) or not isinstance(cost := usage.get("cost"), int | float):
        return None
    details = usage.get("cost_details") if usage.get("is_byok") else None
    upstream = details.get("upstream_inference_cost") if isinstance(details, dict) else None
    return cost + upstream if isinstance(upstream, int | float) else cost


def _message_in(raw: dict[str, Any]) -> dict[str, Any] | None:
    inner = first(raw, "message", "content", "output")
    if isinstance(inner, dict) and inner.keys() == {"message"}:  # Bedrock's.
        inner = inner["message"]
    return inner if isinstance(inner, dict) and ("role" in inner or "parts" in inner) else None


def _item_types(raw: dict[str, Any]) -> list[Any]:
    items = raw["output"] if isinstance(raw.get("output"), list) else ()
    return [item.get("type") for item in items if isinstance(item, dict)]


def _used_paid_tool(raw: dict[str, Any], choices: list[dict[str, Any]]) -> bool:
    return any(kind in _PAID_ITEMS for kind in _item_types(raw)) or any(
        first(choice, "grounding_metadata", "groundingMetadata") for choice in choices
    )


def _haystack_result(raw: dict[str, Any]) -> Response:
    replies = [read_repr(reply) if "meta" not in raw else reply for reply in as_list(raw["replies"])]
    # A text generator has its figures beside the replies, a chat generator in each of them.
    metas = as_list(raw.get("meta")) or [reply.get("meta") for reply in replies if isinstance(reply, dict)]
    about = metas[0] if metas and isinstance(metas[0], dict) else {}
    return Response(
        read_messages(replies, "assistant"),
        read_usage_object(about.get("usage")),
        about.get("model"),
        stop_reason=read_stop_word(about.get("finish_reason")),
    )


def _langchain_result(raw: dict[str, Any]) -> Response:
    response = Response()
    for batch in as_list(raw["generations"]):
        for generation in as_list(batch):
            if not isinstance(generation, dict):
                continue
            message = first(generation, "message", "text")
            response.messages.append(read_message(message, "assistant"))
            fields = message.get("kwargs", message) if isinstance(message, dict) else None
            if not isinstance(fields, dict):
                continue
            response.counts = read_usage_object(usage := fields.get("usage_metadata"), native=False)
            response.is_cached = isinstance(usage, dict) and usage.get("total_cost") == 0
            if isinstance(about := fields.get("response_metadata"), dict):
                response.model, response.id = first(about, "model_name", "model"), about.get("id")
                response.stop_reason = read_stop_word(first(about, "finish_reason", "stop_reason"))
    if isinstance(output := first(raw, "llm_output", "llmOutput"), dict):
        response.id = response.id or output.get("id")
        response.counts = response.counts or read_usage_object(first(output, "token_usage", "tokenUsage"))
    # A stream's usage lacks the searches. One that failed has no list of results, and is not billed.
    results = [
        part for message in response.messages for part in message["parts"] if part["type"] == _SEARCH_RESULT
    ]
    if searches := sum(isinstance(part.get("content"), list) for part in results):
        response.counts["webSearches"] = searches
    return response
