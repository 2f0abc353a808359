"""`compare`: each variant's figures, its verdict against the baseline, and the cases that changed."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from operator import itemgetter
from typing import Any

from ...prices import PricesArgument
from ..list_runs import select_runs
from ..records.batch import RecordBatch
from ..records.fields import LACKING, Entry, is_call_only
from ..records.selection import When, Where, select
from ..records.source import Source, Sources, as_source
from ..scores import headline_value, numbers_in, score_summaries, score_values
from ..wording import as_text
from .first_difference import first_difference
from .pairing import MIN_CASES, CaseChange, Cases, Measure, is_decisive, pair
from .trials import Loader, Trial, loader, trials_of

MAX_DIFFS = 250  # Of the regressions, and of the improvements: each loads two reports.
_AS_GOOD_MARGIN = 0.02
_SUMS = {"model_calls": "turns", "cost_usd": "cost_usd", "tokens": "tokens", "duration_ms": "duration_ms"}


def compare(
    source: Sources = "report",
    *,
    by: str = "meta.variant",
    case: str | None = None,
    baseline: object = None,
    lower_is_better: Collection[str] = (),
    since: When = None,
    until: When = None,
    where: Where = None,
    prices: PricesArgument = None,
) -> dict[str, Any]:
    """Set the runs with each value of the field *by* against those with the value *baseline*.

    The baseline is by default the variant that ran first. Runs are paired by the field *case*: by default
    `meta.case` or, if no run has that, the request. `ok` is false if any variant's `verdict` is `worse`.
    Raises ValueError unless there are two variants.
    """
    source = as_source(source, prices)
    if source.has_bare_files:
        raise ValueError("records alone have no scores or outcomes; give the report folder")
    runs = select_runs(source, select(since, until, where).without_replays())
    finished = [run for run in runs if run["outcome"] != "running"]
    for field in filter(None, (by, case)):
        _require_field(source, finished, field)
    case = case or ("meta.case" if RecordBatch(finished).has("meta.case") else "first_message")
    load = loader(source.prices)
    trials = [trial for trial in trials_of(finished, by, case, load) if trial["variant"] is not None]
    cases: defaultdict[str, Cases] = defaultdict(lambda: defaultdict(list))
    for trial in trials:
        name = None if trial["case"] is None else as_text(trial["case"])
        cases[as_text(trial["variant"])][name].append(trial)
    names = _baseline_first(list(cases), baseline, by)
    lower_is_better = [lower_is_better] if isinstance(lower_is_better, str) else lower_is_better
    measures = list(_measures(trials, lower_is_better))

    variants, changed = [_figures(cases[names[0]]) | {"verdict": "baseline", "changes": []}], []
    for name in names[1:]:
        paired = [pair(measure, cases[names[0]], cases[name]) for measure in measures]
        changes = [change for change, _ in paired if change is not None]
        variant = _figures(cases[name]) | {"changes": changes}
        variants.append(variant | {"verdict": _verdict(variant, variants[0])})
        changed += _worth_listing([each for _, of_measure in paired for each in of_measure])
    left_out = {"still running": len(runs) - len(finished)}
    left_out[f"without {by}"] = len(finished) - len({trial["prompt_id"] for trial in trials})
    return {
        "ok": all(variant["verdict"] != "worse" for variant in variants),
        "by": by,
        "case": case,
        "baseline": variants[0]["variant"],
        "variants": variants,
        "cheapest": _cheapest(variants),
        "regressions": _listed([each for each in changed if each.gain < 0], load),
        "improvements": _listed([each for each in changed if each.gain > 0], load),
        "cases": _grid([cases[name] for name in names]),
        "left_out": {reason: count for reason, count in left_out.items() if count},
    }


def _require_field(source: Source, runs: list[Entry], field: str) -> None:
    if not runs:
        raise ValueError("there are no finished runs to compare")
    if is_call_only(field):
        raise ValueError(
            f"{field} is a field of calls; give one of runs, such as meta.variant, name or models"
        )
    if not RecordBatch(runs).has(field):
        raise ValueError(f"no run has the field {field!r}{source.similar_fields(field)}")


def _baseline_first(names: list[str], baseline: object, by: str) -> list[str]:
    first = names[0] if baseline is None else as_text(baseline)
    if first not in names:
        raise ValueError(f"the baseline must be a value of {by}: {', '.join(names[:20])}; got {first!r}")
    if len(names) < 2:
        raise ValueError(f"there is nothing to compare: {by} is {first} in every run")
    return [first, *(name for name in names if name != first)]


def _measures(trials: list[Trial], lower_is_better: Collection[str]) -> Iterator[Measure]:
    scores = score_values(trials)
    if unknown := set(lower_is_better) - scores.keys():
        raise ValueError(f"no run has the score {min(unknown)!r}; they have {', '.join(scores) or 'none'}")

    def score(name: str) -> Measure:
        def read(trial: Trial) -> float | None:
            return value if isinstance(value := trial.get("scores", {}).get(name), int | float) else None

        return Measure(name, "score", read, -1 if name in lower_is_better else 1)

    def spending(field: str) -> Measure:
        lacking = LACKING.get(field, "")
        return Measure(
            _SUMS[field], "spending", lambda trial: None if trial.get(lacking) else trial.get(field), -1
        )

    yield from (score(name) for name, values in scores.items() if numbers_in(values))
    yield Measure("failed", "outcome", itemgetter("failed"), -1)
    yield from map(spending, _SUMS)


def _figures(cases: Cases) -> Entry:
    trials = [trial for of_case in cases.values() for trial in of_case]
    summaries = score_summaries(trials)
    figures = {"variant": trials[0]["variant"], "runs": len(trials), "cases": len(cases.keys() - {None})}
    figures |= {
        "scores": {name: headline_value(each) for name, each in summaries.items()},
        "score_details": summaries,
    }
    figures["failed_runs"] = sum(trial["failed"] for trial in trials)
    for field, name in _SUMS.items():
        if amounts := [trial[field] for trial in trials if field in trial]:
            figures[name] = round(sum(amounts), 8)
            figures[f"{name.removesuffix('_usd')}_per_run"] = round(sum(amounts) / len(trials), 8)
    for field in (*LACKING.values(), "lost_spans"):
        if lacking := sum(trial.get(field, 0) for trial in trials):
            figures[field] = lacking
    if judging := sum(trial.get("judging", {}).get("cost_usd", 0) for trial in trials):
        figures["judging_cost_usd"] = round(judging, 8)
    return figures


def _verdict(variant: Entry, baseline: Entry) -> str:
    """`worse`, `better`, `as good`, or `unclear` where the runs show none of those."""
    quality = [change for change in variant["changes"] if change["kind"] != "spending"]
    if any(is_decisive(change, "worse") for change in quality):
        return "worse"
    if any(map(_is_past_margin, quality)):
        return "unclear"
    if any(is_decisive(change, "better") for change in quality):
        return "better"
    return "unclear" if missing_evidence(variant, baseline) else "as good"


def missing_evidence(variant: Entry, baseline: Entry) -> str | None:
    """Why equal figures would not show that *variant* is as good."""
    common = next(change["cases"] for change in variant["changes"] if change["kind"] == "outcome")
    scores = [name for name, value in baseline["scores"].items() if not isinstance(value, dict)]
    if not scores:
        return "the baseline has no score to judge by"
    if common and common < baseline["cases"]:
        return f"it ran {common:,} of the {baseline['cases']:,} cases"
    if any(_scored(variant, name) < _scored(baseline, name) - _AS_GOOD_MARGIN for name in scores):
        return "some of its runs lack a score"
    if (common or min(variant["runs"], baseline["runs"])) < MIN_CASES:
        return "the cases are too few to tell"
    return None


def _scored(variant: Entry, name: str) -> float:
    """The share of the variant's runs that have the score."""
    return float(variant["score_details"].get(name, {}).get("runs", 0) / variant["runs"])


