"""Google's Agent Development Kit."""

from ...model.step import HOLDS_TOOLS, ORCHESTRATOR
from .base import Dialect, ParsedSpan

_SCOPE = "gcp.vertex.agent"
_FIELDS = {
    "gcp.vertex.agent.tool_call_args": "input",
    "gcp.vertex.agent.tool_response": "output",
    "gcp.vertex.agent.session_id": "session",
}
_DOUBLED_NOTE = "Over LiteLLM, ADK counts the reasoning tokens twice in the output tokens."


def _is_through_litellm(model: str) -> bool:
    return "/" in model and not model.startswith(("models/", "projects/", "apigee/"))


def _read(parsed: ParsedSpan) -> None:
    attributes, name = parsed.attributes, parsed.span.name
    parsed.take(_FIELDS)
    has_own_content = "gcp.vertex.agent.llm_request" in attributes  # Later schemas follow GenAI.
    request = attributes.pop("gcp.vertex.agent.llm_request", "{}")
    response = attributes.pop("gcp.vertex.agent.llm_response", "{}")
    if name == "call_llm":
        parsed.kind, parsed.role = "chat", HOLDS_TOOLS
    if parsed.kind == "chat":
        parsed.add_exchange(request, response)
        if "reasoningTokens" in parsed.counts and _is_through_litellm(str(parsed.request_model)):
            parsed.special_rate, parsed.estimated = True, "counts"  # So that a client's own span wins.
            parsed.set_data("notes", [_DOUBLED_NOTE])
        if has_own_content:
            parsed.hint = "Set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true."
    elif name.endswith("(merged)") or parsed.tool == "(merged tools)":
        # Bookkeeping for a turn with several tools.
        parsed.kind, parsed.plumbing, parsed.name = "step", True, None
        parsed.input = parsed.output = None
    elif parsed.kind == "agent":
        parsed.role = ORCHESTRATOR
    elif name.startswith("agent_run ["):
        parsed.kind, parsed.name = "agent", name.removeprefix("agent_run [").removesuffix("]")
    elif name == "invocation":
        parsed.plumbing = True


DIALECT = Dialect(20, _read, attribute_prefixes=(_SCOPE + ".",), scopes=(_SCOPE,))
