"""Token counts under every provider's names, reconciled into one usage.

A span may state its counts several times: under two conventions, and again in the provider's raw response.
Where two statements differ, the smaller has left something out, so `Counts` keeps the largest of each.
"""

from typing import Any

from ..._json import maybe_json
from ...model.fields import TOKEN_FIELDS
from .parse import as_list
from .reprs import read_repr

Counts = dict[str, int]  # Under the keys of _ALIASES, and UNCACHED.
UNCACHED = "uncached"  # An input count that is known to leave the cache out.
SPECIAL = "special"  # Nonzero if the call used something that a price row cannot express.

_ALIASES = {
    "promptTokens": "input_tokens prompt_tokens inputTokens promptTokens prompt input prompt_token_count"
    " promptTokenCount prompt_eval_count billed_units.input_tokens",
    "completionTokens": "output_tokens completion_tokens outputTokens completionTokens completion output"
    " candidates_token_count candidatesTokenCount eval_count billed_units.output_tokens",
    "cachedTokens": "cache_read.input_tokens cache_read_input_tokens cache_read_tokens cached_tokens"
    " prompt_details.cache_read prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens"
    " input_token_details.cache_read inputTokenDetails.cacheReadTokens cachedInputTokens cacheReadInputTokens"
    " cached_content_token_count cachedContentTokenCount prompt_cache_hit_tokens input_cached_tokens"
    " input_cache_read input_tokens.cached cached_input_tokens details.cache_read_tokens cachedContentTokens"
    " details.cache_read_input_tokens details.cached_content_tokens input_token_details.cached_tokens"
    " cachedPromptTokens promptCacheHitTokens promptTokensDetails.cachedTokens cache_read cacheRead"
    " cacheReadTokens",
    "cacheWriteTokens": "cache_write.input_tokens cache_creation.input_tokens cache_creation_input_tokens"
    " cache_write_input_tokens cache_write_tokens cache_creation_tokens prompt_details.cache_write"
    " prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens"
    " input_token_details.cache_creation inputTokenDetails.cacheWriteTokens cacheWriteInputTokens"
    " input_cache_creation details.cache_write_tokens details.cache_creation_input_tokens"
    " cacheCreationInputTokens input_tokens.cache_write cache_write cacheWrite cacheWriteTokens",
    "reasoningTokens": "reasoning.output_tokens reasoning_tokens reasoningTokens completion_details.reasoning"
    " completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens"
    " output_token_details.reasoning outputTokenDetails.reasoningTokens thoughts_token_count"
    " thoughtsTokenCount output_reasoning_tokens output_reasoning details.reasoning_tokens thoughtsTokens"
    " output_tokens_details.thinking_tokens reasoning_output_tokens completionTokensDetails.reasoningTokens"
    " output_tokens.reasoning reasoning",
    "total": "total_tokens totalTokens total total_token_count totalTokenCount tokens",
    # What Gemini's own tools fed to the model. It is billed as input, and is not in the prompt's count.
    "toolPrompt": "tool_use_prompt_token_count toolUsePromptTokenCount tool_use_prompt_tokens",
}
USAGE_NAMES = {alias: field for field, aliases in _ALIASES.items() for alias in aliases.split()}
# Counts with rates of their own, by a word in their names. One-hour writes are among `cacheWriteTokens`.
_PRICED_APART = {"_1h": "cacheWrite1hTokens", "web_search": "webSearches"}
_KEPT = (*TOKEN_FIELDS, *_PRICED_APART.values(), SPECIAL)
_SPECIAL_COUNTS = (
    "audio",
    "image.output",
    "completion_details.image",
    "output_tokens_details.image",
)
_TIER_NAMES = ("service_tier", "serviceTier", "speed", "traffic_type", "trafficType", "inference_geo")
_STANDARD_TIERS = ("default", "auto", "standard", "standard_only", "on_demand", "global", "not_available")
_MODALITY_LISTS = ("prompt_tokens_details", "promptTokensDetails")
_OUTPUT_MODALITY_LISTS = ("candidates_tokens_details", "candidatesTokensDetails")
_MAX_COUNT = 10**12


def count(value: Any) -> int | None:
    """*value* as a count, if it is one."""
    if value is None:
        return None
    if type(value) is not int:
        try:
            value = -1 if isinstance(value, bool) else int(float(value))
        except (TypeError, ValueError, OverflowError):
            return None
    return value if 0 <= value < _MAX_COUNT else None


def amount(value: Any) -> float | None:
    """*value* as dollars or seconds, if it can be either."""
    if value is None:
        return None
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if 0 <= number < 1e9 else None


def flatten_usage(named: dict[str, Any]) -> dict[str, Any]:
    """*named* with each group of details, be it an object or its JSON or repr, spread under dotted names."""
    flat = {}
    for name, value in named.items():
        if type(value) is str and value.startswith("{"):
            value = read_repr(maybe_json(value))
        if isinstance(value, dict):
            flat.update({f"{name}.{key}": item for key, item in value.items()})
        else:
            flat[name] = value
    return flat


