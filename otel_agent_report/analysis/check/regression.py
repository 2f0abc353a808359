"""Verdicts on whether runs got worse than those of a baseline."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

from ..._format import duration, plural
from ...model.run_fields import is_call_only
from ...model.sums import Sum
from ..compare.pairing import NO_SCORE, Measure, Pairing
from ..compare.sentences import change_text, evidence
from ..compare.trials import Trial
from ..significance import Calls, Change, Difference, Quantiles
from ..stats.baseline_change import (
    DURATIONS,
    NOISE_MS,
    PERCENTILES,
    RATES,
    call_differences,
    judge_apart,
    move,
)
from ..stats.tally import OVERVIEW_FIELDS
from ..wording import FIGURES, SUMS, percent
from .verdicts import Blame, Sample, Verdict, slower_than


class _Figure(NamedTuple):
    """One where less is better."""

    name: str
    about: str
    difference: Difference
    show: Callable[[float], str]
    blame: Callable[[], Blame]  # Worked out only for a failure.
    is_detail: bool = False  # If so, it is named only if it fails.
    marks: tuple[str, str] = ("", "")


def regressions(
    before: Sample,
    after: Sample,
    pairing: Pairing,
    measures: list[Measure],
    tolerance: float | None,
    margin: float | None,
) -> Iterator[Verdict]:
    """Judge scores, failed runs, spending a run and all calls together; then each tool and model."""
    for reason, trials in pairing.missing(measures):
        blame = {trial.run_id: 1 for trial in trials}
        yield after.verdict("baseline", "unknown", f"against the baseline, {reason}", blame)
    figures = [*_spending(before, after, pairing), *_calls(before, after)]
    quality, others = judge_apart(pairing.differences(measures), [figure.difference for figure in figures])
    if margin is not None and all(measure.kind != "score" for measure in quality):
        yield after.verdict("baseline", "unknown", f"the margin cannot be met: {NO_SCORE}")
    for measure, change in quality.items():
        yield _of_quality(after, pairing, measure, change, tolerance, margin)
    for field in SUMS:
        is_judged = any(figure.name == field for figure in figures)
        if not is_judged and any(each.get(field) for each in before.sums.values()):
            cause = f"{FIGURES[field].title} a run: no run has the whole figure, here or in the baseline"
            yield after.verdict("baseline", "unknown", cause)
    for figure, change in zip(figures, others, strict=True):
        verdict = _of_figure(after, figure, change, tolerance)
        if figure.name in SUMS:
            if pairing.skipped_spending:
                verdict = after.doubted(verdict, figure.about, pairing.skipped_spending)
            yield after.unless_partial(verdict, figure.about, figure.name, after.sums)
        elif not figure.is_detail or verdict["status"] != "passed":
            yield verdict


def _worse(pairing: Pairing, measure: Measure) -> Blame:
    return {each.trials[1].run_id: -each.gain for each in pairing.changed_cases(measure) if each.gain < 0}


def _is_past(tolerance: float, difference: Difference, sign: int) -> bool:
    return round(sign * (difference.before - difference.after) - abs(difference.before) * tolerance, 8) > 0


def _verdict(after: Sample, status: str, message: str, blame: Blame, change: Change) -> Verdict:
    entry = change.as_entry()
    figures = {"value": entry["after"], "baseline": entry["before"], "interval": entry["interval"]}
    return after.verdict("baseline", status, message, blame, **figures)


def _of_quality(
    after: Sample,
    pairing: Pairing,
    measure: Measure,
    change: Change,
    tolerance: float | None,
    margin: float | None,
) -> Verdict:
    entry = pairing.entry(measure, change, margin)
    about = "failed runs" if measure.kind == "outcome" else f"score {measure.name}"
    if tolerance is not None:
        status = "failed" if _is_past(tolerance, change.difference, measure.sign) else "passed"
        message = f"{about}: {change_text(entry)}"
    else:
        statuses = {"worse": "failed", "unclear": "passed" if margin is None else "unknown"}
        status, message = statuses.get(entry["verdict"], "passed"), f"{about}: {evidence(entry)}"
    return _verdict(after, status, message, _worse(pairing, measure), change)


def _of_figure(after: Sample, figure: _Figure, change: Change, tolerance: float | None) -> Verdict:
    difference = figure.difference
    message = f"{figure.about}: {change_text(change.as_entry(), figure.show, figure.marks)}"
    if tolerance is not None:
        is_noise = figure.name in DURATIONS and difference.after - difference.before < NOISE_MS
        is_worse = _is_past(tolerance, difference, -1) and not is_noise
    else:
        is_worse = move(figure.name, change) > 0
        message += ", too little to matter" * (change.way > 0 and not is_worse)
    return _verdict(
        after, "failed" if is_worse else "passed", message, figure.blame() if is_worse else {}, change
    )


def _spending(before: Sample, after: Sample, runs: Pairing) -> Iterator[_Figure]:
    """Of the selected calls, which may be in record files alone. A baseline's lower bound is left out."""

    def trials(sample: Sample, known: list[Trial]) -> list[Trial]:
        cases = {trial.run_id: trial.case for trial in known if runs.cases and not trial.step_id}
        # The cases of one trace count apart. Their sums cover all their calls.
        parts = [] if after.selection.on_fields(is_call_only).conditions else [t for t in known if t.step_id]
        others = sample.sums.keys() - sample.partly_replayed - {part.run_id for part in parts}
        return parts + [
            Trial({"prompt_id": run}, None, cases.get(run), sample.sums[run]) for run in sorted(others)
        ]

    olds, news = trials(before, runs.olds), trials(after, runs.news)
    for field in SUMS:
        title, _, write = FIGURES[field]
        measure = Measure(field, "spending", partial(_amount, field), -1)
        pairing = Pairing([trial for trial in olds if not trial.sum.is_lower_bound(field)], news, "")
        for difference in pairing.differences([measure]).values():
            totals = [Sum.total(trial.sum for trial in side) for side in (pairing.olds, news)]
            marks = totals[0].mark(field, ""), totals[1].mark(field, "")
            blame = partial(_worse, pairing, measure)
            yield _Figure(field, f"{title} a run", difference, write, blame, marks=marks)
            # One runaway run widens the mean's interval so far that it would hide a rise in all the others.
            old, new = (Calls(each, range(len(each))) for each in map(measure.values, (pairing.olds, news)))
            yield _Figure(
                "", f"{title} of the median run", Quantiles(old, new, 0.5), write, blame, True, marks
            )


