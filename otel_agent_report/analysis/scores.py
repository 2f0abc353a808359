"""Summarising and testing the scores of many runs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any

from .records.fields import Entry
from .significance import fisher_p, mann_whitney_p
from .wording import percent

FAILED_OUTCOMES = ("failed", "interrupted", "incomplete")
SCORE_LEVEL = 0.05  # The p-value below which a difference in a score is beyond chance.
_SHOWN_LABELS = 4


def score_values(runs: Iterable[Entry]) -> dict[str, list[Any]]:
    """The values of each score, by name in alphabetical order."""
    values = defaultdict(list)
    for run in runs:
        for name, value in run.get("scores", {}).items():
            values[name].append(value)
    return dict(sorted(values.items()))


def numbers_in(values: Iterable[Any]) -> list[float]:
    """The numbers and booleans among a score's values."""
    return [value for value in values if isinstance(value, int | float)]


def summarise(values: Sequence[Any]) -> Entry:
    """How many runs have a score, and its `pass_rate` (booleans), `mean` (numbers) or `labels` (counts)."""
    summary: Entry = {"runs": len(values)}
    if numbers := numbers_in(values):
        is_verdict = all(isinstance(number, bool) for number in numbers)
        summary["pass_rate" if is_verdict else "mean"] = round(fmean(numbers), 6)
    if labels := Counter(sorted(value for value in values if isinstance(value, str))):
        summary["labels"] = dict(labels.most_common())
    return summary


def score_summaries(runs: Iterable[Entry]) -> dict[str, Entry]:
    return {name: summarise(values) for name, values in score_values(runs).items()}


def headline_value(summary: Entry) -> Any:
    """The pass rate, else the mean, else the counts of the labels."""
    return summary.get("pass_rate", summary.get("mean", summary.get("labels")))


def summary_text(summary: Entry, out_of: int) -> str:
    """Such as "90%" or "4.2 (28 of 30 runs)"."""
    parts = [percent(summary["pass_rate"])] if "pass_rate" in summary else []
    parts += [number_text(summary["mean"])] if "mean" in summary else []
    labels = [f"{label} ×{count:,}" for label, count in summary.get("labels", {}).items()]
    parts += labels[:_SHOWN_LABELS] + ["…"] * (len(labels) > _SHOWN_LABELS)
    return ", ".join(parts) + (
        f" ({summary['runs']:,} of {out_of:,} runs)" if summary["runs"] < out_of else ""
    )


def number_text(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 1000 else f"{number:.3g}"


def value_text(value: Any) -> str:
    """One run's score."""
    if isinstance(value, bool):
        return "pass" if value else "fail"
    return value if isinstance(value, str) else number_text(value)


def unpaired_p(before: Sequence[float], after: Sequence[float]) -> float:
    """The two-sided p-value of a difference between two unrelated samples of a score."""
    if not {*before, *after} <= {0, 1}:
        return mann_whitney_p(sorted(before), sorted(after))
    old, new = (round(sum(before)), len(before)), (round(sum(after)), len(after))
    return min(1.0, 2 * min(fisher_p(*old, *new), fisher_p(*new, *old)))
