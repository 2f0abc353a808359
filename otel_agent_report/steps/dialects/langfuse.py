"""The Langfuse SDK's observations."""

from typing import Any

from ..._json import maybe_json
from ..messages.parse import as_list
from ..messages.payloads import call_arguments, read_payload
from ..messages.usage import count, read_usage_object
from . import langchain
from .base import Dialect, ParsedSpan, kind_of

_FIELDS = {
    "langfuse.observation.input": "input",
    "langfuse.observation.output": "output",
    "langfuse.trace.input": "input",
    "langfuse.trace.output": "output",
    "langfuse.observation.model.name": "model",
    "langfuse.session.id": "session",
    "langfuse.internal.is_app_root": None,
    "langfuse.internal.as_root": None,
}
_METADATA = "langfuse.observation.metadata."
_TRACE_METADATA = "langfuse.trace.metadata."
_SIDES = ("promptTokens", "completionTokens")
_FALLBACK = "langfuse.observation.fallback"  # Ours, for an imported observation: {usage, cost}.


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    stated = str(attributes.pop("langfuse.observation.type", None)).lower()
    parsed.kind = kind_of(stated, parsed.kind)
    parsed.take(_FIELDS)
    if attributes.get("langfuse.observation.level") == "ERROR":
        parsed.failed = True
        parsed.take({"langfuse.observation.status_message": "error", "langfuse.observation.level": None})
    parsed.add_counts(_counts(maybe_json(attributes.pop("langfuse.observation.usage_details", None))))
    _read_cost(parsed, maybe_json(attributes.get("langfuse.observation.cost_details")))
    metadata = {key: read_payload(value) for key, value in parsed.take_prefixed(_METADATA).items()}
    from_langchain = not metadata.keys().isdisjoint(("ls_integration", "langgraph_node", "is_langchain_root"))
    parsed.put_back(_METADATA, langchain.without_bookkeeping(metadata) if from_langchain else metadata)
    if from_langchain:
        parsed.put_back(_TRACE_METADATA, langchain.without_bookkeeping(parsed.take_prefixed(_TRACE_METADATA)))
    if parsed.kind == "chat":
        parsed.add_exchange(call_arguments(parsed.input), parsed.output)
        _take_tool_definitions(parsed)
    else:
        parsed.input = call_arguments(parsed.input)
        if parsed.kind == "tool":
            langchain.read_tool(parsed, metadata)
        elif stated in ("chain", "agent") and from_langchain:
            langchain.read_chain(parsed, parsed.span.name, metadata)
    if (fallback := attributes.pop(_FALLBACK, None)) is not None:
        _read_fallback(parsed, maybe_json(fallback))


def _read_fallback(parsed: ParsedSpan, fallback: dict[str, Any]) -> None:
    """Counts that may be Langfuse's estimate, and the cost that follows from them, lose to any others."""
    counts = _counts(fallback["usage"])
    if not parsed.counts:
        parsed.counts, parsed.estimated = counts, "with cost" if parsed.cost is None else "counts"
    if parsed.cost is None and all(parsed.counts.get(field) == counts.get(field) for field in _SIDES):
        _read_cost(parsed, fallback["cost"])


def _read_cost(parsed: ParsedSpan, costs: Any) -> None:
    if isinstance(costs, dict):
        parsed.cost = costs.get("total")
        parsed.add_cost_parts(*costs.values())


def _take_tool_definitions(parsed: ParsedSpan) -> None:
    """The LangChain callback appends each tool definition to the prompt, as a message from a tool."""
    prompt, tools = as_list(parsed.prompt), []
    while prompt and isinstance(last := prompt[-1], dict) and last.keys() == {"role", "content"}:
        if last["role"] != "tool" or not isinstance(last["content"], dict):
            break
        if last["content"].keys().isdisjoint(("function", "input_schema", "parameters")):
            break
        tools.append(last["content"])
        prompt = prompt[:-1]
    if tools:
        parsed.prompt, parsed.tools = prompt, tools[::-1]


def _counts(details: Any) -> dict[str, int]:
    if isinstance(details, dict):
        # In Langfuse's own form each key is a separate share: `input` leaves out `input_cache_read`.
        for side in ("input", "output"):
            if side in details:
                shares = [key for key in details if side in key.split("_")]
                details = {**details, side: sum(count(details[key]) or 0 for key in shares)}
    return read_usage_object(details)


DIALECT = Dialect(10, _read, attribute_prefixes=("langfuse.",))