def _amount(field: str, trial: Trial) -> float | None:
    amount: float | None = trial.sum.get(field)
    return amount


def _calls(before: Sample, after: Sample) -> Iterator[_Figure]:
    # The mean shows a few very slow calls, where there are too few to judge the p95.
    levels = {(): [*RATES], ("type",): [*DURATIONS], OVERVIEW_FIELDS: [*RATES, *PERCENTILES]}
    for fields, names in levels.items():
        olds, news = before.tally.by(*fields), after.tally.by(*fields)
        for key in sorted(olds.keys() & news.keys(), key=str):
            if (is_detail := len(key) > 1) and not any(key[1:]):
                continue  # Unnamed calls were judged with their type.
            of = next(filter(None, key[1:]), None) or (f"{key[0].replace('_', ' ')}s" if key else "all calls")
            new = news[key].by_run
            for name, difference in call_differences(olds[key].by_run, new, names).items():
                if name in DURATIONS:
                    blame, is_hidden = partial(slower_than, difference.before, new), name not in PERCENTILES
                    yield _Figure(
                        name, f"{name} of {of}", difference, duration, blame, is_detail or is_hidden
                    )
                elif name == "error_rate":
                    about = f"error rate of {of} (with {plural(news[key].retries, 'retried attempt')})"
                    yield _Figure(name, about, difference, percent, partial(Counter, new.errors), is_detail)
                elif difference.before or difference.after:
                    blame = partial(Counter, new.error_results)
                    yield _Figure(name, f"error results of {of}", difference, percent, blame, is_detail)
