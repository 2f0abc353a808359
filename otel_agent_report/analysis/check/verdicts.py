"""The figures that `check` judges, each traceable to its runs, and the form of a verdict."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Any

from ..._times import ms_of_stamp, stamp_of_ms
from ...model.sums import Sum
from ..findings.evidence import MAX_EXAMPLES
from ..records.fields import Entry
from ..records.grouping import add_by_run, split_judging
from ..records.parse import Call
from ..records.selection import Selection
from ..records.source import Source
from ..stats.tally import OVERVIEW_FIELDS, ByRun, Tally

Verdict = dict[str, Any]
Blame = Mapping[str, float]  # Each run's share in a failure, by run key.
_SLACK_MS = 2  # A window leaves out its end, and times are rounded.


class Sample:
    """The selected calls of a source, and their runs. The calls of judges count only in `judging`."""

    def __init__(self, source: Source, selection: Selection) -> None:
        self.source, self.selection = source, selection
        self.rows = source.rows  # Read first: if a row says that its run has ended, the records are complete.
        self.tally = Tally(OVERVIEW_FIELDS)
        self.run_ids: dict[str, str | None] = {}  # By run key.
        self.judging: defaultdict[str, Sum] = defaultdict(Sum)
        self._own: defaultdict[str, Sum] = defaultdict(Sum)

    @cached_property
    def runs(self) -> list[Entry]:
        """The entries of the selected runs that a report folder knows."""
        known = filter(None, map(self.source.runs.get, self.run_ids))
        return [*known, *self.source.runs_without_calls(self.selection)]

    @cached_property
    def partly_replayed(self) -> set[str]:
        """Their real calls count. Their scores and their sums a run do not."""
        return {run["prompt_id"] for run in self.runs if not self.selection.is_trial(run.get("replay_of"))}

    @property
    def trials(self) -> list[Entry]:
        return [run for run in self.runs if run["prompt_id"] not in self.partly_replayed]

    @cached_property
    def sums(self) -> dict[str, Sum]:
        """By run key. Only a run's entry says whether the run has more calls than its records."""
        for run in self.runs:
            self._own[run["prompt_id"]].add(
                Sum.of_entry({key: run.get(key) for key in ("outcome", "lost_spans")})
            )
        return dict(self._own)

    @cached_property
    def whole_run_sums(self) -> dict[str, Sum]:
        """As `sums`, with the calls that these runs made outside the window, if a report folder has them."""
        window = self.selection
        if not (self.runs and (window.since or window.until)) or self.source.has_bare_files:
            return self.sums
        first = min(run["ts"] for run in self.runs)
        last = stamp_of_ms(max(ms_of_stamp(run["ts"]) + run["duration_ms"] for run in self.runs) + _SLACK_MS)
        if (window.since or "") <= first and last <= (window.until or "~"):
            return self.sums
        wider = Sample(self.source, window.within(first, last))
        for calls in self.source.selected(wider.selection):
            wider.add([call for call in calls if call.run in self.run_ids])
        return self.sums | {run: own for run, own in wider.sums.items() if run in self.run_ids}

    @property
    def all_runs(self) -> set[str]:
        """The keys of the selected runs, with or without calls."""
        return {*self.run_ids, *(run["prompt_id"] for run in self.runs)}

    def add(self, calls: list[Call]) -> None:
        self.run_ids |= {call.run: call.prompt_id for call in calls}
        own, judging = split_judging(calls)
        add_by_run(self._own, own)
        add_by_run(self.judging, judging)
        self.tally.add(own)

    def verdict(
        self, name: str, status: str, message: str, blame: Blame | None = None, **figures: Any
    ) -> Verdict:
        weights = {} if blame is None or status == "passed" else blame
        at_fault = sorted(filter(weights.get, weights), key=lambda run: (-weights[run], run))
        runs = [self.run_ids.get(run, run) for run in at_fault[:MAX_EXAMPLES]]
        return {
            "check": name,
            "status": status,
            "message": message,
            **figures,
            "runs": runs,
            "run_count": len(at_fault),
        }

    def against_limit(
        self,
        name: str,
        about: str,
        value: float,
        limit: float,
        show: Callable[[float], str],
        blame: Blame,
        mark: Callable[[str], str] = str,
    ) -> Verdict:
        value = round(value, 8)  # Or 0.1 + 0.2 would be over a limit of 0.3.
        status, word = ("failed", "over") if value > limit else ("passed", "within")
        message = f"{about}: {mark(show(value))}, {word} the limit of {show(limit)}"
        return self.verdict(name, status, message, blame, value=value, limit=limit)

    def doubted(self, verdict: Verdict, about: str, cause: str, runs: Iterable[str] = ()) -> Verdict:
        """A figure that lacks something can fail, but cannot pass."""
        if verdict["status"] != "passed":
            return verdict
        return self.verdict(verdict["check"], "unknown", f"{about}: {cause}", dict.fromkeys(runs, 1))

    def unless_partial(self, verdict: Verdict, about: str, field: str, *parts: Mapping[str, Sum]) -> Verdict:
        lacking = [(run, each) for part in parts for run, each in part.items() if each.is_lower_bound(field)]
        cause = " ".join(["the figure is a lower bound.", *Sum.total(each for _, each in lacking).notes()])
        return self.doubted(verdict, about, cause, dict(lacking)) if lacking else verdict


def slower_than(ms: float, runs: ByRun) -> Blame:
    slowest: dict[str, float] = {}
    for run, took in zip(runs.timed, runs.durations, strict=True):
        if took > ms and took > slowest.get(run, ms):
            slowest[run] = took
    return slowest
