"""The closing lines of `run` and `replay`: each run's outcome, signals, cost and page."""

import os
from collections.abc import Mapping
from pathlib import Path

from .._format import one_line, plural
from ..load.runs import current_rows
from ..model.duplicate_runs import DUPLICATE, mark_duplicates
from ..model.signals import SIGNALS
from ..model.sums import Sum
from ..recorder.maintenance import recover
from ..store.folder import PAGE, REPORT, Folder
from ..store.index_rows import Row
from .launching import tell
from .printing import warn

_MOST_RUNS = 5
_NAME_CHARS = 40
_CALLS = {"chatCalls": "model call", "toolCalls": "tool call"}


def print_runs(runs: Mapping[str, set[str]], *, quiet: bool = False) -> bool:
    """Finish the runs that a signal cut short, and describe them all. *runs* has their ids by folder."""
    found: list[tuple[Folder, Row]] = []
    for folder, run_ids in zip(map(Folder, runs), runs.values(), strict=True):
        if os.path.isdir(folder.path):  # A test may have removed its own.
            try:
                recover(folder, warn)
                rows = [row for row in current_rows(folder, warn) if row["id"] in run_ids]
                found += [(folder, row) for row in mark_duplicates(rows) if row["outcome"] != DUPLICATE]
            except OSError as error:  # The exit status must still be the program's.
                tell(f"cannot finish the reports in {folder.path}: {error.strerror}")
    if found and not quiet:
        warn("\n".join(_lines(found)))
    return bool(found)


def _lines(runs: list[tuple[Folder, Row]]) -> list[str]:
    # Of many runs, those that went wrong matter most, and then the latest.
    ranked = sorted(runs, key=lambda run: (run[1]["outcome"] != "ok", bool(run[1].get("signals"))))
    shown = sorted(ranked[-_MOST_RUNS:], key=lambda run: run[1]["startedAt"])
    total = Sum.total(Sum.of_report(row) for _, row in runs)
    in_all = f", {cost} in all" if len(runs) > 1 and (cost := total.text("cost_usd")) else ""
    lines = [f"otel-agent-report: recorded {plural(len(runs), 'run')}{in_all}"]
    for folder, row in shown:
        lines += [f"  {_figures(row)}", f"    {_page(folder.run(row['id']))}"]
    if more := len(runs) - len(shown):
        lines.append(f"  and {more:,} more: {_page(runs[-1][0].path)}")
    if sum("solo" in row.get("traced", ()) for _, row in runs) > 1:
        lines.append("  To make one run of several calls, put `with otel_agent_report.agent():` around them.")
    return lines + [f"  {note}" for note in total.notes()]


def _figures(row: Row) -> str:
    signals = [SIGNALS[name].label(count) for name, count in row.get("signals", {}).items()]
    figures = [plural(row[calls], noun) for calls, noun in _CALLS.items() if row.get(calls)]
    if (cost := Sum.of_report(row).text("cost_usd")) or row.get("chatCalls"):
        figures.append(cost or "cost unknown")
    name = one_line(row["name"], _NAME_CHARS)
    return f"{name}: {', '.join([row['outcome'], *signals])}; {', '.join(figures) or 'no calls'}"


def _page(folder: str) -> str:
    page, report = Path(folder, PAGE), Path(folder, REPORT)
    return page.as_uri() if page.exists() else str(report if report.exists() else folder)
