"""The lines about the suite's runs at the end of pytest's output."""

from typing import Any

from .._format import plural
from ..model.sums import Sum


def summary_lines(runs: list[dict[str, Any]]) -> list[str]:
    """Each of *runs* has its `index` page, its `totals` and the `judging` share of those."""
    if not runs:
        return ["No test had an agent, model or tool step. Is your framework's tracing on?"]
    total, judging = (Sum.total(Sum(run[part]) for run in runs) for part in ("totals", "judging"))
    line = f"{plural(len(runs), 'run')}: {_figures(total)}"
    if judging.get("model_calls"):
        line += f" (of that, judging: {_figures(judging)})"
    return [line, *total.notes(), *sorted({run["index"] for run in runs})]


def _figures(total: Sum) -> str:
    calls, tokens = plural(total.get("model_calls"), "model call"), total.text("tokens", "{:,} tokens".format)
    return ", ".join(filter(None, (calls, tokens, total.text("cost_usd") or "cost unknown")))
