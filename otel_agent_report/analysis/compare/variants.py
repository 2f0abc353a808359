"""`compare`: each variant's figures, its verdict against the baseline, and the cases that changed."""

from collections.abc import Collection
from operator import itemgetter
from typing import Any, Unpack

from ..._format import plural
from ...model.sums import Sum
from ..records.fields import Entry
from ..records.source import Choice, Sources, choose_counted
from ..scores import headline_value, lower_scores, score_summaries
from ..significance import judge
from .first_difference import first_difference
from .grouping import Grouping
from .pairing import NO_SCORE, CaseChange, Measure, Pairing, by_case, quality_measures, require_margin
from .trials import ORIGINAL, Trial

MAX_DIFFS = 250  # Of the regressions, and of the improvements: each loads two reports.


def _whole(field: str) -> Measure:
    def read(trial: Trial) -> float | None:
        return None if trial.sum.is_lower_bound(field) else trial.sum.get(field)

    return Measure(field, "spending", read, -1)


_TIME = Measure("duration_ms", "spending", lambda trial: trial.duration_ms, -1)
_SPENDING = (
    Measure("turns", "spending", lambda trial: trial.sum.get("model_calls"), -1),
    _whole("cost_usd"),
    _whole("tokens"),
)


def compare(
    source: Sources = "report",
    *,
    by: str | None = None,
    case: str | None = None,
    baseline: object = None,
    margin: float | None = None,
    lower_is_better: Collection[str] = (),
    **choice: Unpack[Choice],
) -> dict[str, Any]:
    """Set the runs with each value of the field *by* against those with the value *baseline*.

    *by* is by default `meta.variant`, and the baseline the variant that ran first, or the first folder.
    Runs are paired by the field *case*: by default `meta.case` or, if no run has that, the request.
    *margin* is the loss that you would accept, as a fraction. `ok` is false if any variant's `verdict` is
    `worse` or `unknown` or, with a margin, `unclear`. Raises ValueError unless there are two variants.
    """
    require_margin(margin)
    groups = Grouping(*choose_counted(source, **choice), by, case, baseline)
    trials, running = groups.trials, groups.running
    base, *names = trials
    spending = [*_SPENDING, *[_TIME] * (groups.case != ORIGINAL)]  # A replay's tools take no time.
    all_trials = [trial for each in trials.values() for trial in each]
    lower = lower_scores([trial.scores for trial in all_trials], lower_is_better)
    quality = quality_measures(all_trials, lower)
    pairings = {name: Pairing(trials[base], trials[name], groups.case) for name in names}
    comparable = {name: pairing for name, pairing in pairings.items() if not pairing.skipped_spending}
    judged = _judged(pairings, quality, margin), _judged(comparable, spending, None)

    variants = [_figures(trials[base], lower) | {"verdict": "baseline", "changes": []}]
    changed: list[CaseChange] = []
    for name, pairing in pairings.items():
        changes, missing = judged[0][name], [reason for reason, _ in pairing.missing(quality)]
        if not (missing or any(measure.kind == "score" for measure in changes)):
            missing.append(NO_SCORE)
        missing += [f"{plural(running[name], 'run')} still running"] * bool(running[name])
        verdict = _verdict(list(changes.values()), bool(missing), margin)
        found: Entry = {"verdict": verdict, "missing": missing, "unjudged": list(pairing.unjudged())}
        found["changes"] = [*(changes | judged[1].get(name, {})).values()]
        variants.append(_figures(trials[name], lower) | found)
        changed += _worth_listing(pairing, changes)
    blocking = ("worse", "unknown") if margin is None else ("worse", "unknown", "unclear")
    return {
        "ok": all(variant["verdict"] not in blocking for variant in variants),
        "by": groups.by,
        "case": groups.case,
        "margin": margin,
        "lower_is_better": lower,
        "baseline": variants[0]["variant"],
        "variants": variants,
        "best": _best(variants),
        "cheapest": _cheapest(variants),
        "regressions": _listed([each for each in changed if each.gain < 0]),
        "improvements": _listed([each for each in changed if each.gain > 0]),
        "cases": _grid(list(map(by_case, trials.values()))),
        "left_out": dict(+groups.left_out),
    }


def _judged(
    pairings: dict[str, Pairing], measures: list[Measure], margin: float | None
) -> dict[str, dict[Measure, Entry]]:
    """Each variant's changes. They are judged together, so that more variants bring no more false alarms."""
    differences = {
        (name, measure): difference
        for name, pairing in pairings.items()
        for measure, difference in pairing.differences(measures).items()
    }
    entries: dict[str, dict[Measure, Entry]] = {name: {} for name in pairings}
    for (name, measure), change in judge(differences).items():
        entries[name][measure] = pairings[name].entry(measure, change, margin)
    return entries


