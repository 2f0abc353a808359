"""Runs and calls that stand far from the data's own usual: in tokens, in time, and through retries."""

from array import array
from collections import defaultdict
from collections.abc import Iterator
from math import exp, log
from statistics import median
from typing import Any, NamedTuple

from ..._format import duration, plural
from ..significance import quantile
from .evidence import Case, Finding, SeenRun, Subject, name_of

# Sizes and times are skewed, so "far" is beyond the usual spread of the logarithms, and at least these.
_HEAVY_FACTOR = 3
_SLOW_FACTOR = 5
_SPREADS = 3 * 1.4826  # Three standard deviations, in median absolute deviations.
_RUNS_FOR_A_BASELINE = 4
_CALLS_FOR_A_TAIL = 20
_JITTER_MS = 50


class _Spending(NamedTuple):
    per_call: float
    tokens: int
    calls: int
    run_id: str | None
    largest_result: tuple[float, str] | None  # Its bytes, and the tool.


class TokenHeavy:
    def __init__(self) -> None:
        self._runs: defaultdict[Any, list[_Spending]] = defaultdict(list)  # By the kind of work.

    def see(self, run: SeenRun) -> None:
        if counts := run.token_counts:
            sizes = [(size, use.tool) for use in run.uses if (size := use.call.output_bytes) is not None]
            largest = max(sizes, default=None)
            spending = _Spending(sum(counts) / len(counts), sum(counts), len(counts), run.id, largest)
            self._runs[run.calls[0].workflow or run.calls[0].agent].append(spending)

    def findings(self) -> Iterator[Finding]:
        everyone = [run for runs in self._runs.values() for run in runs]
        rare = [run for runs in self._runs.values() if len(runs) < _RUNS_FOR_A_BASELINE for run in runs]
        for name, runs in self._runs.items():
            if len(runs) >= _RUNS_FOR_A_BASELINE:
                yield from self._among(runs, runs, name)
        if rare and len(everyone) >= _RUNS_FOR_A_BASELINE:
            yield from self._among(rare, everyone, None)

    @staticmethod
    def _among(runs: list[_Spending], peers: list[_Spending], name: Any) -> Iterator[Finding]:
        logs = [log(run.per_call) for run in peers]
        middle = median(logs)
        fence = exp(middle + max(log(_HEAVY_FACTOR), _SPREADS * median(abs(each - middle) for each in logs)))
        if not (heavy := [run for run in runs if run.per_call > fence]):
            return
        usual = median(run.per_call for run in peers if run.per_call <= fence)
        case = Case()
        for run in heavy:
            case.add(run.run_id, calls=run.calls, tokens=run.tokens - usual * run.calls)
            case.runs[run.run_id] = run.tokens
        worst = max(heavy, key=lambda run: (run.tokens, run.per_call, str(run.run_id)))
        evidence = (
            f"{'It' if len(heavy) == 1 else 'The heaviest'} used {worst.tokens:,} tokens over "
            f"{plural(worst.calls, 'model call')}, {worst.per_call:,.0f} a call; "
            f"the usual run uses {usual:,.0f} a call."
        )
        fix = "Look for a large result or a long history that is resent with every call, and trim it."
        size, tool = worst.largest_result or (0, None)
        if size > worst.per_call - usual:  # Even at a token a byte, a smaller result could not be the cause.
            evidence += f" Its largest result was {size:,.0f} bytes, from {tool}."
            fix = f"Have {tool} return less, since its result is resent with every later call."
        else:
            tool = None
        yield case.finding(
            "token_heavy",
            f"{plural(len(heavy), 'run')}{f' of {name}' if name else ''} used far more tokens a call",
            evidence,
            fix,
            tool=tool,
            tokens_per_call=round(worst.per_call),
            usual_tokens_per_call=round(usual),
        )


class _Times:
    """The calls of one subject."""

    __slots__ = ("calls", "durations", "retried", "run_ids")

    def __init__(self) -> None:
        self.calls = 0
        self.durations = array("d")
        self.run_ids: list[str | None] = []  # One for each duration.
        self.retried: list[tuple[str | None, int, float | None]] = []


class Timing:
    """Slow tails and hidden retries. A retried call is in the second alone."""

    def __init__(self) -> None:
        self._times: defaultdict[Subject, _Times] = defaultdict(_Times)

    def see(self, run: SeenRun) -> None:
        for call, times in zip(run.calls, map(self._times.__getitem__, run.subjects), strict=True):
            times.calls += 1
            if call.attempts and call.attempts > 1:
                if call.error is None:
                    times.retried.append((run.id, call.attempts - 1, call.duration_ms))
            elif call.duration_ms is not None:
                times.durations.append(call.duration_ms)
                times.run_ids.append(run.id)

    def findings(self) -> Iterator[Finding]:
        for subject, times in self._times.items():
            ordered = sorted(times.durations)
            if len(ordered) >= _CALLS_FOR_A_TAIL:
                yield from self._slow_tail(subject, ordered)
            if times.retried:
                yield self._hidden_retries(subject, quantile(ordered, 0.5) if ordered else None)

    def _slow_tail(self, subject: Subject, ordered: list[float]) -> Iterator[Finding]:
        low, usual, high = (max(quantile(ordered, share), 0.001) for share in (0.25, 0.5, 0.75))
        fence = max(
            high * (high / low) ** 2, usual * _SLOW_FACTOR, usual + _JITTER_MS
        )  # Two interquartile ranges, on logarithms.
        case, times = Case(), self._times[subject]
        for ms, run_id in zip(times.durations, times.run_ids, strict=True):
            if ms > fence:
                case.add(run_id, ms=ms - usual)
        if case.calls > 1 and case.ms >= sum(ordered) / 10:  # Any large sample has a few stragglers.
            name = name_of(subject)
            yield case.finding(
                "slow_tail",
                f"{name} is sometimes far slower than usual",
                f"{case.calls:,} of {len(ordered):,} calls took from {duration(ordered[-case.calls])} to "
                f"{duration(ordered[-1])}; the median is {duration(usual)}.",
                f"See what the slow calls share. If nothing, give {name} a timeout near "
                f"{duration(ordered[-case.calls - 1])}, the slowest of the rest, and retry.",
                tool=subject[0],
                model=subject[1],
            )

    def _hidden_retries(self, subject: Subject, usual_ms: float | None) -> Finding:
        case, calls, retried = Case(), self._times[subject].calls, self._times[subject].retried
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
