"""Spring AI 1 and 2. Model calls follow GenAI; clients, advisors, tools and vector stores do not."""

from ...model.step import RETRIEVAL, RUNNING_TOTAL
from .base import Dialect, ParsedSpan

_FIELDS = {
    "spring.ai.chat.client.conversation.id": "session",
    "spring.ai.tool.definition.name": "tool",
    "spring.ai.tool.definition.description": "description",
    "spring.ai.tool.definition.schema": None,
    "spring.ai.tool.call.id": "call_id",
    "spring.ai.tool.call.arguments": "input",
    "spring.ai.tool.call.result": "output",
    "db.vector.query.content": "input",
    "db.vector.query.response.documents": "output",
}


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    parsed.take(_FIELDS)
    match attributes.get("spring.ai.kind"):
        case "chat_client":
            parsed.kind, parsed.name = "agent", "chat_client"
        case "advisor":
            parsed.plumbing = True
        case "vector_store" if attributes.get("db.operation.name") == "query":
            parsed.kind = RETRIEVAL
        case "tool_call":
            parsed.kind = "tool"
            if attributes.get("gen_ai.operation.name") == "framework":  # Release 2 says execute_tool.
                parsed.role = RUNNING_TOTAL


DIALECT = Dialect(20, _read, attribute_prefixes=("spring.ai.",))
