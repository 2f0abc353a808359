"""Setting a variant's trials against the baseline's, case by case, and the verdict on each measure."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property
from math import sqrt
from operator import attrgetter
from statistics import fmean
from typing import NamedTuple

from ..._format import plural
from ...model.replays import has_spent
from ..records.fields import Entry
from ..records.grouping import grouped
from ..significance import Change, Difference, Paired, Unpaired, judge
from ..wording import as_text
from .trials import REQUEST, Trial

NO_SCORE = "there is no score, as a number or a boolean, on both sides"
_FEWEST_CASES = 4  # With fewer, no interval leaves out zero.


class Measure(NamedTuple):
    name: str
    kind: str  # "score", "outcome" or "spending".
    read: Callable[[Trial], float | None]
    sign: int  # 1 if higher is better, else -1.

    def values(self, trials: Iterable[Trial]) -> list[float]:
        return [value for value in map(self.read, trials) if value is not None]


class CaseChange(NamedTuple):
    case: str
    measure: Measure
    before: float
    after: float
    trials: tuple[Trial | None, Trial]  # One of each side, chosen to show the change.
    stands_out: bool  # From how much the case's repeated runs vary anyway.

    @property
    def gain(self) -> float:
        return round((self.after - self.before) * self.measure.sign, 9)


def quality_measures(trials: Sequence[Trial], lower_is_better: Collection[str]) -> list[Measure]:
    """Each score that is a number or a boolean, and whether the run failed, if any did."""

    def score(name: str) -> Measure:
        def read(trial: Trial) -> float | None:
            return value if isinstance(value := trial.scores.get(name), int | float) else None

        return Measure(name, "score", read, -1 if name in lower_is_better else 1)

    scores = map(score, sorted(_score_names(trials)))
    failed = Measure("failed", "outcome", attrgetter("failed"), -1)
    return [each for each in scores if each.values(trials)] + [failed] * any(failed.values(trials))


class Pairing:
    """The trials of the baseline and of one variant, paired by the field *case*."""

    def __init__(self, olds: list[Trial], news: list[Trial], case: str) -> None:
        self.olds, self.news = olds, news
        self._old_cases, new_cases = by_case(olds), by_case(news)
        self.cases = {key: (old, new_cases[key]) for key, old in self._old_cases.items() if key in new_cases}
        # Requests pair the runs of a suite, but not those of live traffic, where a few match by chance.
        fewest = min(len(self._old_cases), len(new_cases))
        if case == REQUEST and (len(self._old_cases) < 2 or 2 * len(self.cases) < fewest):
            self.cases, self._old_cases = {}, {}

    def values(self, measure: Measure) -> dict[str, tuple[list[float], list[float]]]:
        """Of the cases that have the measure on both sides."""
        pairs = {case: (measure.values(old), measure.values(new)) for case, (old, new) in self.cases.items()}
        return {case: pair for case, pair in pairs.items() if all(pair)}

    def differences(self, measures: Iterable[Measure]) -> dict[Measure, Difference]:
        """For the measures that both sides have."""
        found: dict[Measure, Difference] = {}
        for measure in measures:
            if cases := self.values(measure):
                found[measure] = Paired(cases.values())
            elif not self.cases and all(sides := [measure.values(side) for side in (self.olds, self.news)]):
                found[measure] = Unpaired(sides[0], sides[1])
        return found

    def changed_cases(self, measure: Measure) -> Iterator[CaseChange]:
        """Where runs are unpaired, the variant's that lie on the worse side of the baseline's mean."""
        for case, (old, new) in self.values(measure).items():
            before, after = fmean(old), fmean(new)
            if gap := round(after - before, 9):
                olds, news = self.cases[case]
                trials = _extreme(measure, olds, -gap), _extreme(measure, news, gap)
                yield CaseChange(case, measure, before, after, trials, abs(gap) > _spread(old, new) + 1e-9)
        if not self.cases:
            before = fmean(measure.values(self.olds))
            for trial in self.news:
                if (value := measure.read(trial)) is not None and (value - before) * measure.sign < -1e-9:
                    yield CaseChange(trial.run_id, measure, before, value, (None, trial), False)

    def missing(self, measures: Iterable[Measure]) -> Iterator[tuple[str, list[Trial]]]:
        """Why the variant cannot be judged, as that it lacks cases or scores, and the trials at fault."""
        if len(self.cases) < len(self._old_cases):
            some = f"only {len(self.cases):,}" if self.cases else "none"
            yield f"{some} of the {plural(len(self._old_cases), 'case')} ran", []
        elif 2 * len(self.cases) < len(cases := by_case(self.news)) and self.cases:
            yield f"the baseline has only {len(self.cases):,} of the {plural(len(cases), 'case')}", []
        sides = list(self.cases.values()) or [(self.olds, self.news)]
        for measure in measures:
            scored = [(old, new) for old, new in sides if measure.values(old)]
            olds, news = (
                [each for pair in scored for each in pair[side] if not each.is_paused] for side in (0, 1)
            )
            had, have = ([measure.read(trial) is not None for trial in side] for side in (olds, news))
            # Where the baseline too has a score in only some runs, as with users' ratings, chance decides.
            if not all(measure.values(new) for _, new in scored) or (
                not all(have) and (all(had) or judge({0: Unpaired(had, have)})[0].way < 0)
            ):
                lacking = [trial for _, new in scored for trial in new if measure.read(trial) is None]
                extent = f"in {len(lacking):,} of {plural(sum(len(new) for _, new in scored), 'run')}"
                yield f"{measure.name} is missing {extent if lacking else 'here'}", lacking
            elif 0 < len(self.cases) < _FEWEST_CASES and self._has_fallen_throughout(measure):
                yield f"{measure.name} got worse in every case, but a verdict takes {_FEWEST_CASES} cases", []

    def _has_fallen_throughout(self, measure: Measure) -> bool:
        """In every case, and by more than the case's repeated runs vary by chance."""
        changes = judge({case: Unpaired(*sides) for case, sides in self.values(measure).items()})
        return {change.way for change in changes.values()} == {-measure.sign}

    @cached_property
    def skipped_spending(self) -> str | None:
        """Why a live replay's sums lack what its original's have, if they do."""
        replays = [trial for trial in self.news if trial.original]
        called = {tool for trial in replays for tool in trial.run.get("tools", ())}
        # Each test spares loading the reports for the next.
        if not called or not (spending := called & _spending_tools(self.olds)):
            return None
        if not (skipped := spending - _spending_tools(replays)):
            return None
        return f"the replays lack what {', '.join(sorted(skipped))} spent, which --live-tools would add"

    def unjudged(self) -> Iterator[str]:
        """What no verdict covers, and a reader would expect it to."""
        if self.skipped_spending:
            yield f"turns, tokens and cost, since {self.skipped_spending}"
        if self.cases and (new := sum(as_text(each.case) not in self.cases for each in self.news)):
            yield f"{plural(new, 'run')} of no case that the baseline has"
        known = _score_names(self.olds)  # Of a wholly new score, nobody expects a verdict.
        lacking = (known & _score_names(news) - _score_names(olds) for olds, news in self.cases.values())
        for name, count in sorted(Counter(name for names in lacking for name in names).items()):
            yield f"{name}, which the baseline lacks in {plural(count, 'case')}"
        old_labels, new_labels = (
            Counter(item for trial in side for item in trial.scores.items() if isinstance(item[1], str))
            for side in (self.olds, self.news)
        )
        for name in sorted({name for (name, _), _ in old_labels.items() ^ new_labels.items()}):
            yield f"the label {name}, whose counts changed"

    def entry(self, measure: Measure, change: Change, margin: float | None = None) -> Entry:
        """The change with its `verdict`: `worse`, `better`, `as good` or `unclear`."""
        difference, sign = change.difference, measure.sign
        gain = round((difference.after - difference.before) * sign, 9)
        entry: Entry = {"measure": measure.name, "kind": measure.kind, **change.as_entry()}
        entry["cases"] = difference.size if self.cases else 0
        if isinstance(difference, Paired):
            entry["worse_cases"] = sum(gap * sign < -1e-9 for gap in difference.gaps)
            entry["better_cases"] = sum(gap * sign > 1e-9 for gap in difference.gaps)
        entry["direction"] = "better" if gain > 0 else "worse" if gain < 0 else "same"
        entry["test"] = (
            "beyond chance" if change.way else "within chance" if difference.varies else "no difference"
        )

        def loss(low: float, high: float) -> float:
            return (-low if sign > 0 else high) / difference.unit

        def verdict(low: float, high: float) -> str:
            if loss(low, high) < 0:
                return "better"
            if margin is not None and loss(low, high) <= margin:
                return "as good"
            return "worse" if loss(high, low) > 0 else "unclear"

        entry["verdict"] = verdict(change.low, change.high)
        entry["possible_loss"] = round(possible := loss(change.low, change.high), 6)
        if entry["verdict"] == "unclear" and measure.kind != "spending":
            if size := change.size_for(lambda low, high: verdict(low, high) != "unclear"):
                entry["cases_to_settle"] = size
            elif size := change.size_for(lambda low, high: loss(low, high) <= possible / 2):
                entry["cases_to_halve"] = size
        return entry


