"""`findings`: running every pattern over the calls, and ranking what they find."""

from collections.abc import Collection
from typing import Any, Unpack

from ..records.grouping import calls_by_run, split_judging
from ..records.parse import Call
from ..records.selection import Selection
from ..records.source import Choice, Source, Sources, choose_counted
from ..scores import lower_scores
from .caching import CacheBreaks, varying_system_prompts
from .divergence import divergences
from .evidence import Finding, Pattern, Totals
from .failures import Cycles, Errors, Replies, Retries, run_failures
from .runs import RunCalls
from .tokens import LargeResults, TokenHeavy
from .tool_use import Paging, Repeats, Sequences

_COST_HINTS = (
    "cache_break", "hidden_retries", "paging", "repeated_call", "tool_sequence", "large_result", "token_heavy"
)  # fmt: skip


def findings(
    source: Sources = "report", *, lower_is_better: Collection[str] = (), **choice: Unpack[Choice]
) -> dict[str, Any]:
    """Patterns in the selected calls: what ends runs first, then other failures, and cost hints last."""
    return findings_of(*choose_counted(source, **choice), lower_is_better)


def findings_of(
    source: Source, selection: Selection, lower_is_better: Collection[str] = ()
) -> dict[str, Any]:
    lower = lower_scores([row.get("scores", {}) for row in source.rows.values()], lower_is_better)
    patterns: list[Pattern[Any]] = [
        Errors(), Retries(), Replies(), Cycles(), CacheBreaks(source.rows), Paging(),
        Repeats(), Sequences(), TokenHeavy(), LargeResults(),
    ]  # fmt: skip
    runs = {entry["prompt_id"] for entry in source.runs_without_calls(selection)}
    totals = Totals()

    def own_calls(calls: list[Call]) -> list[Call]:
        runs.update([call.run for call in calls])
        totals.add(own := split_judging(calls)[0])
        return own

    for calls in calls_by_run(map(own_calls, source.selected(selection))):
        run = RunCalls(calls, source.rows.get(calls[0].run, {}))
        for pattern in patterns:
            pattern.add_run(run)
    rows = {run_id: row for run_id, row in source.rows.items() if run_id in runs}
    found = [finding for pattern in patterns for finding in pattern.findings(totals)]
    found += [*run_failures(rows), *varying_system_prompts(rows.values(), source.prices)]
    if any(row.get("scores") for row in rows.values()):
        found += divergences(source.entries(rows), lower)

    def rank(finding: Finding) -> tuple[Any, ...]:
        is_hint = finding["kind"] in _COST_HINTS
        of_time = finding.get("ms_at_stake", 0) / (round(totals.ms) or 1)
        of_tokens = finding.get("tokens_at_stake", 0) / (totals.tokens or 1)
        return (
            -finding.get("run_count" if finding["kind"] == "exhausted_loop" else "runs_ended", 0),
            is_hint,
            finding["kind"] == "divergence" and finding["tool"] is None,
            0 if is_hint else -finding["run_count"],
            -max(of_time, of_tokens),
            finding["title"],
            finding["evidence"],
        )

    return {"findings": sorted(found, key=rank), "runs": len(runs), "bad_lines": source.bad_lines}
