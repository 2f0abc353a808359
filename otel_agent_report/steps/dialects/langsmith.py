"""LangSmith's OpenTelemetry export, which puts any run's whole input and output under GenAI's names."""

from typing import Any

from ...model.step import EMBEDDING
from ..messages.parse import first
from ..messages.payloads import read_payload
from ..messages.reprs import read_repr
from ..messages.usage import read_usage_object
from . import langchain
from .base import Dialect, ParsedSpan, kind_of

_METADATA = "langsmith.metadata."
_FIELDS = {
    "gen_ai.prompt": "prompt",
    "gen_ai.completion": "reply",
    "gen_ai.operation.name": None,
    "gen_ai.serialized.name": None,
    "langsmith.trace.name": None,
    # LangSmith's "session" is a project, not a conversation.
    "langsmith.trace.session_name": None,
    "langsmith.trace.session_id": None,
}


def _read(parsed: ParsedSpan) -> None:
    stated = str(parsed.attributes.pop("langsmith.span.kind", None)).lower()
    parsed.kind = kind_of(stated)
    parsed.take(_FIELDS)
    given, result = _payload(parsed.prompt), _payload(parsed.reply)
    parsed.prompt = parsed.reply = None
    metadata = parsed.take_prefixed(_METADATA)
    parsed.add_counts(read_usage_object(metadata.pop("usage_metadata", None), native=False))
    parsed.put_back(_METADATA, langchain.without_bookkeeping(metadata))
    parsed.session = parsed.session or first(metadata, "session_id", "thread_id", "conversation_id")
    parsed.hint = "Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS."
    if parsed.kind == "chat":
        parsed.request_model = parsed.request_model or metadata.get("ls_model_name")
        parsed.add_exchange(given, result)
        return
    if parsed.kind != EMBEDDING:
        parsed.counts = {}  # The sum of what is beneath.
    parsed.input, parsed.output = given, result
    if parsed.kind == "tool":
        # A lone "input" is the repr of the arguments, or the only argument.
        if isinstance(given, dict) and given.keys() == {"input"}:
            parsed.input = read_repr(given["input"])
        langchain.read_tool(parsed, metadata)
    elif stated in ("chain", "prompt", "parser"):
        langchain.read_chain(parsed, parsed.span.name, metadata)


def _payload(raw: Any) -> Any:
    """LangSmith wraps a value that is not an object as {"output": value}."""
    value = read_payload(raw.decode(errors="replace") if isinstance(raw, bytes) else raw)
    if isinstance(value, dict) and value.keys() == {"output"}:
        return value["output"]
    return None if value == {} else value


DIALECT = Dialect(10, _read, attribute_prefixes=("langsmith.span.kind",))