def by_case(trials: Iterable[Trial]) -> dict[str, list[Trial]]:
    return grouped((trial for trial in trials if trial.case is not None), lambda trial: as_text(trial.case))


def _spending_tools(trials: Iterable[Trial]) -> set[str]:
    """The tools that cost money, as by calling a model."""
    tools = (tool for trial in trials for tool in trial.node().find("tool"))
    return {tool.name for tool in tools if has_spent(tool.total().figures)}


def _score_names(trials: Iterable[Trial]) -> set[str]:
    return {name for trial in trials for name in trial.scores}


def require_margin(margin: float | None) -> None:
    if margin is not None and not 0 <= margin < 1:
        raise ValueError(f"a margin is a share from 0 to below 1, such as 0.05 for 5%; got {margin!r}")


def _spread(old: list[float], new: list[float]) -> float:
    """The pooled standard deviation of a case's repeated runs."""
    means = fmean(old), fmean(new)
    squares = sum((x - mean) ** 2 for side, mean in zip((old, new), means, strict=True) for x in side)
    return sqrt(squares / max(len(old) + len(new) - 2, 1))


def _extreme(measure: Measure, trials: list[Trial], direction: float) -> Trial:
    """The latest of the trials whose value lies furthest in *direction*."""
    measured = [trial for trial in reversed(trials) if measure.read(trial) is not None]
    return max(measured, key=lambda trial: (measure.read(trial) or 0) * direction)
