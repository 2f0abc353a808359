"""`findings`: running every pattern over the calls, and ranking what they find."""

from collections.abc import Iterable
from typing import Any

from ...prices import PricesArgument
from ..records.batch import RecordBatch
from ..records.selection import Selection, When, Where, select
from ..records.source import Source, Sources, as_source
from .caching import CacheBreaks, varying_system_prompts
from .evidence import Finding, Pattern
from .failures import Cycles, Errors, Replies, run_failures
from .runs import runs_in
from .timing import Timing
from .tokens import LargeResults, TokenHeavy
from .tool_use import Paging, Repeats, Sequences

_QUIET_FAILURES = ("error_result", "unanswered_call", "empty_reply", "cycle")


def findings(
    source: Sources = "report",
    *,
    since: When = None,
    until: When = None,
    where: Where = None,
    prices: PricesArgument = None,
) -> dict[str, Any]:
    """Patterns in the selected calls: quiet failures first, then by the share of time or tokens at stake."""
    source, selection = as_source(source, prices), select(since, until, where).without_replays()
    return findings_in(source, source.selected(selection), selection)


def findings_in(source: Source, batches: Iterable[RecordBatch], selection: Selection) -> dict[str, Any]:
    """*batches* are the calls of *selection*."""
    patterns: list[Pattern] = [
        Errors(), Replies(), Cycles(), CacheBreaks(source.rows), Paging(), Repeats(), Sequences(),
        TokenHeavy(), LargeResults(), Timing(),
    ]  # fmt: skip
    totals = {"duration_ms": 0.0, "tokens": 0.0}
    runs = {entry["prompt_id"] for entry in source.runs_without_calls(selection)}

    def add(batch: RecordBatch) -> RecordBatch:
        runs.update(batch.runs())
        batch, _ = batch.split_judging()
        for field in totals:
            totals[field] += sum(filter(None, batch.column(field)))
        for pattern in patterns:
            pattern.add_batch(batch)
        return batch

    for run in runs_in(map(add, batches)):
        for pattern in patterns:
            pattern.add_run(run)
    rows = [row for run_id, row in source.rows.items() if run_id in runs]
    found = [finding for pattern in patterns for finding in pattern.findings()]
    found += [*run_failures(rows), *varying_system_prompts(rows, source.prices)]

    def rank(finding: Finding) -> tuple[bool, float, str, str]:
        of_time = finding.get("ms_at_stake", 0) / (round(totals["duration_ms"]) or 1)
        of_tokens = finding.get("tokens_at_stake", 0) / (totals["tokens"] or 1)
        is_waste = finding["kind"] not in _QUIET_FAILURES
        return is_waste, -max(of_time, of_tokens), finding["title"], finding["evidence"]

    return {"findings": sorted(found, key=rank), "runs": len(runs), "bad_lines": source.bad_lines}
