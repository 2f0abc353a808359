"""Verdicts on whether runs got worse than those of a baseline."""

from collections.abc import Callable, Collection, Iterator
from statistics import fmean

from ..._format import duration, plural
from ..scores import SCORE_LEVEL, numbers_in, score_values, summarise, summary_text, unpaired_p
from ..significance import quantile
from ..stats.baseline_change import MIN_RATIO, NOISE_MS, mean_rose, moves
from ..stats.tally import OVERVIEW_FIELDS, Group, Key
from ..wording import percent
from .verdicts import SPENDING, Blame, Sample, Verdict


def regressions(
    before: Sample, after: Sample, tolerance: float | None, lower_is_better: Collection[str]
) -> Iterator[Verdict]:
    """Judge scores, spending a run and all calls together; then each tool and model, if it got worse."""
    test = _RegressionTest(after, tolerance)
    yield from _scores(before, after, tolerance, lower_is_better)
    for name, spending in SPENDING.items():
        if not before.spent[name].amounts:
            continue
        old, new = (sorted(sample.spent[name].amounts.values()) for sample in (before, after))
        about = f"{spending.title} a run"
        if not new:
            yield after.verdict("baseline", "unknown", f"{about}: the baseline has it and these runs do not")
            continue
        usual = quantile(old, 0.5)
        blame = {run: amount for run, amount in after.spent[name].amounts.items() if amount > usual}
        verdict = test(about, fmean(old), fmean(new), spending.show, mean_rose(old, new), blame)
        yield after.unless_partial(verdict, after.spent[name])
    for fields in ((), ("type",), OVERVIEW_FIELDS):
        olds, news = (sample.tally.by(*fields) for sample in (before, after))
        for key in sorted(olds.keys() & news.keys(), key=str):
            for verdict in test.calls(key, olds[key], news[key]):
                if len(key) < 2 or verdict["status"] != "passed":
                    yield verdict


def _scores(
    before: Sample, after: Sample, tolerance: float | None, lower_is_better: Collection[str]
) -> Iterator[Verdict]:
    news = score_values(after.runs)
    for name, values in score_values(before.runs).items():
        if not (old := numbers_in(values)):
            continue
        if not (new := numbers_in(news.get(name, ()))):
            yield after.verdict(
                "baseline", "unknown", f"score {name}: the baseline has it and these runs do not"
            )
            continue
        was, now, sign = fmean(old), fmean(new), -1 if name in lower_is_better else 1
        drop = round(sign * (was - now) - abs(was) * (tolerance or 0), 8)
        is_worse = drop > 0 and (tolerance is not None or unpaired_p(old, new) < SCORE_LEVEL)
        message = (
            f"score {name}: {summary_text(summarise(new), len(after.runs))}, "
            f"against {summary_text(summarise(old), 0)} in the baseline"
        ) + ", which chance can explain" * (drop > 0 and not is_worse)
        blame = {run: gap for run, score in after.scores(name).items() if (gap := sign * (was - score)) > 0}
        status = "failed" if is_worse else "passed"
        yield after.verdict("baseline", status, message, blame, value=round(now, 8), baseline=round(was, 8))


class _RegressionTest:
    def __init__(self, sample: Sample, tolerance: float | None) -> None:
        self._sample, self._tolerance = sample, tolerance

    def __call__(
        self, about: str, old: float, new: float, show: Callable[[float], str], is_real: bool, blame: Blame
    ) -> Verdict:
        is_worse = is_real if self._tolerance is None else round(new - old * (1 + self._tolerance), 8) > 0
        message = f"{about}: {show(new)}, against {show(old)} in the baseline"
        if not is_worse and self._tolerance is None and new > old * MIN_RATIO:
            message += ", which chance can explain"
        status = "failed" if is_worse else "passed"
        return self._sample.verdict(
            "baseline", status, message, blame, value=round(new, 8), baseline=round(old, 8)
        )

    def calls(self, key: Key, old: Group, new: Group) -> Iterator[Verdict]:
        if len(key) > 1 and not any(key[1:]):
            return  # Unnamed calls were judged with their type.
        moved = moves(old, new)
        name = next(filter(None, key[1:]), None) or (f"{key[0].replace('_', ' ')}s" if key else "all calls")
        if len(key) != 1:
            rates = (old.errors / old.calls, new.errors / new.calls)
            # Any error counts if the baseline had none.
            is_real = moved.get("error_rate", 0) > 0 or (not key and not old.errors and new.errors > 0)
            about = f"error rate of {name} (with {plural(new.retries, 'retried attempt')})"
            yield self(about, *rates, percent, is_real, self._sample.failing(key))
        for figure, share in (("p50", 0.5), ("p95", 0.95)) if key and old.durations and new.durations else ():
            was, now = quantile(old.durations, share), quantile(new.durations, share)
            blame = self._sample.slower_than(quantile(old.durations, 0.95), key)
            verdict = self(f"{figure} of {name}", was, now, duration, moved.get(figure, 0) > 0, blame)
            yield (
                verdict
                if now - was >= NOISE_MS
                else verdict | {"status": "passed", "runs": [], "run_count": 0}
            )
