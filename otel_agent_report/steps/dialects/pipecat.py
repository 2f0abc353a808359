"""Pipecat, which follows GenAI except for its messages and its count of cached input."""

from ..messages.usage import UNCACHED
from .base import Dialect, ParsedSpan

_FIELDS = {"input": "prompt", "output": "reply", "text_output": "reply", "tools": "tools", "system": "system"}


def _read(parsed: ParsedSpan) -> None:
    if parsed.kind == "chat" or parsed.counts:
        parsed.take(_FIELDS)
    if "promptTokens" in parsed.counts and parsed.provider in ("anthropic", "aws.bedrock"):
        parsed.add_counts({UNCACHED: parsed.counts["promptTokens"]})
    if parsed.attributes.get("tool.cancelled") is True:
        parsed.set_data("state", "cancelled")


DIALECT = Dialect(20, _read, attribute_prefixes=("metrics.ttfb",), scopes=("pipecat",))
