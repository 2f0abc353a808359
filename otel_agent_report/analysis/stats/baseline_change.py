"""The figures of calls and runs that `stats --against` and `check --baseline` set against a baseline."""

from collections import Counter
from collections.abc import Collection, Mapping
from operator import attrgetter

from ..compare.pairing import Measure, Pairing, quality_measures
from ..compare.trials import ORIGINAL, default_case, trials_of, with_originals
from ..records.fields import Entry
from ..records.selection import Selection
from ..scores import lower_scores
from ..significance import CHANCE, Calls, Change, Difference, Quantiles, Unpaired, judge, pooled_rates
from .tally import ByRun

PERCENTILES = {"p50": 0.5, "p95": 0.95}
DURATIONS = (*PERCENTILES, "mean duration")
RATES = {"error_rate": attrgetter("errors"), "error_result_rate": attrgetter("error_results")}
NOISE_MS = 10
_LEAST_RATIO = 1.1
_FOR_SCORES = 0.8  # Their share of the chance of a false alarm, so that many tools do not hide a lost score.


def call_differences(old: ByRun, new: ByRun, figures: Collection[str]) -> dict[str, Difference]:
    """*figures* are among `DURATIONS` and `RATES`."""
    found: dict[str, Difference] = {}
    if old.durations and new.durations and (wanted := [name for name in PERCENTILES if name in figures]):
        olds, news = (Calls(side.durations, side.timed) for side in (old, new))
        found |= {name: Quantiles(olds, news, PERCENTILES[name]) for name in wanted}
        if "mean duration" in figures:
            found["mean duration"] = Unpaired(olds.means(), news.means())
    for name, failed in RATES.items():
        if name in figures:
            sides = [(Counter(failed(side)), Counter(side.calls)) for side in (old, new)]
            counts = ([(errors[run], size) for run, size in calls.items()] for errors, calls in sides)
            found[name] = pooled_rates(*counts)
    return found


def judge_apart(
    quality: Mapping[Measure, Difference], others: list[Difference], *, both_ways: bool = False
) -> tuple[dict[Measure, Change], list[Change]]:
    """Scores and failed runs, and the other figures. If *both_ways*, a fall in those is an alarm too."""
    rest = 1 - _FOR_SCORES * any(each.varies for each in quality.values())
    changes = judge(dict(enumerate(others)), CHANCE * rest / (1 + both_ways))
    return judge(quality, CHANCE * _FOR_SCORES), list(changes.values())


def move(figure: str, change: Change) -> int:
    """1 or -1 if the figure rose or fell beyond chance and by enough to matter, else 0."""
    low, high = sorted((change.difference.before, change.difference.after))
    matters = high > low * _LEAST_RATIO and (figure not in DURATIONS or high - low >= NOISE_MS)
    return change.way * matters


def paired_runs(
    olds: list[Entry], news: list[Entry], selection: Selection, lower_is_better: Collection[str] = ()
) -> tuple[Pairing, list[Measure]]:
    """Two sets of runs as `compare` pairs them, and the scores and outcome to judge."""
    case = default_case([*olds, *news])
    before, after = trials_of(olds, case, selection), trials_of(news, case, selection)
    if replayed := with_originals(before, after):
        before, case = replayed, ORIGINAL
    lower = [*lower_is_better, *lower_scores([trial.scores for trial in (*before, *after)])]
    return Pairing(before, after, case), quality_measures([*before, *after], lower)
