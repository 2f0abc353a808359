"""`check`: judging runs by the user's limits, or against a baseline. What cannot be judged does not pass."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial
from math import isfinite
from operator import attrgetter
from statistics import fmean
from typing import Any, Unpack

from ..._format import duration, plural
from ..._times import stamp_of_ms
from ...load.nodes import Run
from ...model.run_fields import is_call_only
from ...model.scores import names_a_fault
from ...model.sums import Sum
from ..compare.pairing import require_margin
from ..compare.trials import REQUEST, Trial, default_case, trials_of
from ..records.grouping import grouped
from ..records.journals import should_have_records
from ..records.source import Choice, Sources, choose_counted
from ..scores import score_values
from ..significance import quantile
from ..stats.baseline_change import paired_runs
from ..wording import FIGURES, number_text, percent
from .regression import regressions
from .verdicts import Sample, Verdict, slower_than

_AMOUNTS = ("duration_ms", "cost_usd", "tokens")  # In a limit, a condition on these selects calls.


def check(
    source: Sources = "report",
    *,
    max_cost: float | None = None,
    max_run_cost: float | None = None,
    max_tokens: int | None = None,
    max_run_tokens: int | None = None,
    max_error_rate: float | None = None,
    max_p95_ms: float | None = None,
    max_exhausted: int | None = None,
    min_score: Mapping[str, float] | None = None,
    max_score: Mapping[str, float] | None = None,
    baseline: Sources | None = None,
    tolerance: float | None = None,
    margin: float | None = None,
    **choice: Unpack[Choice],
) -> dict[str, Any]:
    """Judge the selected calls. `ok` is true only if every entry of `checks` has the status `passed`.

    The other statuses are `failed` and `unknown`. *max_error_rate*, *tolerance* and *margin* are fractions.
    Scores and failed runs are judged against *baseline* as `compare` does, with its *margin*. Other figures
    fail if they are a tenth worse, and not by chance. A *tolerance* replaces both rules.
    *min_score* and *max_score* bound each named score's mean, which for booleans is the pass rate.
    Raises ValueError if there is no limit or no data.
    """
    limits = (max_cost, max_run_cost, max_tokens, max_run_tokens, max_error_rate, max_p95_ms, max_exhausted)
    if baseline is None and not (min_score or max_score) and all(limit is None for limit in limits):
        raise ValueError("there are no default limits: give one, such as --max-cost 5, or a --baseline")
    if not all(limit is None or 0 <= limit < float("inf") for limit in (*limits, tolerance)):
        raise ValueError("a limit must be a number from 0 up")
    bounds = {"min_score": min_score or {}, "max_score": max_score or {}}
    if not all(isfinite(bound) for each in bounds.values() for bound in each.values()):
        raise ValueError("a bound on a score must be a number")
    if (max_error_rate or 0) > 1:
        raise ValueError("an error rate cannot be above 100%, which is 1.0")
    if baseline is None and (tolerance, margin) != (None, None):
        raise ValueError(f"a {'margin' if tolerance is None else 'tolerance'} needs a baseline")
    if tolerance is not None and margin is not None:
        raise ValueError("give a margin, which allows for chance, or a tolerance, which does not")
    require_margin(margin)
    source, selection = choose_counted(source, **choice)
    data, recorded = Sample(source, selection), set[str | None]()
    for calls in source.batches(selection):
        recorded.update([call.prompt_id for call in calls])
        data.add(selection.calls(calls, source.reader))
    if not (data.tally.runs or (data.runs and all(limit is None for limit in limits))):
        raise ValueError("there are no calls to check, and no data is not a pass")
    checks = list(_missing_data(data, recorded | source.duplicate_runs))
    for kind, by_name in bounds.items():
        checks += [_score(data, kind, name, bound) for name, bound in by_name.items()]
    for field, total, each in (("cost_usd", max_cost, max_run_cost), ("tokens", max_tokens, max_run_tokens)):
        checks += _spending(data, field, total, each)
    if max_error_rate is not None:
        whole = data.tally.by()[()]
        retries = plural(whole.retries, "retried attempt")
        about = f"error rate ({whole.errors:,} of {plural(whole.calls, 'call')}, and {retries})"
        rate, blame = whole.errors / whole.calls, Counter(whole.by_run.errors)
        checks.append(data.against_limit("max_error_rate", about, rate, max_error_rate, percent, blame))
    if max_p95_ms is not None:
        checks += _p95(data, max_p95_ms)
    if max_exhausted is not None:
        checks.append(_exhausted(data, max_exhausted))
    if baseline is not None:
        before = Sample(source.open_other(baseline), selection.within(None, None))
        for batch in before.source.baseline_batches(source, data.run_ids, selection):
            before.add(batch)
        if not before.run_ids:
            raise ValueError("the baseline has no calls")
        pairing, measures = paired_runs(before.trials, data.trials, selection, bounds["max_score"])
        checks += regressions(before, data, pairing, measures, tolerance, margin)
        unjudged = list(pairing.unjudged())
    else:
        failed = sum(run.get("outcome") == "failed" for run in data.runs)
        unjudged = [f"that {plural(failed, 'run')} failed"] * bool(failed)
    unjudged += [plural(source.bad_lines, "bad line")] * bool(source.bad_lines)
    ok = all(each["status"] == "passed" for each in checks)
    counts = {"runs": len(data.all_runs), "bad_lines": source.bad_lines}
    return {"ok": ok, "checks": checks, "unjudged": unjudged, **counts}


def _missing_data(data: Sample, recorded: set[str | None]) -> Iterator[Verdict]:
    """Runs that every figure would understate: they have not ended, lost spans, or have no records."""
    rows, selection = data.rows, data.selection
    # What such a run would have called is unknown, so only the conditions on runs can exclude it.
    of_runs = selection.on_fields(lambda field: not is_call_only(field) and not field.endswith(_AMOUNTS))
    candidates = of_runs.runs(data.source.runs.values())
    selected = [rows[run_id] for run_id in {run["prompt_id"] for run in (*candidates, *data.runs)}]
    for outcome in ("interrupted", "incomplete", "running"):
        if unfinished := [row["id"] for row in selected if row["outcome"] == outcome]:
            hint = " yet; `show` says where it is" if outcome == "running" else "; `stalled` says more"
            cause = f"{plural(len(unfinished), outcome + ' run')} cannot be judged{hint}"
            yield data.verdict("outcomes", "unknown", cause, dict.fromkeys(unfinished, 1))
    for path in sorted(data.source.files.damaged):
        yield data.verdict("records", "unknown", f"{path} is damaged, so the figures lack calls")
    if lost := {row["id"]: row["lostSpans"] for row in selected if row.get("lostSpans")}:
        cause = f"{plural(sum(lost.values()), 'span')} could not be written, so the figures are incomplete"
        yield data.verdict("records", "unknown", cause, lost)
    if missing := [
        row["id"]
        for row in selected
        if should_have_records(row)
        and row["id"] not in recorded
        and stamp_of_ms(row["startedAt"] + row["durationMs"]) < (selection.until or "~")
    ]:
        cause = (
            f"{plural(len(missing), 'run')} with no step records cannot be judged: record with records=True"
        )
        yield data.verdict("records", "unknown", cause, dict.fromkeys(missing, 1))


def _score(data: Sample, kind: str, name: str, bound: float) -> Verdict:
    """A mean that lacks some runs can fail, but cannot pass: the runs that crashed are often unscored."""
    trials = _scored_parts(data, name)
    given = ((trial, trial.scores.get(name)) for trial in trials)
    if not (scores := {trial: value for trial, value in given if isinstance(value, int | float)}):
        hint = f"; they have {', '.join(names)}" if (names := score_values(data.trials)) else ""
        return data.verdict(kind, "unknown", f"score {name}: no run has it as a number or a boolean{hint}")
    if kind == "min_score" and any(names_a_fault(name, value) for value in scores.values()):
        raise ValueError(f"for {name} lower is better, so give it a maximum, as in --max-score {name}=0")
    is_rate = all(isinstance(value, bool) for value in scores.values())
    if is_rate and not 0 <= bound <= 1:
        raise ValueError(f"{name} is a pass rate, so its bound is from 0% to 100% (0 to 1); got {bound:g}")
    show, mean = percent if is_rate else number_text, round(fmean(scores.values()), 8)
    sign, side = (1, "minimum") if kind == "min_score" else (-1, "maximum")
    holds = sign * (mean - bound) >= 0
    about = f"{'mean' if not is_rate else 'pass rate' if sign > 0 else 'rate'} of {name}"
    word = "meeting" if holds else "under" if sign > 0 else "over"
    noun = "case" if any(trial.step_id for trial in trials) else "run"
    message = f"{about} ({plural(len(scores), noun)}): {show(mean)}, {word} the {side} of {show(bound)}"
    blame = {trial.run_id: gap for trial, score in scores.items() if (gap := sign * (bound - score)) > 0}
    verdict = data.verdict(kind, "passed" if holds else "failed", message, blame, value=mean, limit=bound)
    unscored = [trial.run_id for trial in trials if trial not in scores]
    unscored += data.all_runs - {run["prompt_id"] for run in data.runs if run["outcome"] != "running"}
    cause = f"{plural(len(unscored), noun)} with no such score; --where score.{name}!= skips them"
    return data.doubted(verdict, about, cause, unscored) if unscored else verdict


def _scored_parts(data: Sample, name: str) -> list[Trial]:
    """The runs or, where one holds several cases, its selected cases; unless the run itself was scored."""
    runs, found = data.trials, []
    parts = grouped(trials_of(runs, default_case(runs), data.selection), attrgetter("run_id"))
    for whole in trials_of(runs, REQUEST):
        cases = parts.get(whole.run_id, [])
        is_split = any(case.step_id for case in cases)
        found += [whole] if is_split and _is_outside_cases(whole.node().run, name) else cases
    return found


def _is_outside_cases(run: Run, name: str) -> bool:
    """Whether the run's score of this name was given on a step that belongs to no case."""
    if (details := run.data.get("scoreDetails", {}).get(name)) is None or "cases" in details:
        return False
    step = run.nodes.get(details.get("step", ""), run)
    return not any("case" in each.data.get("meta", ()) for each in (step, *step.ancestors()))