def _is_past_margin(change: Entry) -> bool:
    scale = 1 if change["kind"] == "outcome" else abs(change["before"])
    return bool(
        change["direction"] == "worse" and abs(change["after"] - change["before"]) > _AS_GOOD_MARGIN * scale
    )


def _cheapest(variants: list[Entry]) -> Entry | None:
    """Among the baseline and the variants as good. By cost where all of them have it, else by tokens."""
    good = [variant for variant in variants[1:] if variant["verdict"] in ("as good", "better")]
    for measure, lacking in LACKING.items():
        changes = [
            change for variant in good for change in variant["changes"] if change["measure"] == measure
        ]
        is_known = all(each.get(measure) and not each.get(lacking) for each in (variants[0], *good))
        if is_known and len(changes) == len(good) and all(change["before"] for change in changes):
            shares = [1, *(change["after"] / change["before"] for change in changes)]
            share, best = min(zip(shares, (variants[0], *good), strict=True), key=itemgetter(0))
            return {"variant": best["variant"], "measure": measure, "share_of_baseline": round(share, 4)}
    return None


def _worth_listing(changed: list[CaseChange]) -> list[CaseChange]:
    """Changes of scores, and of outcomes where no score of the case changed with them."""
    of_scores = [each for each in changed if each.measure.kind == "score"]
    listed = {each.case for each in of_scores}
    return of_scores + [
        each for each in changed if each.measure.kind == "outcome" and each.case not in listed
    ]


def _listed(changed: list[CaseChange], load: Loader) -> list[Entry]:
    """The largest changes first."""
    entries = []
    for at, each in enumerate(sorted(changed, key=lambda each: -round(abs(each.gain), 9))):
        old, new = each.trials
        entry = {"case": new["case"], "variant": new["variant"], "score": each.measure.name}
        entry |= {"before": round(each.before, 6), "after": round(each.after, 6)}
        entry["runs"] = [old["prompt_id"], new["prompt_id"]]
        if at < MAX_DIFFS:
            entry["first_difference"] = first_difference(old, new, load)
        entries.append(entry)
    return entries


def _grid(variants: list[Cases]) -> list[Entry]:
    """Each case with its trials under each variant, in the order of `variants`."""
    shown = ("prompt_id", "step_id", "scores", "failed")
    names = dict.fromkeys(case for cases in variants for case in cases if case is not None)
    return [
        {
            "case": case,
            "runs": [
                [{field: trial[field] for field in shown if field in trial} for trial in cases.get(case, ())]
                for cases in variants
            ],
        }
        for case in names
    ]
