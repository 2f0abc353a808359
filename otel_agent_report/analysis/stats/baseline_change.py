"""The figures of calls and runs that `stats --against` and `check --baseline` set against a baseline."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from ..compare.pairing import Measure, Pairing, quality_measures
from ..compare.trials import ORIGINAL, default_case, loader, trials_of, with_originals
from ..records.batch import RecordBatch
from ..records.fields import Entry
from ..significance import CHANCE, Change, Difference, Quantiles, judge, pooled_rates
from .tally import Key, Tally

PERCENTILES = {"p50": 0.5, "p95": 0.95}
NOISE_MS = 10
_LEAST_RATIO = 1.1
_FOR_SCORES = 0.8  # Their share of the chance of a false alarm, so that many tools do not hide a lost score.
K = TypeVar("K")


@dataclass(slots=True)
class RunCalls:
    """One run's calls of one tool or model."""

    count: int = 0
    errors: int = 0
    durations: list[float] = field(default_factory=list)


Runs = dict[str, RunCalls]  # By run key.


class CallsByRun:
    """The calls of a tally's groups, by run: runs are independent, and the calls of one run are not."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._calls: defaultdict[tuple[Key, str], RunCalls] = defaultdict(RunCalls)

    def add(self, batch: RecordBatch) -> None:
        keys = zip(zip(*map(batch.labels, self._tally.fields), strict=True), batch.runs(), strict=True)
        for key, ms, error in zip(keys, batch.column("duration_ms"), batch.column("error"), strict=True):
            calls = self._calls[key]
            calls.count += 1
            calls.errors += error is not None
            if ms is not None:
                calls.durations.append(ms)

    def by(self, *fields: str) -> dict[Key, Runs]:
        """With the keys of `Tally.by`."""
        names, places = self._tally.dated_names(), [(name, self._tally.fields.index(name)) for name in fields]
        groups: defaultdict[Key, defaultdict[str, RunCalls]] = defaultdict(lambda: defaultdict(RunCalls))
        keys = {
            key: tuple(names.get(key[at], key[at]) if name == "model" else key[at] for name, at in places)
            for key in {key for key, _ in self._calls}
        }
        for (key, run), calls in self._calls.items():
            whole = groups[keys[key]][run]
            whole.count += calls.count
            whole.errors += calls.errors
            whole.durations += calls.durations
        return {key: dict(runs) for key, runs in groups.items()}


def call_differences(old: Runs, new: Runs, figures: Collection[str]) -> dict[str, Difference]:
    """*figures* are among `error_rate`, `p50` and `p95`."""
    found: dict[str, Difference] = {}
    olds, news = (
        [sorted(calls.durations) for calls in side.values() if calls.durations] for side in (old, new)
    )
    for figure in PERCENTILES if olds and news else ():
        if figure in figures:
            found[figure] = Quantiles(olds, news, PERCENTILES[figure])
    if "error_rate" in figures:
        counts = ([(calls.errors, calls.count) for calls in side.values()] for side in (old, new))
        found["error_rate"] = pooled_rates(*counts)
    return found


def judge_apart(
    quality: Mapping[Measure, Difference], others: Mapping[K, Difference], *, both_ways: bool = False
) -> tuple[dict[Measure, Change], dict[K, Change]]:
    """Scores and failed runs, and the other figures. If *both_ways*, a fall in those is an alarm too."""
    rest = 1 - _FOR_SCORES * any(each.varies for each in quality.values())
    return judge(quality, CHANCE * _FOR_SCORES), judge(others, CHANCE * rest / (1 + both_ways))


def move(figure: str, change: Change) -> int:
    """1 or -1 if the figure rose or fell beyond chance and by enough to matter, else 0."""
    low, high = sorted((change.difference.before, change.difference.after))
    matters = high > low * _LEAST_RATIO and (figure not in PERCENTILES or high - low >= NOISE_MS)
    return change.way * matters


def paired_runs(
    olds: list[Entry], news: list[Entry], lower_is_better: Collection[str] = ()
) -> tuple[Pairing, list[Measure]]:
    """Two sets of runs as `compare` pairs them, and the scores and outcome to judge."""
    case, load = default_case([*olds, *news]), loader(None)
    before, after = trials_of(olds, case, load), trials_of(news, case, load)
    if replayed := with_originals(before, after):
        before, case = replayed, ORIGINAL
    return Pairing(before, after, case), quality_measures([*before, *after], lower_is_better)
