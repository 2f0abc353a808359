"""A call as its JSONL record."""

import time
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..model.fields import FORMAT_VERSION
from ..model.step import EMBEDDING, RETRIEVAL
from .assemble import Tree
from .calls import changed_arguments
from .cost import unstated
from .link import service_of
from .node import TreeNode, milliseconds
from .replays import session_name
from .totals import lost_usage

Record = dict[str, Any]
_MODEL_FIELDS = {
    "replayOf": "replay_of",
    "model": "model",
    "provider": "provider",
    "embeddingTokens": "embedding_tokens",
    "stopReason": "stop_reason",
    "promptTokens": "input_tokens",
    "completionTokens": "output_tokens",
    "cachedTokens": "cached_tokens",
    "cacheWriteTokens": "cache_write_tokens",
    "cacheWrite1hTokens": "cache_write_1h_tokens",
    "webSearches": "web_searches",
    "reasoningTokens": "reasoning_tokens",
    "costUsd": "cost_usd",
    "costApproximate": "cost_approximate",
    "attempts": "attempts",
    "timeouts": "timeouts",
    "toolCallSource": "tool_call_source",
    "responseId": "response_id",
    "reportedByAgent": "reported_by_agent",
    "background": "background",
    "unanswered": "unanswered",
    "emptyReply": "empty_reply",
    "errorResult": "error_result",
    "state": "state",
    "evaluation": "evaluation",
}
_TOOL_FIELDS = {
    "replayOf": "replay_of",
    "callId": "tool_use_id",
    "askedBy": "asked_by",
    "repeatOf": "repeat_of",
    "sameResult": "same_result",
    "cycleOf": "cycle_of",
    "errorResult": "error_result",
    "costUsd": "cost_usd",
    "state": "state",
    "evaluation": "evaluation",
}
_CACHE_BREAK_FIELDS = {
    "changed": "cache_break",
    "lostTokens": "cache_lost_tokens",
    "lostUsd": "cache_lost_usd",
}
_TYPES = {None: "model_call", EMBEDDING: "embedding_call", RETRIEVAL: "retrieval"}
_MAX_ERROR_CHARS = 1000
_MILLISECONDS = [f".{str(number)[1:]}Z" for number in range(1000, 2000)]


def make_records(run: Tree, calls: list[TreeNode], *, with_content: bool) -> Iterator[Record]:
    """The records of *calls*, which have ended."""
    values = run.contents.values
    inherited = _inherited_meta(run)
    sessions = _own_sessions(run)
    services = {origin: service_of(values[origin]["resource"]) for origin in {call.origin for call in calls}}
    run_id, is_single = run.id, len(run.calls) == 1
    for call in calls:
        data, facts, parent = call.data, call.facts, call.parent
        assert call.end_ns is not None and parent is not None
        is_tool = call.kind == "tool"
        is_orphan = parent.id == run_id and call.parent_id in run.awaited
        start_ms = call.start_ns // 10**6
        record: Record = {
            "ts": _second(start_ms // 1000) + _MILLISECONDS[start_ms % 1000],
            "type": "tool_call" if is_tool else _TYPES[data.get("operation")],
            "session_id": sessions.get(call, run.session),
            "prompt_id": run_id,
            "duration_ms": milliseconds(call.end_ns - call.start_ns),
            "step_id": call.id,
            "parent_id": call.parent_id if is_orphan else parent.id,
        }
        if call.workflow.id != run_id:
            record["workflow"] = call.workflow.name
        agent = call if call.kind == "agent" else call.agent
        if name := (agent.name if agent else facts.get("agent")):
            record["agent"] = name
        if service := services[call.origin]:
            record["service"] = service
        if is_tool:
            record["tool"] = call.name
            _add_tool_fields(record, call, values if with_content else None)
        elif record["type"] == "retrieval":
            record["retriever"] = call.name
            if "documents" in facts:
                record["documents"] = facts["documents"]
        elif (requested := facts.get("request_model")) and requested != data.get("model"):
            record["request_model"] = requested
        keys = _TOOL_FIELDS if is_tool else _MODEL_FIELDS
        for field in filter(data.__contains__, keys):
            record[keys[field]] = data[field]
        if "host" in facts and facts["host"] != data.get("provider"):
            record["host"] = facts["host"]
        if left_out := unstated(call):
            record["unstated"] = left_out
        if "dropped" in facts and lost_usage(call):
            record["dropped_attributes"] = facts["dropped"]
        if call.follows is not None:
            record["continues"] = call.follows.id
        if found := data.get("cacheBreak"):
            record |= {name: found[field] for field, name in _CACHE_BREAK_FIELDS.items() if field in found}
        if call.is_model_call:
            record["instrumentation"] = values[call.origin]["scope"]
        if replaced := _replaced_steps(call):
            record["replaces"] = replaced
        if is_single and parent.id == run_id and call.is_model_call and not is_orphan:
            record["solo"] = True  # It may be a duplicate of a call in another run.
        if call in inherited:
            record["meta"] = inherited[call]
        if call.error is not None:
            record["error"] = call.error[:_MAX_ERROR_CHARS]
        record["v"] = FORMAT_VERSION
        yield record


def _replaced_steps(call: TreeNode) -> list[str]:
    """The steps that may have had a record of their own before this call was known in full."""
    steps = [*call.merged]
    if "attempts" in call.data:
        steps += [
            step for node in call.children if "retried" in node.data for step in (node.id, *node.merged)
        ]
    if call.kind == "chat" and call.agent is not None and "usage" in call.agent.facts:
        steps.append(call.agent.id)
    return sorted(steps)


def _add_tool_fields(record: Record, call: TreeNode, values: list[Any] | None) -> None:
    facts = call.facts
    if "input_bytes" in facts:
        record["input_bytes"] = facts["input_bytes"]
    if "output_bytes" in facts:
        record["output_bytes"] = facts["output_bytes"]
    if (changed := changed_arguments(call)) is not None:
        record["changed_args"] = changed
    if values is not None:
        if "input" in call.data:
            record["tool_input"] = call.data["input"]
        if "output" in facts:
            record["tool_response"] = values[facts["output"]]


def _inherited_meta(run: Tree) -> dict[TreeNode, dict[str, Any]]:
    inherited: dict[TreeNode, dict[str, Any]] = {}
    for node in run.nodes:
        if "meta" in node.data:
            inherited[node] = (inherited.get(node.parent, {}) if node.parent else {}) | node.data["meta"]
        elif node.parent in inherited:
            inherited[node] = inherited[node.parent]
    return inherited


def _own_sessions(run: Tree) -> dict[TreeNode, str]:
    """The outermost session above each node: one trace may serve several."""
    sessions: dict[TreeNode, str] = {}
    if run.session is not None and "session" not in run.root.facts:
        for node in run.nodes:
            if node.parent in sessions:
                sessions[node] = sessions[node.parent]
            elif "session" in node.facts and node.turn_scope.kind != "tool":  # Not a sub-agent's own.
                sessions[node] = session_name(node.facts["session"], run.root)
    return sessions


@lru_cache(maxsize=64)
def _second(epoch_seconds: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(epoch_seconds))
