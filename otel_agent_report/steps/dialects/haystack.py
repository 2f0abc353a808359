"""Haystack's own tracer, and corrections to OpenInference's instrumentation of Haystack."""

from ...model.step import EMBEDDING, RETRIEVAL
from ..messages.parse import as_list
from ..messages.payloads import read_payload
from ..messages.reprs import read_repr
from ..messages.responses import read_response
from .base import Dialect, ParsedSpan, as_object, is_object_list, is_true

_OPENINFERENCE = "openinference.instrumentation.haystack"
_KINDS = {
    "haystack.pipeline.run": "workflow",
    "haystack.async_pipeline.run": "workflow",
    "haystack.agent.run": "agent",
    "haystack.agent.step.llm": "chat",
    "haystack.chat_generator.run": "chat",
    "haystack.agent.step.tool": "tool",
}
_COMPONENTS = {"ImageGenerator": "step", "Generator": "chat", "Embedder": EMBEDDING, "Retriever": RETRIEVAL}
_OWNERS = ("component", "agent", "agent.step.llm", "agent.step.tool")
_FIELDS = {
    **{f"haystack.{owner}.{side}": side for owner in _OWNERS for side in ("input", "output")},
    "haystack.pipeline.input_data": "input",
    "haystack.pipeline.output_data": "output",
    "haystack.component.name": "name",
    "haystack.tool.name": "tool",
    "haystack.tool.description": "description",
    # Declarations, the same on every run.
    "haystack.component.input_types": None,
    "haystack.component.input_spec": None,
    "haystack.component.output_spec": None,
    "haystack.agent.state_schema": None,
    "haystack.agent.tools": None,
}


def _read(parsed: ParsedSpan) -> None:
    attributes, name = parsed.attributes, parsed.span.name
    if parsed.span.scope == _OPENINFERENCE:
        _read_openinference(parsed)
        return
    parsed.take(_FIELDS)
    component = str(attributes.get("haystack.component.type"))
    by_type = (kind for ending, kind in _COMPONENTS.items() if component.endswith(ending))
    parsed.kind = next(by_type, _KINDS.get(name, parsed.kind))
    parsed.plumbing = name == "haystack.agent.step"
    parsed.failed = is_true(attributes.pop("haystack.tool.error", False))
    parsed.hint = "Set HAYSTACK_CONTENT_TRACING_ENABLED=true; the token counts need it too."
    if parsed.kind == "chat":
        parsed.add_exchange(parsed.input, parsed.output)
    elif parsed.kind in ("workflow", "agent"):
        parsed.name = name.split(".")[1]


def _read_openinference(parsed: ParsedSpan) -> None:
    """Read before OpenInference, whose flattened messages lack the tool calls that these reprs hold."""
    attributes = parsed.attributes
    if parsed.span.name.startswith("Agent.run"):
        attributes["openinference.span.kind"], parsed.name = "AGENT", "agent"
    elif attributes.get("openinference.span.kind") == "LLM":
        given = as_object(read_payload(attributes.get("input.value")))
        messages = [read_repr(message) for message in as_list(given.get("messages"))]
        if messages and is_object_list(messages):
            parsed.prompt, parsed.tools = messages, [read_repr(tool) for tool in as_list(given.get("tools"))]
        if isinstance(result := read_payload(attributes.get("output.value")), dict):
            parsed.add_response(read_response(result))


DIALECT = Dialect(
    5, _read, attribute_prefixes=("haystack.",), name_prefixes=("haystack.",), scopes=(_OPENINFERENCE,)
)
