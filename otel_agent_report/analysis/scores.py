"""Summarising the scores of many runs."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from math import comb
from statistics import fmean, median_low
from typing import Any

from ..model.scores import names_a_fault
from .records.fields import Entry
from .records.grouping import grouped
from .table import Table, figure, table, text
from .wording import number_text, percent

FAILED_OUTCOMES = ("failed", "interrupted", "incomplete")
_MAX_K = 10
_SHOWN_LABELS = 4


def score_values(runs: Iterable[Entry]) -> dict[str, list[Any]]:
    """The values of each score, by name in alphabetical order."""
    values = defaultdict(list)
    for run in runs:
        for name, value in run.get("scores", {}).items():
            values[name].append(value)
    return dict(sorted(values.items()))


def lower_scores(scores: Sequence[Mapping[str, Any]], given: Collection[str] = ()) -> list[str]:
    """Of the runs' *scores*, those where lower is better: the *given* ones, and those that name a fault.

    A given name may follow `score.`, and several may have commas between.
    """
    samples = {name: value for each in scores for name, value in each.items()}
    names = [
        name if name in samples else name.strip().removeprefix("score.")
        for text in ([given] if isinstance(given, str) else given)
        for name in ([text] if text in samples else filter(str.strip, text.split(",")))
    ]
    if unknown := set(names) - samples.keys():
        known = ", ".join(sorted(samples)) or "none"
        raise ValueError(f"no run has the score {min(unknown)!r}; they have {known}")
    return names + sorted(name for name in samples.keys() - names if names_a_fault(name, samples[name]))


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


def score_summaries(
    runs: Sequence[Entry], case_of: Callable[[Entry], Any] | None = None, lower: Collection[str] = ()
) -> dict[str, Entry]:
    """Where cases repeat, a boolean for which true is a pass also gets `pass_k` and `cases`."""
    summaries = {name: summarise(values) for name, values in score_values(runs).items()}
    rates = (name for name, summary in summaries.items() if "pass_rate" in summary)
    if booleans := [name for name in rates if not (name in lower or names_a_fault(name, True))]:
        cases = grouped(runs, case_of or _case_and_variant)
        cases.pop(None, None)
        for name in booleans if len(cases) < len(runs) else ():
            summaries[name] |= _reliability(name, cases.values())
    return summaries


def _case_and_variant(run: Entry) -> tuple[str, str] | None:
    """One case under two variants is no repeat."""
    meta = run.get("meta", {})
    return (repr(meta["case"]), repr(meta.get("variant"))) if "case" in meta else None


def _reliability(name: str, cases: Iterable[list[Entry]]) -> Entry:
    """pass^k, for each k that at least half of the cases reach. A run that failed unscored did not pass."""
    counts = []
    for runs in cases:
        verdicts = [
            run.get("scores", {}).get(name, False if run["outcome"] in FAILED_OUTCOMES else None)
            for run in runs
        ]
        if trials := sum(isinstance(verdict, bool) for verdict in verdicts):
            counts.append((verdicts.count(True), trials))
    if not counts or (most := median_low(trials for _, trials in counts)) < 2:
        return {}
    kinds = Counter("always" if n == trials else "sometimes" if n else "never" for n, trials in counts)
    return {
        "pass_k": {
            str(k): round(fmean(comb(n, k) / comb(trials, k) for n, trials in counts if trials >= k), 6)
            for k in range(2, min(most, _MAX_K) + 1)
        },
        "cases": {kind: kinds[kind] for kind in ("always", "sometimes", "never")},
    }


def headline_value(summary: Entry) -> Any:
    """The pass rate, else the mean, else the counts of the labels."""
    return summary.get("pass_rate", summary.get("mean", summary.get("labels")))


def summary_text(summary: Entry, out_of: int) -> str:
    """Such as "90%" or "4.2 (28 of 30 runs)"."""
    parts = [percent(summary["pass_rate"])] if "pass_rate" in summary else []
    parts += [number_text(summary["mean"])] if "mean" in summary else []
    labels = [f"{label} ×{count:,}" for label, count in summary.get("labels", {}).items()]
    parts += labels[:_SHOWN_LABELS] + ["…"] * (len(labels) > _SHOWN_LABELS)
    extent = f" ({summary['runs']:,} of {out_of:,} runs)" if summary["runs"] < out_of else ""
    return ", ".join(parts) + extent


def is_bad(name: str, value: Any, lower: Collection[str] = ()) -> bool:
    """Whether one run's score is a boolean with its bad value."""
    return value is (name in lower or names_a_fault(name, value))


def value_text(name: str, value: Any, lower: Collection[str] = ()) -> str:
    """One run's score. Where lower is better, true is no pass."""
    if isinstance(value, bool):
        return (("no", "yes") if is_bad(name, True, lower) else ("fail", "pass"))[value]
    return value if isinstance(value, str) else number_text(value)


def repeats_table(labelled: Iterable[tuple[str, dict[str, Entry]]], title: str) -> Table:
    """pass^k for each label's summaries. *title* says what the labels are."""
    rows = [
        {"label": label or None, "score": name, "1": summary["pass_rate"]}
        | summary["pass_k"]
        | summary["cases"]
        for label, summaries in labelled
        for name, summary in summaries.items()
        if "pass_k" in summary
    ]
    columns = [
        text(title, "label"),
        text("score", "score"),
        *(figure(f"pass^{k}", str(k), percent) for k in range(1, _MAX_K + 1)),
        *(figure(kind, kind) for kind in ("always", "sometimes", "never")),
    ]
    note = "pass^k is the chance that k runs of a case all pass. The counts are of cases."
    return table("Repeated cases", columns, rows, [note])
