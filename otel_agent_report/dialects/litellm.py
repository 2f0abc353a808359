"""LiteLLM's own `otel` callback."""

from ..content.messages import read_messages
from ..content.reprs import read_repr
from ..content.responses import read_request, read_response
from ..content.usage import read_usage_object
from ..model.jsonio import parsed
from ..model.step import PROVIDER_CLIENT
from .reading import Dialect, Reading

_RAW_SPAN = "raw_gen_ai_request"
_CHATS = ("completion", "text_completion", "responses", "anthropic_messages", "generate_content")
_HINT = "Set litellm.turn_off_message_logging to False."
_BORROWED_NOTE = (
    "LiteLLM wrote its last call's attributes on this span. Set USE_OTEL_LITELLM_REQUEST_SPAN=true to give "
    "each call a span of its own."
)


def _read(reading: Reading) -> None:
    if reading.span.name == _RAW_SPAN:
        _read_exchange(reading)
        return
    attributes = reading.attributes
    call_type = str(attributes.pop("llm.request.type", ""))
    if call_type in _CHATS or call_type.removeprefix("a") in _CHATS:  # `acompletion` is the async one.
        reading.kind = "chat"
    elif reading.kind == "chat" and call_type:
        reading.kind = "step"
    attributes.pop("hidden_params", None)  # The response's headers.
    metadata = reading.take_prefixed("metadata.")
    reading.usage = read_usage_object(read_repr(parsed(metadata.pop("usage_object", None)))) or reading.usage
    reading.keep("metadata.", {key: value for key, value in metadata.items() if value not in ("", "[]")})
    calls: list[dict[str, object]] = []
    while (prefix := f"gen_ai.completion.{len(calls)}.function_call.") + "name" in attributes:
        calls.append(reading.take_prefixed(prefix))
    replies = read_messages(reading.reply, "assistant")
    if calls and replies and not replies[0]["parts"]:  # The output message leaves its tool calls out.
        reading.reply = [{"role": "assistant", "tool_calls": calls}]
    reading.hint = _HINT
    if reading.span.scope != "litellm" and reading.span.name != "litellm_request":
        reading.set("notes", [_BORROWED_NOTE])
        if reading.kind == "chat" and reading.span.name.startswith("invoke_agent "):
            reading.kind, reading.name = "agent", reading.agent or reading.span.name.partition(" ")[2]
            reading.usage = reading.cost = reading.prompt = reading.reply = None


def _read_exchange(reading: Reading) -> None:
    """The provider's request and response, as `llm.<provider>.<field>`.

    Inside a span of the application, LiteLLM writes each call's figures on that span, over those of the
    call before. These spans are then all that tells the calls apart.
    """
    fields = {key.partition(".")[2]: value for key, value in reading.take_prefixed("llm.").items()}
    if fields.keys().isdisjoint(("messages", "contents", "choices", "output")):
        reading.plumbing = True
        return
    exchange = {key: read_repr(parsed(value)) for key, value in fields.items()}
    reading.kind, reading.role, reading.hint = "chat", PROVIDER_CLIENT, _HINT
    reading.fill_request(read_request(exchange))
    if not exchange.keys().isdisjoint(("choices", "output", "content", "candidates")):
        reading.fill_response(read_response(exchange))


DIALECT = Dialect(5, _read, attribute_prefixes=("litellm.call_id",), name_prefixes=(_RAW_SPAN,))
