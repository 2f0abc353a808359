"""Pipecat, which follows GenAI except for its messages, and passes on each provider's counts as they are."""

from ..messages.usage import UNCACHED
from .base import Dialect, ParsedSpan

_FIELDS = {
    "input": "prompt",
    "output": "reply",
    "text_output": "reply",
    "tools": "tools",
    "system": "system",
    "metrics.ttfb": "first_chunk_seconds",
    "stream": None,
    "tool_count": None,
}


def _read(parsed: ParsedSpan) -> None:
    counts, provider = parsed.counts, str(parsed.provider)
    parsed.take({"conversation.id": "session"})
    parsed.take({key: None for key, value in parsed.attributes.items() if value == "NOT_GIVEN"})
    if parsed.kind == "chat" or counts:
        parsed.take(_FIELDS)
        # Under `param.` they would be taken for the user's own meta.
        parsed.put_back("llm.param.", parsed.take_prefixed("param."))
    if "promptTokens" in counts and provider in ("anthropic", "aws.bedrock"):
        parsed.add_counts({UNCACHED: counts["promptTokens"]})
    elif "completionTokens" in counts and provider.startswith("gcp."):
        parsed.add_counts({"completionTokens": counts["completionTokens"] + counts.get("reasoningTokens", 0)})
    if parsed.attributes.get("tool.cancelled") is True:
        parsed.set_data("state", "cancelled")


DIALECT = Dialect(20, _read, attribute_prefixes=("metrics.ttfb",), scopes=("pipecat", "pipecat.turn"))
