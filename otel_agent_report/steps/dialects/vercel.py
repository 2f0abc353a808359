"""The Vercel AI SDK's own `ai.*` attributes."""

from ...model.step import HOLDS_TOOLS
from ..messages.parse import as_list
from ..messages.usage import read_usage
from .base import Dialect, ParsedSpan

_AGENTS = ("ai.generateText", "ai.streamText", "ai.generateObject", "ai.streamObject")
_FIELDS = {
    "ai.telemetry.functionId": "agent",
    "ai.response.model": "model",
    "ai.model.id": "request_model",
    "ai.model.provider": "provider",
    "ai.response.id": "response_id",
    "ai.response.finishReason": "stop_reason",
    "ai.finishReason": "stop_reason",
    "ai.prompt.messages": "prompt",
    "ai.prompt.tools": "tools",
    "ai.toolCall.name": "tool",
    "ai.toolCall.id": "call_id",
    "ai.toolCall.args": "input",
    "ai.toolCall.input": "input",
    "ai.toolCall.result": "output",
    "ai.toolCall.output": "output",
    "operation.name": None,
    "resource.name": None,
    "ai.embedding": None,
    "ai.embeddings": None,
}
_CONTEXTS = ("ai.settings.context.", "ai.telemetry.metadata.")
_SESSION_NAMES = ("sessionid", "conversationid", "threadid", "chatid")


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    for key in [key for key in attributes if key.startswith(_CONTEXTS)]:
        # The application chooses these names, so accept the usual spellings.
        if key.rpartition(".")[2].replace("_", "").lower() in _SESSION_NAMES:
            parsed.take({key: "session"})
    if (operation := attributes.pop("ai.operationId", None)) is None:
        return
    parsed.take(_FIELDS)
    parsed.usage = read_usage(parsed.take_prefixed("ai.usage.")) | (parsed.usage or {})
    if operation == "ai.toolCall":
        parsed.kind = "tool"
    elif operation in _AGENTS:
        parsed.kind, parsed.name = "agent", parsed.agent
        parsed.add_request(attributes.pop("ai.prompt", None))
    elif str(operation).endswith((".doGenerate", ".doStream")):
        parsed.kind, parsed.role = "chat", HOLDS_TOOLS
    text = attributes.pop("ai.response.text", None) or attributes.pop("ai.response.object", None)
    reasoning = attributes.pop("ai.response.reasoning", None)
    calls = as_list(attributes.pop("ai.response.toolCalls", None))
    if text or calls:
        reply = {"role": "assistant", "content": text, "reasoning": reasoning, "tool_calls": calls}
        parsed.reply = parsed.reply or [reply]
    parsed.hint = "Set recordInputs and recordOutputs to true in the call's telemetry settings."


DIALECT = Dialect(10, _read, attribute_prefixes=("ai.operationId", *_CONTEXTS))
