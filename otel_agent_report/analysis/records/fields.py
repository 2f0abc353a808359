"""The fields of a call and of a run as the commands name them, with their SQL types."""

from typing import Any

from ..._format import at_least, plural
from ..._times import stamp_of_ms
from ...model.sums import why_incomplete
from ...store.index_rows import Row

Entry = dict[str, Any]  # An object of a command's JSON, such as a run or a group of calls.


def _typed(**names_by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in names_by_type.items() for name in names.split()}


CALL_FIELDS = _typed(
    TIMESTAMP="ts",
    VARCHAR="""type session_id prompt_id step_id parent_id workflow agent service model request_model tool
        replay_of retriever evaluation error state stop_reason tool_call_source response_id tool_use_id
        repeat_of error_result cycle_of cache_break""",
    DOUBLE="duration_ms cost_usd cache_lost_usd",
    BIGINT="""input_tokens output_tokens cached_tokens cache_write_tokens reasoning_tokens embedding_tokens
        documents attempts input_bytes output_bytes dropped_attributes cache_lost_tokens v""",
    BOOLEAN="reported_by_agent solo same_result empty_reply",
    JSON="meta unanswered tool_input tool_response",
) | {"changed_args": "VARCHAR[]"}
RUN_FIELDS = _typed(
    TIMESTAMP="ts",
    VARCHAR="prompt_id session_id name outcome service first_message error replay_of folder",
    DOUBLE="duration_ms cost_usd",
    BIGINT="""model_calls tool_calls errors retried_calls exhausted_loops tokens input_tokens output_tokens
        cached_tokens calls_without_usage calls_without_cost calls_over_limit lost_spans""",
    JSON="meta",
) | {"models": "VARCHAR[]", "signals": "VARCHAR[]", "scores": "JSON", "judging": "JSON"}
# `cost_usd` of a call is its own, and `run.cost_usd` is that of its run.
OF_RUN = {f"run.{field}": field for field in RUN_FIELDS}
# For each sum, the field that counts the calls which it lacks.
LACKING = {"cost_usd": "calls_without_cost", "tokens": "calls_without_usage"}
_PARTS_OF_SUMS = {"cost_per_run": "cost_usd"} | dict.fromkeys(
    ("input_tokens", "output_tokens", "tokens_per_run"), "tokens"
)
BUILT_IN = frozenset((*CALL_FIELDS, *RUN_FIELDS, *OF_RUN, "day", "hour"))
_RUN_ONLY = RUN_FIELDS.keys() - CALL_FIELDS.keys() - {"tokens"}
_ROW_NAMES = {
    "id": "prompt_id",
    "name": "name",
    "outcome": "outcome",
    "sessionId": "session_id",
    "service": "service",
    "durationMs": "duration_ms",
    "chatCalls": "model_calls",
    "toolCalls": "tool_calls",
    "tokens": "tokens",
    "promptTokens": "input_tokens",
    "completionTokens": "output_tokens",
    "cachedTokens": "cached_tokens",
    "costUsd": "cost_usd",
    "callsWithoutUsage": "calls_without_usage",
    "callsWithoutCost": "calls_without_cost",
    "callsOverLimit": "calls_over_limit",
    "lostSpans": "lost_spans",
    "elapsedMs": "duration_ms",
    "models": "models",
    "firstMessage": "first_message",
    "error": "error",
    "meta": "meta",
    "scores": "scores",
    "replayOf": "replay_of",
    "folder": "folder",
}


def is_run_only(field: str) -> bool:
    """Whether a call gets this field from its run."""
    return field in _RUN_ONLY or field.startswith("score.")


def depends_on_prices(field: str) -> bool:
    """Whether other prices can change this field of a run. Its signals include being over budget."""
    return OF_RUN.get(field, field) in ("cost_usd", "calls_without_cost", "judging", "signals")


def is_call_only(field: str) -> bool:
    return field == "error" or (field in CALL_FIELDS and field not in RUN_FIELDS)


def meta_name(field: str) -> str | None:
    """The meta that *field* stands for: `meta.tenant`, or a bare `tenant`, which is no built-in field."""
    return None if field in BUILT_IN or field.startswith("score.") else field.removeprefix("meta.")


def entry_of(row: Row) -> Entry:
    """An index row under the names of RUN_FIELDS."""
    signals = row.get("signals", {})
    entry = {
        "prompt_id": row["id"],
        "ts": stamp_of_ms(row["startedAt"]),
        **_renamed(row),
        "errors": signals.get("errors", 0),
        "retried_calls": signals.get("retries", 0),
        "exhausted_loops": signals.get("exhausted", 0),
    }
    if signals:
        entry["signals"] = list(signals)
    if row.get("moreMeta"):
        entry["more_meta"] = row["moreMeta"]
    if "judging" in row:
        entry["judging"] = _renamed(row["judging"])
    return entry


def marked(entry: Entry, field: str, text: str) -> str:
    """*text*, after `≥` if *field* is a figure of tokens or cost that lacks some calls."""
    lacking = LACKING.get(_PARTS_OF_SUMS.get(field, field))
    return at_least(text) if lacking and (entry.get(lacking) or entry.get("lost_spans")) else text


def gaps(*entries: Entry) -> list[str]:
    """Why the sums of *entries* that are marked with ≥ are lower bounds."""
    fields = ("callsWithoutUsage", "callsWithoutCost", "callsOverLimit")
    reasons = why_incomplete({f: sum(entry.get(_ROW_NAMES[f], 0) for entry in entries) for f in fields})
    if lost := sum(entry.get("lost_spans", 0) for entry in entries):
        reasons.append(f"The sums leave out {plural(lost, 'span')} that could not be written.")
    return reasons


def _renamed(row: Row) -> Entry:
    return {name: row[field] for field, name in _ROW_NAMES.items() if field in row}
