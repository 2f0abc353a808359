"""LangSmith's OpenTelemetry export, which puts any run's whole input and output under GenAI's names."""

from typing import Any

from ..content.messages import first
from ..content.payloads import read_payload
from ..content.responses import read_request, read_response
from ..content.usage import read_usage_object
from . import langchain
from .reading import Dialect, Reading

_KINDS = {"llm": "chat", "tool": "tool"}
_METADATA = "langsmith.metadata."
_FIELDS: dict[str, str | None] = {
    "gen_ai.prompt": "prompt",
    "gen_ai.completion": "reply",
    "gen_ai.operation.name": None,
    "gen_ai.serialized.name": None,
    "langsmith.trace.name": None,
    # A "session" is a project there.
    "langsmith.trace.session_name": None,
    "langsmith.trace.session_id": None,
}


def _read(reading: Reading) -> None:
    stated = str(reading.attributes.pop("langsmith.span.kind", None)).lower()
    reading.kind = _KINDS.get(stated, "step")
    reading.take(_FIELDS)
    given, result = _payload(reading.prompt), _payload(reading.reply)
    reading.prompt = reading.reply = None
    metadata = reading.take_prefixed(_METADATA)
    usage = read_usage_object(metadata.pop("usage_metadata", None), native=False)
    reading.keep(_METADATA, langchain.without_bookkeeping(metadata))
    reading.session = reading.session or first(metadata, "session_id", "thread_id", "conversation_id")
    reading.hint = "Unset LANGSMITH_HIDE_INPUTS and LANGSMITH_HIDE_OUTPUTS."
    if reading.kind == "chat":
        reading.usage = usage or reading.usage
        reading.request_model = reading.request_model or metadata.get("ls_model_name")
        reading.fill_request(read_request(given))
        reading.fill_response(read_response(result))
        return
    reading.usage = None  # On a chain, the sum of what is beneath.
    reading.input, reading.output = given, result
    if reading.kind == "tool":
        langchain.read_tool(reading, metadata)
    elif stated in ("chain", "prompt", "parser"):
        langchain.read_chain(reading, reading.span.name, metadata)


def _payload(raw: Any) -> Any:
    """A value that is not an object is sent inside one."""
    value = read_payload(raw.decode(errors="replace") if isinstance(raw, bytes) else raw)
    if isinstance(value, dict) and value.keys() == {"output"}:
        return value["output"]
    return None if value == {} else value


DIALECT = Dialect(10, _read, attribute_prefixes=("langsmith.span.kind",))