def _verdict(changes: list[Entry], is_incomplete: bool, margin: float | None) -> str:
    verdicts = {change["verdict"] for change in changes}
    if "worse" in verdicts:
        return "worse"
    if is_incomplete:
        return "unknown"
    if margin is None:  # A gain in one score does not make up for a fall in another, however uncertain.
        has_fallen = any(change["direction"] == "worse" for change in changes)
        return "better" if "better" in verdicts and not has_fallen else "unclear"
    return next(each for each in ("unclear", "better", "as good") if each in verdicts)


def _figures(trials: list[Trial], lower_is_better: list[str]) -> Entry:
    runs = [
        {"scores": trial.scores, "outcome": "failed" if trial.failed else "ok", "case": trial.case}
        for trial in trials
    ]
    summaries = score_summaries(runs, itemgetter("case"), lower_is_better)
    total = Sum.total(trial.sum for trial in trials)
    figures: Entry = {"variant": trials[0].variant, "runs": len(trials), "cases": len(by_case(trials))}
    figures["scores"] = {name: headline_value(each) for name, each in summaries.items()}
    figures["score_details"] = summaries
    figures["failed_runs"] = sum(trial.failed for trial in trials)
    figures |= total.as_entry()
    figures["turns"] = total.get("model_calls") or 0
    figures["duration_ms"] = round(sum(_TIME.values(trials)), 8)
    for name in filter(figures.__contains__, ("turns", "cost_usd", "tokens", "duration_ms")):
        figures[f"{name.removesuffix('_usd')}_per_run"] = round(figures[name] / len(trials), 8)
    if judging := sum(trial.judging_cost_usd for trial in trials):
        figures["judging_cost_usd"] = round(judging, 8)
    return figures


def _best(variants: list[Entry]) -> Any:
    """Of the variants that are better, the one whose scores are surest to have gained the most."""

    def least_gain(variant: Entry) -> float:
        return -sum(
            each["possible_loss"]
            for each in variant["changes"]
            if each["verdict"] == "better" and each["kind"] != "spending"
        )

    better = [variant for variant in variants if variant["verdict"] == "better"]
    return max(better, key=least_gain)["variant"] if better else None


def _cheapest(variants: list[Entry]) -> Entry | None:
    """Among the baseline and the variants as good. By cost where all of them have it, else by tokens."""
    good = [variant for variant in variants[1:] if variant["verdict"] in ("as good", "better")]
    for measure in ("cost_usd", "tokens"):
        changes = [
            change
            for variant in good
            for change in variant["changes"]
            if (change["measure"], change["kind"]) == (measure, "spending")
        ]
        sums = [Sum.of_entry(each) for each in (variants[0], *good)]
        is_known = all(each.get(measure) and not each.is_lower_bound(measure) for each in sums)
        if is_known and len(changes) == len(good) and all(change["before"] for change in changes):
            shares = [1, *(change["after"] / change["before"] for change in changes)]
            share, best = min(zip(shares, (variants[0], *good), strict=True), key=itemgetter(0))
            return {"variant": best["variant"], "measure": measure, "share_of_baseline": round(share, 4)}
    return None


def _worth_listing(pairing: Pairing, changes: dict[Measure, Entry]) -> list[CaseChange]:
    """Every case behind a verdict, and any other that stands out. A crash is not listed beside its score."""
    changed = [
        each
        for measure, change in changes.items()
        for each in pairing.changed_cases(measure)
        if each.stands_out
        or change["verdict"] == "worse"
        or (change["verdict"] == "better" and pairing.cases)
    ]
    scored = {(each.case, each.gain > 0) for each in changed if each.measure.kind == "score"}
    return [
        each for each in changed if each.measure.kind == "score" or (each.case, each.gain > 0) not in scored
    ]


def _listed(changed: list[CaseChange]) -> list[Entry]:
    """The largest changes first."""
    entries = []
    for at, each in enumerate(sorted(changed, key=lambda each: -abs(each.gain))):
        old, new = each.trials
        entry = {"case": new.case, "variant": new.variant, "score": each.measure.name}
        entry |= {"before": round(each.before, 6), "after": round(each.after, 6)}
        entry["runs"] = [old and old.run_id, new.run_id]
        if new.step_id:
            entry["steps"] = [old and old.step_id, new.step_id]
        if old and at < MAX_DIFFS:
            entry["first_difference"] = first_difference(old, new)
        entries.append(entry)
    return entries


def _grid(variants: list[dict[str, list[Trial]]]) -> list[Entry]:
    """Each case with its trials under each variant, in the order of `variants`."""

    def shown(trial: Trial) -> Entry:
        entry = {"prompt_id": trial.run_id, "scores": trial.scores, "failed": trial.failed}
        return entry | ({"step_id": trial.step_id} if trial.step_id else {})

    return [
        {"case": case, "runs": [list(map(shown, cases.get(case, ()))) for cases in variants]}
        for case in dict.fromkeys(case for cases in variants for case in cases)
    ]
