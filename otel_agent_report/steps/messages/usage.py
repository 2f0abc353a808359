"""Token counts under every provider's names, brought to one meaning."""

from typing import Any

from ..._json import maybe_json

# Ours first, then its aliases in order of trust. Aliases are never added together.
_ALIASES = {
    "promptTokens": "input_tokens prompt_tokens inputTokens promptTokens prompt input prompt_token_count"
    " promptTokenCount prompt_eval_count",
    "completionTokens": "output_tokens completion_tokens outputTokens completionTokens completion output"
    " candidates_token_count candidatesTokenCount eval_count",
    "cachedTokens": "cache_read.input_tokens cache_read_input_tokens cache_read_tokens cached_tokens"
    " prompt_details.cache_read prompt_tokens_details.cached_tokens input_tokens_details.cached_tokens"
    " input_token_details.cache_read inputTokenDetails.cacheReadTokens cachedInputTokens cacheReadInputTokens"
    " cached_content_token_count cachedContentTokenCount prompt_cache_hit_tokens input_cached_tokens"
    " input_cache_read input_tokens.cached cached_input_tokens details.cache_read_tokens"
    " details.cache_read_input_tokens details.cached_content_tokens",
    "cacheWriteTokens": "cache_write.input_tokens cache_creation.input_tokens cache_creation_input_tokens"
    " cache_write_input_tokens cache_write_tokens cache_creation_tokens prompt_details.cache_write"
    " prompt_tokens_details.cache_write_tokens input_tokens_details.cache_write_tokens"
    " input_token_details.cache_creation inputTokenDetails.cacheWriteTokens cacheWriteInputTokens"
    " input_cache_creation details.cache_write_tokens details.cache_creation_input_tokens",
    "reasoningTokens": "reasoning.output_tokens reasoning_tokens reasoningTokens completion_details.reasoning"
    " completion_tokens_details.reasoning_tokens output_tokens_details.reasoning_tokens"
    " output_token_details.reasoning outputTokenDetails.reasoningTokens thoughts_token_count"
    " thoughtsTokenCount output_reasoning_tokens output_reasoning details.reasoning_tokens",
    "total": "total_tokens totalTokens total total_token_count totalTokenCount",
}
USAGE_NAMES = {
    alias: (field, rank) for field, aliases in _ALIASES.items() for rank, alias in enumerate(aliases.split())
}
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


def read_usage(counts: dict[str, Any], *, cache_apart: bool = False) -> dict[str, int]:
    """Counts under the names in TOKEN_FIELDS: the prompt includes the cache, the completion the reasoning.

    *cache_apart* says that the emitter is known to leave the cache out of its input count.
    """
    usage: dict[str, int] = {}
    ranks: dict[str, int] = {}
    for name, value in counts.items():
        if name in USAGE_NAMES and (number := count(value)) is not None:
            field, rank = USAGE_NAMES[name]
            if field not in usage or (rank < ranks[field] and number) or not usage[field]:
                usage[field], ranks[field] = number, rank
    total = usage.pop("total", None)
    prompt, completion = usage.get("promptTokens", 0), usage.get("completionTokens", 0)
    cache = usage.get("cachedTokens", 0) + usage.get("cacheWriteTokens", 0)
    reasoning = usage.get("reasoningTokens", 0)
    if not (prompt or completion or cache):
        return {}  # No call is free: all zeros is how some emitters say that a stream had no usage.
    if cache and (cache_apart or cache > prompt or _left_out(cache, total, prompt + completion, reasoning)):
        prompt = usage["promptTokens"] = prompt + cache
    if reasoning and (reasoning > completion or total == prompt + completion + reasoning):
        usage["completionTokens"] = completion + reasoning
    return usage


def _left_out(cache: int, total: int | None, counted: int, reasoning: int) -> bool:
    return total in (counted + cache, counted + cache + reasoning)


def read_usage_object(raw: Any, *, native: bool = True) -> dict[str, int]:
    """The same, from a usage object. A *native* one is the provider's own, not a framework's version."""
    raw = maybe_json(raw)
    if not isinstance(raw, dict):
        return {}
    counts = dict(raw)
    for name, details in raw.items():
        if isinstance(details, dict):
            counts.update({f"{name}.{key}": value for key, value in details.items()})
    # Anthropic's own object is the one with these names and no total.
    anthropic = "input_tokens" in raw and "total_tokens" not in raw and "input_tokens_details" not in raw
    return read_usage(counts, cache_apart=native and anthropic)
