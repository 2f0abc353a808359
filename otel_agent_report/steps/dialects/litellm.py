"""LiteLLM's own `otel` callback."""

from ..._json import maybe_json
from ...model.step import EMBEDDING, PROVIDER_CLIENT
from ..messages.parse import read_messages
from ..messages.reprs import read_repr
from ..messages.responses import read_response
from ..messages.usage import read_usage_object
from .base import Dialect, ParsedSpan

_RAW_SPAN = "raw_gen_ai_request"
_CHATS = ("completion", "text_completion", "responses", "anthropic_messages", "generate_content")
_HINT = "Set litellm.turn_off_message_logging to False."
_OVERWRITTEN_NOTE = (
    "LiteLLM wrote its last call's attributes on this span. Set USE_OTEL_LITELLM_REQUEST_SPAN=true to give "
    "each call a span of its own."
)


def _read(parsed: ParsedSpan) -> None:
    if parsed.span.name == _RAW_SPAN:
        _read_raw_request(parsed)
        return
    attributes = parsed.attributes
    call_type = str(attributes.pop("llm.request.type", ""))
    if call_type in _CHATS or call_type.removeprefix("a") in _CHATS:  # `acompletion` is the async one.
        parsed.kind = "chat"
    elif call_type.endswith("embedding"):
        parsed.kind = EMBEDDING
    elif parsed.kind == "chat" and call_type:
        parsed.kind = "step"
    parsed.is_cached = attributes.get("litellm.cache_hit") is True
    attributes.pop("hidden_params", None)  # The response's headers.
    metadata = parsed.take_prefixed("metadata.")
    parsed.add_counts(read_usage_object(read_repr(maybe_json(metadata.pop("usage_object", None)))))
    parsed.put_back("metadata.", {key: value for key, value in metadata.items() if value not in ("", "[]")})
    calls: list[dict[str, object]] = []
    while (prefix := f"gen_ai.completion.{len(calls)}.function_call.") + "name" in attributes:
        calls.append(parsed.take_prefixed(prefix))
    replies = read_messages(parsed.reply, "assistant")
    if calls and replies and not replies[0]["parts"]:  # The output message leaves its tool calls out.
        parsed.reply = [{"role": "assistant", "tool_calls": calls}]
    parsed.hint = _HINT
    if parsed.span.scope != "litellm" and parsed.span.name != "litellm_request":
        parsed.set_data("notes", [_OVERWRITTEN_NOTE])
        if parsed.kind == "chat" and parsed.span.name.startswith("invoke_agent "):
            parsed.kind, parsed.name = "agent", parsed.agent or parsed.span.name.partition(" ")[2]
            parsed.counts, parsed.cost, parsed.prompt, parsed.reply = {}, None, None, None
            parsed.is_cached = False


def _read_raw_request(parsed: ParsedSpan) -> None:
    """The provider's request and response, as `llm.<provider>.<field>`.

    Under an application's span, LiteLLM writes each call's figures on that span, overwriting the previous
    call's. Only the raw request spans then tell the calls apart.
    """
    fields = {key.partition(".")[2]: value for key, value in parsed.take_prefixed("llm.").items()}
    if fields.keys().isdisjoint(("messages", "contents", "choices", "output")):
        parsed.plumbing = True
        return
    exchange = {key: read_repr(maybe_json(value)) for key, value in fields.items()}
    parsed.kind, parsed.role, parsed.hint = "chat", PROVIDER_CLIENT, _HINT
    parsed.add_request(exchange)
    if not exchange.keys().isdisjoint(("choices", "output", "content", "candidates")):
        parsed.add_response(read_response(exchange))


DIALECT = Dialect(5, _read, attribute_prefixes=("litellm.call_id",), name_prefixes=(_RAW_SPAN,))
