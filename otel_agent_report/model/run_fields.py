"""The fields of a call and of a run as users name them, in the commands and on the index."""

from .sums import NAMES


def _typed(**names_by_type: str) -> dict[str, str]:
    return {name: kind for kind, names in names_by_type.items() for name in names.split()}


# Each with its SQL type.
CALL_FIELDS = _typed(
    TIMESTAMP="ts",
    VARCHAR="""type session_id prompt_id step_id parent_id workflow agent service model request_model tool
        replay_of retriever evaluation error state stop_reason tool_call_source response_id tool_use_id
        asked_by continues repeat_of error_result cycle_of cache_break provider host unstated""",
    DOUBLE="duration_ms cost_usd cache_lost_usd",
    BIGINT="""input_tokens output_tokens cached_tokens cache_write_tokens reasoning_tokens embedding_tokens
        documents attempts timeouts input_bytes output_bytes dropped_attributes cache_lost_tokens
        cache_write_1h_tokens web_searches instrumentation v""",
    BOOLEAN="reported_by_agent solo background same_result empty_reply cost_approximate",
    JSON="meta unanswered tool_input tool_response",
) | dict.fromkeys(("changed_args", "replaces"), "VARCHAR[]")
RUN_FIELDS = _typed(
    TIMESTAMP="ts",
    VARCHAR="prompt_id session_id name outcome service first_message error replay_of folder",
    DOUBLE="duration_ms cost_usd",
    BIGINT="""model_calls tool_calls errors retried_calls exhausted_loops tokens input_tokens output_tokens
        cached_tokens calls_without_usage calls_without_cost calls_over_limit lost_spans""",
    JSON="meta",
) | {  # In the order of the columns of `list --csv`.
    "models": "VARCHAR[]",
    "signals": "VARCHAR[]",
    "scores": "JSON",
    "judging": "JSON",
    "request": "VARCHAR",
    "answer": "VARCHAR",
    "tools": "VARCHAR[]",
    "cost_approximate": "BOOLEAN",
    "calls_refused": "BIGINT",
    "went_live": "BOOLEAN",
}
# Where an index row has each field of a run, apart from its time and its signals.
ROW_KEYS = {
    "prompt_id": "id",
    "session_id": "sessionId",
    "duration_ms": "durationMs",
    "first_message": "firstMessage",
    "request": "firstMessage",
    "replay_of": "replayOf",
    "went_live": "wentLive",
    **{field: field for field in "name outcome service models answer tools error meta scores folder".split()},
    **{field: name for field, name in NAMES.items() if field in RUN_FIELDS},
}
# The fields that count the steps with one signal.
SIGNAL_COUNTS = {"errors": "errors", "retried_calls": "retries", "exhausted_loops": "exhausted"}


def is_call_only(field: str) -> bool:
    return field == "error" or (field in CALL_FIELDS and field not in RUN_FIELDS)
