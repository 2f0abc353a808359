"""The Vercel AI SDK's own `ai.*` attributes."""

import re
from typing import Any

from ...model.step import EMBEDDING, HOLDS_TOOLS
from ..messages.parse import as_list, first
from ..messages.payloads import read_payload
from ..messages.responses import stated_cost
from ..messages.usage import UNCACHED, names_special_tier, read_counts, read_usage_object
from .base import Dialect, ParsedSpan, as_object, objects_in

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
_RELEASE_6 = re.compile(r"\bai/(?:[6-9]|\d\d)\.")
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
    _read_usage(parsed)
    if operation == "ai.toolCall":
        parsed.kind = "tool"
    elif operation in _AGENTS:
        parsed.kind, parsed.name = "agent", parsed.agent
        parsed.add_request(attributes.pop("ai.prompt", None))
    elif str(operation).startswith("ai.embed"):
        values = as_list(attributes.pop("ai.values", None)) or [attributes.pop("ai.value", None)]
        parsed.kind, parsed.input = EMBEDDING, list(map(read_payload, values))
    elif str(operation).endswith((".doGenerate", ".doStream")):
        parsed.kind, parsed.role = "chat", HOLDS_TOOLS
    text = attributes.pop("ai.response.text", None) or attributes.pop("ai.response.object", None)
    reasoning = attributes.pop("ai.response.reasoning", None)
    calls = as_list(attributes.pop("ai.response.toolCalls", None))
    if text or calls:
        reply = {"role": "assistant", "content": text, "reasoning": reasoning, "tool_calls": calls}
        parsed.reply = parsed.reply or [reply]
    parsed.hint = "Set recordInputs and recordOutputs to true in the call's telemetry settings."


def _read_usage(parsed: ParsedSpan) -> None:
    attributes, named = parsed.attributes, parsed.take_prefixed("ai.usage.")
    parsed.add_counts(counts := read_counts(named))
    for metadata in objects_in([*as_object(attributes.get("ai.response.providerMetadata")).values()]):
        _read_provider_metadata(parsed, metadata)
    # Releases 6 and later state the input's shares, and always include the cache in it.
    agent = str(attributes.get("ai.request.headers.user-agent"))
    if any(name.startswith("inputTokenDetails") for name in named) or _RELEASE_6.search(agent):
        return
    parsed.omits_cache = "promptTokens" in named  # generateText; streamText states the cache reads.
    leaves_cache_out = "anthropic" in str(parsed.provider) or "bedrock" in str(parsed.provider)
    if leaves_cache_out and "promptTokens" in counts and UNCACHED not in parsed.counts:
        parsed.add_counts({UNCACHED: counts["promptTokens"]})


def _read_provider_metadata(parsed: ParsedSpan, metadata: dict[str, Any]) -> None:
    usage = first(metadata, "usage", "usageMetadata")
    parsed.add_counts(read_counts(metadata))
    parsed.add_counts(read_usage_object(usage))
    parsed.add_cost_parts(metadata.get("cost") or stated_cost(usage))  # AI Gateway's, or OpenRouter's.
    if names_special_tier(metadata) or metadata.get("groundingMetadata"):
        parsed.special_rate = True


DIALECT = Dialect(10, _read, attribute_prefixes=("ai.operationId", *_CONTEXTS))
