"""The lines about the suite's runs at the end of pytest's output."""

from collections import Counter
from typing import Any

from .._format import dollars, plural
from ..model.sums import marked_sum, why_incomplete

SUMMED = (
    "chatCalls",
    "tokens",
    "costUsd",
    "callsWithoutUsage",
    "callsWithoutCost",
    "callsOverLimit",
    "lostSpans",
)


def summary_lines(runs: list[dict[str, Any]]) -> list[str]:
    """Each of *runs* has its `index` page, its `totals` and the `judging` share of those."""
    if not runs:
        return ["No test had an agent, model or tool step. Is your framework's tracing on?"]
    totals: Counter[str] = Counter()
    judging: Counter[str] = Counter()
    for run in runs:
        totals.update(run["totals"])
        judging.update(run["judging"])
    line = f"{plural(len(runs), 'run')}: {_figures(totals)}"
    if judging["chatCalls"]:
        line += f" (of that, judging: {_figures(judging)})"
    return [line, *why_incomplete(totals), *sorted({run["index"] for run in runs})]


def _figures(totals: Counter[str]) -> str:
    tokens, cost = marked_sum(totals, "tokens", "{:,} tokens".format), marked_sum(totals, "costUsd", dollars)
    return ", ".join(
        filter(None, (plural(totals["chatCalls"], "model call"), tokens, cost or "cost unknown"))
    )
