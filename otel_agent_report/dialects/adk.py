"""Google's Agent Development Kit."""

from ..content.responses import read_request, read_response
from ..model.step import HOLDS_TOOLS, ORCHESTRATOR
from .reading import Dialect, Reading

_SCOPE = "gcp.vertex.agent"
_FIELDS: dict[str, str | None] = {
    "gcp.vertex.agent.tool_call_args": "input",
    "gcp.vertex.agent.tool_response": "output",
    "gcp.vertex.agent.session_id": "session",
}


def _read(reading: Reading) -> None:
    attributes, name = reading.attributes, reading.span.name
    reading.take(_FIELDS)
    has_own_content = "gcp.vertex.agent.llm_request" in attributes  # Later schemas follow GenAI.
    request = attributes.pop("gcp.vertex.agent.llm_request", "{}")
    response = attributes.pop("gcp.vertex.agent.llm_response", "{}")
    if name == "call_llm":
        reading.kind, reading.role = "chat", HOLDS_TOOLS
    if reading.kind == "chat":
        reading.fill_request(read_request(request))
        reading.fill_response(read_response(response))
        if has_own_content:
            reading.hint = "Set ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS=true."
    elif name.endswith("(merged)") or reading.tool == "(merged tools)":
        # Bookkeeping for a turn with several tools.
        reading.kind, reading.plumbing, reading.name = "step", True, None
        reading.input = reading.output = None
    elif reading.kind == "agent":
        reading.role = ORCHESTRATOR
    elif name.startswith("agent_run ["):
        reading.kind, reading.name = "agent", name.removeprefix("agent_run [").removesuffix("]")
    elif name == "invocation":
        reading.plumbing = True


DIALECT = Dialect(20, _read, attribute_prefixes=(_SCOPE + ".",), scopes=(_SCOPE,))
