"""One run's calls, and how they are linked."""

from collections import defaultdict
from typing import Any

from ..._json import SORT_KEYS, json_of
from ...store.index_rows import Row
from ..records.parse import MODEL_CALL, TOOL_CALL, Call


class RunCalls:
    """One run's calls, in order. *row* is its index row, or empty outside a report folder."""

    def __init__(self, calls: list[Call], row: Row) -> None:
        self.id, self.calls, self._row = calls[0].prompt_id, calls, row
        self.models = [call for call in calls if call.type == MODEL_CALL]
        self.tools = [call for call in calls if call.type == TOOL_CALL and call.tool]
        if not any(call.asked_by or call.continues for call in calls):
            _link_by_order(calls)
        if calls[0].v is None:
            _compare_inputs(self.tools)
        self._by_id = by_id = {call.step_id: call for call in self.models if call.step_id}
        # Each two model calls in a row of one conversation.
        self.pairs = [(by_id[call.continues], call) for call in self.models if call.continues in by_id]
        self.asked_by: defaultdict[str | None, list[Call]] = defaultdict(list)  # By the model call's id.
        for call in calls:
            if call.asked_by in by_id:
                self.asked_by[call.asked_by].append(call)

    def cost(self, call: Call) -> tuple[float, float]:
        """Its time and tokens. A tool call has its share of the model call that asked for it."""
        if (asker := self._by_id.get(call.asked_by or "")) is None:
            return call.duration_ms or 0, call.tokens
        count = len(self.asked_by[call.asked_by])
        return (call.duration_ms or 0) + (asker.duration_ms or 0) / count, asker.tokens / count

    def was_ended_by(self, call: Call) -> bool:
        """Whether the run failed in *call*, or stopped there with nothing to show."""
        has_failed = self._row.get("outcome") == "failed"
        if has_failed and self._row.get("focus", {}).get("id") == call.step_id:
            return True
        # A log with no index does not say how a run ended.
        is_fatal = call.cycle_of if has_failed else call.error and not self._row
        return call is self.calls[-1] and bool(call.empty_reply or call.unanswered or is_fatal)


def _link_by_order(calls: list[Call]) -> None:
    """Records of other programs and of earlier releases have no links, so each agent is one conversation."""
    latest: dict[str | None, str] = {}
    for number, call in enumerate(calls):
        call.step_id = call.step_id or f"#{number}"
        if call.type == MODEL_CALL:
            call.continues, latest[call.agent] = latest.get(call.agent), call.step_id
        elif call.type == TOOL_CALL:
            call.asked_by = latest.get(call.agent)


def _compare_inputs(tools: list[Call]) -> None:
    """Another program's records give a call's input, and not how it differs from earlier ones."""
    previous: dict[str | None, frozenset[tuple[str, bytes]]] = {}
    with_input: dict[tuple[str | None, Any], list[Call]] = {}
    for call in tools:
        if (tool_input := call.get("tool_input")) is None:
            continue
        named = tool_input if isinstance(tool_input, dict) else {"input": tool_input}
        given = frozenset((name, json_of(value, SORT_KEYS)) for name, value in named.items())
        if call.tool in previous:
            call.changed_args = sorted({name for name, _ in given ^ previous[call.tool]})
        previous[call.tool] = given
        if earlier := with_input.setdefault((call.tool, given), []):
            call.repeat_of = earlier[0].step_id
            before, now = earlier[-1].get("tool_response"), call.get("tool_response")
            if None not in (before, now):
                call.same_result = before == now
        earlier.append(call)
