"""Setting one measure of a variant against the baseline's, case by case."""

from collections.abc import Callable
from math import sqrt
from typing import NamedTuple

from ..records.fields import Entry
from ..scores import SCORE_LEVEL, unpaired_p
from ..significance import signed_rank_p
from .trials import Trial

MIN_CASES = 6  # With fewer differences, no result of the paired test is below SCORE_LEVEL.
_ONE_WAY_CASES = 3  # Chosen so that flaky cases alone give `worse` in about 5% of comparisons at most.
Cases = dict[str | None, list[Trial]]  # A variant's trials by case; None for those that have none.


class Measure(NamedTuple):
    name: str
    kind: str  # "score", "outcome" or "spending".
    read: Callable[[Trial], float | None]
    sign: int  # 1 if higher is better, else -1.


class CaseChange(NamedTuple):
    case: str
    measure: Measure
    before: float
    after: float
    trials: tuple[Trial, Trial]  # One of each side, chosen to show the change.

    @property
    def gain(self) -> float:
        return (self.after - self.before) * self.measure.sign


def pair(measure: Measure, baseline: Cases, variant: Cases) -> tuple[Entry | None, list[CaseChange]]:
    """The overall change, if both sides have the measure, and the cases that changed.

    A case's repeated runs are averaged, so each case has the same weight. Where the sides have no case in
    common, their runs are tested as unrelated samples.
    """
    olds, news = _values(measure, baseline), _values(measure, variant)
    if not (olds and news):
        return None, []
    changed = []
    if common := [case for case in olds if case is not None and case in news]:
        before, after = ([_mean(side[case]) for case in common] for side in (olds, news))
        differences = [gap for old, new in zip(before, after, strict=True) if (gap := round(new - old, 9))]
        p, samples = signed_rank_p(differences), len(differences)
        for case, old, new in zip(common, before, after, strict=True):
            if abs(new - old) > _spread(olds[case], news[case]) + 1e-9:
                trials = (
                    _extreme(measure, baseline[case], old - new),
                    _extreme(measure, variant[case], new - old),
                )
                changed.append(CaseChange(case, measure, old, new, trials))
    else:
        before, after = ([value for values in side.values() for value in values] for side in (olds, news))
        p, samples = unpaired_p(before, after), min(len(before), len(after))
    old, new = _mean(before), _mean(after)
    change: Entry = {
        "measure": measure.name,
        "kind": measure.kind,
        "before": round(old, 8),
        "after": round(new, 8),
    }
    change |= {"cases": len(common), "p": float(f"{p:.3g}")}
    if common:
        change["worse_cases"] = sum(each.gain < 0 for each in changed)
        change["better_cases"] = len(changed) - change["worse_cases"]
    gain = round((new - old) * measure.sign, 9)
    change["direction"] = "better" if gain > 0 else "worse" if gain < 0 else "same"
    change["test"] = (
        "no difference" if not samples
        else "beyond chance" if p < SCORE_LEVEL
        else "too few to tell" if samples < MIN_CASES
        else "within chance"
    )  # fmt: skip
    return change, changed


def is_decisive(change: Entry, direction: str) -> bool:
    """Whether a measure moved in *direction* beyond chance, or in several cases and none the other way."""
    moved = change.get("worse_cases", 0) + change.get("better_cases", 0)
    is_one_way = change.get(f"{direction}_cases") == moved >= _ONE_WAY_CASES
    return bool(change["direction"] == direction and (change["test"] == "beyond chance" or is_one_way))


def _values(measure: Measure, cases: Cases) -> dict[str | None, list[float]]:
    return {
        case: values
        for case, trials in cases.items()
        if (values := [value for value in map(measure.read, trials) if value is not None])
    }


def _mean(values: list[float]) -> float:
    return sum(values) / len(values)


def _spread(old: list[float], new: list[float]) -> float:
    """The pooled standard deviation of a case's repeated runs: how much it varies with nothing changed."""
    if not (freedom := len(old) + len(new) - 2):
        return 0
    means = _mean(old), _mean(new)
    return sqrt(
        sum((x - mean) ** 2 for side, mean in zip((old, new), means, strict=True) for x in side) / freedom
    )


def _extreme(measure: Measure, trials: list[Trial], direction: float) -> Trial:
    """The latest of the trials whose value lies furthest in *direction*."""
    measured = [trial for trial in reversed(trials) if measure.read(trial) is not None]
    return max(measured, key=lambda trial: (measure.read(trial) or 0) * direction)