def read_counts(named: dict[str, Any], *, cache_apart: bool = False) -> Counts:
    """*cache_apart* says that the producer is known to leave the cache out of its input count."""
    counts: Counts = {}
    written = 0
    for name, value in flatten_usage(named).items():
        if (number := count(value)) is None:
            continue
        if ".ephemeral_" in name:  # Cache writes by lifetime, which LangChain states in place of their sum.
            written += number
        if (field := USAGE_NAMES.get(name)) is not None:
            if number > counts.get(field, -1):
                counts[field] = number
        elif number and (word := next((word for word in _PRICED_APART if word in name), None)):
            counts[_PRICED_APART[word]] = number
        elif number and any(word in name for word in _SPECIAL_COUNTS):
            counts[SPECIAL] = 1
    if written > counts.get("cacheWriteTokens", 0):
        counts["cacheWriteTokens"] = written
    if cache_apart and "promptTokens" in counts:
        counts[UNCACHED] = counts["promptTokens"]
    return counts


def read_usage_object(raw: Any, *, native: bool = True) -> Counts:
    """The counts in a usage object. A *native* one is the provider's own, not a framework's version."""
    raw = maybe_json(raw)
    if not isinstance(raw, dict):
        return {}
    # Anthropic's own object is the one with these names and no total.
    anthropic = "input_tokens" in raw and "total_tokens" not in raw and "input_tokens_details" not in raw
    counts = read_counts(raw, cache_apart=native and anthropic)
    for iteration in as_list(raw.get("iterations")):
        # Anthropic bills a compaction, and a call to an advisor model, on top of the counts above.
        kind = iteration.get("type") if isinstance(iteration, dict) else None
        if kind in ("compaction", "advisor_message"):
            for field, number in read_usage_object(iteration | {"iterations": None}).items():
                counts[field] = counts.get(field, 0) + number
            if kind == "advisor_message":
                counts[SPECIAL] = 1
    if names_special_tier(raw) or _has_special_modality(raw):
        counts[SPECIAL] = 1
    return counts


def names_special_tier(fields: dict[str, Any]) -> bool:
    """Whether a request, a response or its usage names a tier with rates of its own."""
    return any(is_special_tier(fields[name]) for name in _TIER_NAMES if name in fields)


def is_special_tier(tier: Any) -> bool:
    tier = tier.get("type") if isinstance(tier, dict) else tier
    if not isinstance(tier, str) or not tier:
        return False
    return not tier.lower().endswith((*_STANDARD_TIERS, "unspecified"))


def _has_special_modality(usage: dict[str, Any]) -> bool:
    """Gemini has rates of its own for audio, and for the images that it makes."""
    return any(
        isinstance(item, dict) and str(item.get("modality")).upper().endswith(modalities)
        for names, modalities in ((_MODALITY_LISTS, "AUDIO"), (_OUTPUT_MODALITY_LISTS, ("AUDIO", "IMAGE")))
        for name in names
        for item in as_list(usage.get(name))
    )


def merge_counts(one: Counts, other: Counts) -> Counts:
    return one | {field: max(number, one.get(field, 0)) for field, number in other.items()} if one else other


def reconcile(counts: Counts, model: Any = None) -> Counts:
    """The usage under the names in TOKEN_FIELDS: the prompt includes the cache, the completion the reasoning.

    It has SPECIAL too if a priced cost can only be approximate.
    """
    usage = {field: counts[field] for field in _KEPT if field in counts}
    prompt, completion = counts.get("promptTokens", 0), counts.get("completionTokens", 0)
    cache = counts.get("cachedTokens", 0) + counts.get("cacheWriteTokens", 0)
    reasoning, total = counts.get("reasoningTokens", 0), counts.get("total", 0)
    if not (prompt or completion or cache):
        return {}  # Some producers state zeros for a stream that had no usage.

    if UNCACHED in counts:
        prompt = max(prompt, counts[UNCACHED] + cache)
    elif cache > prompt or total - prompt - completion - cache in (0, reasoning):
        prompt += cache
    if (tool_prompt := counts.get("toolPrompt", 0)) and not 0 < total < prompt + completion + tool_prompt:
        prompt += tool_prompt
    if reasoning > completion or total - prompt - completion >= reasoning:
        completion += reasoning

    if (remainder := total - prompt - completion) > 0:
        if "promptTokens" not in counts:
            prompt += remainder
        elif "completionTokens" not in counts:
            completion += remainder
        elif any(family in str(model).lower() for family in ("claude", "nova")):
            # These models count thinking as output, so the remainder is cache: reads or writes.
            prompt += remainder
            usage[SPECIAL] = 1
        else:
            completion += remainder
            usage["reasoningTokens"] = reasoning + remainder
    usage["promptTokens"] = prompt
    if not prompt:  # No prompt is empty, so 0 means that the producer missed the count.
        del usage["promptTokens"]
    if completion:
        usage["completionTokens"] = completion
    return usage
