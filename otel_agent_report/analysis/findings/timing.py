"""Where too much time goes: calls far slower than usual, and retries."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from itertools import compress

from ..._format import duration, plural
from ..records.batch import RecordBatch
from ..significance import quantile
from .evidence import Evidence, Finding, Pattern, Subject, name_of, subjects_of

_SLOW_FACTOR = 5
_CALLS_FOR_A_TAIL = 20
_JITTER_MS = 50


class _Times:
    """The calls of one subject."""

    __slots__ = ("durations", "retried", "run_ids", "untimed")

    def __init__(self) -> None:
        self.untimed = 0  # Calls that are in neither list.
        self.durations = array("d")
        self.run_ids: list[str | None] = []  # One for each duration.
        self.retried: list[tuple[str | None, int, float | None]] = []


class Timing(Pattern):
    """Slow tails and hidden retries. A retried call counts only as a retry."""

    def __init__(self) -> None:
        self._times: defaultdict[Subject, _Times] = defaultdict(_Times)
        self._run_ids: dict[str | None, str | None] = {}  # One copy of each, for memory's sake.

    def add_batch(self, batch: RecordBatch) -> None:
        ids = batch.column("prompt_id")
        columns = map(batch.column, ("duration_ms", "attempts", "error"))
        shared_ids = map(self._run_ids.setdefault, ids, ids)
        for times, run_id, ms, attempts, error in zip(
            map(self._times.__getitem__, subjects_of(batch)), shared_ids, *columns, strict=True
        ):
            if ms is not None and (not attempts or attempts == 1):
                times.durations.append(ms)
                times.run_ids.append(run_id)
            elif attempts and attempts > 1 and error is None:
                times.retried.append((run_id, attempts - 1, ms))
            else:
                times.untimed += 1

    def findings(self) -> Iterator[Finding]:
        for subject, times in self._times.items():
            ordered = sorted(times.durations)
            if len(ordered) >= _CALLS_FOR_A_TAIL:
                yield from self._slow_tail(subject, ordered)
            if times.retried:
                yield self._hidden_retries(subject, quantile(ordered, 0.5) if ordered else None)

    def _slow_tail(self, subject: Subject, ordered: list[float]) -> Iterator[Finding]:
        low, usual, high = (max(quantile(ordered, share), 0.001) for share in (0.25, 0.5, 0.75))
        # The first term is two interquartile ranges above the third quartile, on logarithms.
        threshold = max(high * (high / low) ** 2, usual * _SLOW_FACTOR, usual + _JITTER_MS)
        case, times = Evidence(), self._times[subject]
        for at in compress(range(len(ordered)), map(threshold.__lt__, times.durations)):
            case.add(times.run_ids[at], ms=times.durations[at] - usual)
        if case.calls > 1 and case.ms >= sum(ordered) / 10:  # Any large sample has a few stragglers.
            name = name_of(subject)
            extremes = dict.fromkeys(map(duration, (ordered[-case.calls], ordered[-1])))
            yield case.finding(
                "slow_tail",
                f"{name} is sometimes far slower than usual",
                f"{case.calls:,} of {len(ordered):,} calls took {' to '.join(extremes)}; "
                f"the median is {duration(usual)}.",
                f"See what the slow calls share. If nothing, give {name} a timeout near "
                f"{duration(ordered[-case.calls - 1])}, the slowest of the rest, and retry.",
                tool=subject[0],
                model=subject[1],
            )

    def _hidden_retries(self, subject: Subject, usual_ms: float | None) -> Finding:
        case, times = Evidence(), self._times[subject]
        retried, calls = times.retried, len(times.retried) + len(times.durations) + times.untimed
        for run_id, retries, ms in retried:
            # With no call to compare with, every attempt is taken to be as long as the last.
            lost = (ms or 0) * retries / (retries + 1) if usual_ms is None else max((ms or 0) - usual_ms, 0)
            case.add(run_id, ms=lost)
        extra = sum(retries for _, retries, _ in retried)
        return case.finding(
            "hidden_retries",
            f"Retries hide failures of {name_of(subject)}",
            f"{case.calls:,} of {plural(calls, 'call')} succeeded only after a retry, with "
            f"{plural(extra, 'failed attempt')} in all. None of them counts as an error.",
            "Find the cause with `show RUN`. For a rate limit, send fewer calls at once or raise the quota.",
            tool=subject[0],
            model=subject[1],
            retries=extra,
        )
