"""`findings`: running every pattern over the runs, and ranking what they find."""

from collections.abc import Iterable
from typing import Any

from ..list_runs import entry_of
from ..records.batch import RecordBatch
from ..records.by_run import by_run
from ..records.selection import When, Where, select
from ..records.source import Source, Sources, as_source
from .evidence import Finding, Pattern, RunView
from .failures import ErrorClusters, RescuedCalls, exhausted_loops
from .timing import Timing
from .tokens import LargeResults, TokenHeavy
from .tool_use import Paging, Repeats, Sequences


def findings(
    source: Sources = "report", *, since: When = None, until: When = None, where: Where = None
) -> dict[str, Any]:
    """Patterns in the selected calls, with the largest share of all time or of all tokens at stake first."""
    source, selection = as_source(source), select(since, until, where)
    return diagnose(source, source.selected(selection))


def diagnose(source: Source, batches: Iterable[RecordBatch]) -> dict[str, Any]:
    patterns: list[Pattern] = [
        Paging(), Repeats(), Sequences(), ErrorClusters(), RescuedCalls(), TokenHeavy(), Timing(),
        LargeResults(),
    ]  # fmt: skip
    indexed = []
    runs, total_ms, total_tokens = 0, 0.0, 0
    for calls in by_run(batches):
        run = RunView(calls)
        for pattern in patterns:
            pattern.add_run(run)
        runs += 1
        total_ms += sum([call.duration_ms or 0 for call in run.calls])
        total_tokens += sum(run.token_counts)
        if run.id in source.rows:
            indexed.append(entry_of(source.rows[run.id]))
    found = [finding for pattern in patterns for finding in pattern.findings()]
    found += exhausted_loops(indexed)

    def rank(finding: Finding) -> tuple[float, str, str]:
        of_time = finding.get("ms_at_stake", 0) / (round(total_ms) or 1)
        of_tokens = finding.get("tokens_at_stake", 0) / (total_tokens or 1)
        return -max(of_time, of_tokens), finding["title"], finding["evidence"]

    return {"findings": sorted(found, key=rank), "runs": runs, "bad_lines": source.bad_lines}