def _spending(data: Sample, field: str, total: float | None, each: float | None) -> Iterator[Verdict]:
    name, (title, _, show) = field.removesuffix("_usd"), FIGURES[field]
    if total is not None:  # A limit on the bill, which judging is part of.
        amounts = {run: own.get(field) or 0 for run, own in data.sums.items()}
        judging = Sum.total(data.judging.values())
        whole = Sum.total([*data.sums.values(), judging])
        about = f"{title} of all runs"
        about += f" (judging is {judging.text(field)} of it)" if judging.get(field) else ""
        value, mark = whole.get(field) or 0, partial(whole.mark, field)
        verdict = data.against_limit(f"max_{name}", about, value, total, show, amounts, mark)
        yield data.unless_partial(verdict, about, field, data.sums, data.judging)
    if each is not None:
        sums = data.whole_run_sums
        over = {run: amount for run, own in sums.items() if (amount := round(own.get(field) or 0, 8)) > each}
        largest = max(sums.values(), key=lambda own: own.get(field) or 0, default=Sum())
        about = f"{title} of the largest run"
        value, mark = largest.get(field) or 0, partial(largest.mark, field)
        verdict = data.against_limit(f"max_run_{name}", about, value, each, show, over, mark)
        yield data.unless_partial(verdict, about, field, sums)


def _p95(data: Sample, limit: float) -> Iterator[Verdict]:
    # Taken together, many quick tool calls would hide a slow model.
    for key, group in sorted(data.tally.by("type").items()):
        about = f"p95 of {key[0].replace('_', ' ')}s"
        p95 = quantile(group.ordered, 0.95) if group.ordered else 0
        verdict = data.against_limit(
            "max_p95_ms", about, p95, limit, duration, slower_than(limit, group.by_run)
        )
        untimed = group.calls - len(group.ordered)
        yield (
            data.doubted(verdict, about, f"{plural(untimed, 'call')} with no duration")
            if untimed
            else verdict
        )


def _exhausted(data: Sample, limit: int) -> Verdict:
    about, loops = "loops that ran out", {run["prompt_id"]: run["exhausted_loops"] for run in data.runs}
    verdict = data.against_limit("max_exhausted", about, sum(loops.values()), limit, "{:,}".format, loops)
    if data.run_ids.keys() <= loops.keys():
        return verdict
    return data.doubted(verdict, about, "records do not include loops, so give the report folder")
