"""Noting what a step's cost will be worked out from."""

from collections.abc import Mapping
from typing import Any

from ..model.step import Step
from ..model_names import Model, host_of
from ..prices import PriceTable
from .dialects.base import ParsedSpan
from .dialects.genai import OPENLLMETRY_HINT
from .messages.usage import amount

_ADDRESS_KEYS = ("server.address", "gen_ai.openai.api_base", "llm.openai.api_base", "openai.api_base")
_WITHOUT_LIFETIMES = (
    "openinference.instrumentation.langchain",  # Of a stream.
    "opentelemetry.instrumentation.anthropic",
    "opentelemetry.instrumentation.genai.anthropic",
)
_SERVER_TOOLS = ("server_tool_call", "server_tool_use")  # The provider runs them, and may charge by the use.


def add_price(parsed: ParsedSpan, step: Step, table: PriceTable | None) -> None:
    facts = step.facts
    if parsed.cost is not None:
        # Frameworks state 0 for a model that they have no price for; the user's own 0 means free.
        by_user = step.data.pop("costSource", None)
        if (cost := amount(parsed.cost)) is not None and (cost or by_user):
            facts["stated_cost"] = cost
    if parsed.special_rate:
        facts["special_rate"] = True
    if parsed.span.scope in _WITHOUT_LIFETIMES and parsed.usage and parsed.usage.get("cacheWriteTokens"):
        facts["omits_lifetime"] = True
    if table is not None:
        model = Model.of(parsed.model, parsed.request_model, parsed.provider, facts.get("host"))
        if rates := table.rates(model, step.start_ns):
            facts["price"] = rates


def host_in(attributes: Mapping[str, Any], provider: object) -> str | None:
    address = next(filter(None, map(attributes.get, _ADDRESS_KEYS)), None)
    return host_of(
        address if isinstance(address, str) else None, provider if isinstance(provider, str) else None
    )


def add_provider_tools(parsed: ParsedSpan, step: Step, parts: list[dict[str, Any]]) -> None:
    """Count the web searches among a reply's *parts*, and note any other tool that the provider ran."""
    names = [part.get("name") for part in parts if part["type"] != "text" and _is_run_by_provider(part)]
    if searches := names.count("web_search") + names.count("web_search_call"):
        step.data.setdefault("webSearches", searches)
    may_be_hidden = not names and "webSearches" not in step.data
    if searches < len(names) or (may_be_hidden and _hides_search(parsed, step)):
        step.facts["special_rate"] = True


def _is_run_by_provider(part: dict[str, Any]) -> bool:
    return part["type"] in _SERVER_TOOLS or (
        part["type"] == "tool_call"
        and (part.get("name") == "web_search_call" or str(part.get("id")).startswith("srvtoolu_"))
    )


def _hides_search(parsed: ParsedSpan, step: Step) -> bool:
    """OpenLLMetry leaves the provider's tools out of a reply."""
    if parsed.hint != OPENLLMETRY_HINT or parsed.reply is None:
        return False
    stopped_for_tool = step.data.get("stopReason") == "tool_call" and "asked" not in step.facts
    # Only the provider's own tool has a name and no parameters.
    return stopped_for_tool or '{"name": "web_search"}' in str(parsed.tools)
