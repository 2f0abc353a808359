"""What all patterns share: their interface, and the evidence for a finding."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Generic, TypeVar

from ..._format import duration, one_line, plural
from ...load.nodes import Run
from ...load.runs import load_from
from ...prices import PriceTable
from ...store.index_rows import Row
from ..error_signature import error_signature
from ..records.parse import MODEL_CALL, TOOL_CALL, Call
from .runs import RunCalls

Finding = dict[str, Any]
MAX_EXAMPLES = 20
K = TypeVar("K", bound=Hashable)


class ErrorTexts(Counter[str]):
    """Errors, counted by their text."""

    def by_signature(self) -> list["ErrorTexts"]:
        """The commonest first."""
        groups: defaultdict[str, ErrorTexts] = defaultdict(ErrorTexts)
        for error in sorted(self):
            groups[error_signature(error)][error] = self[error]
        return sorted(groups.values(), key=lambda group: -group.total())

    @property
    def quoted(self) -> str:
        text = one_line(min(self).removeprefix("error message: "), 160)
        return f'the like of "{text}"' if len(self) > 1 else f'"{text}"'


class Evidence:
    """The calls that show one pattern, and what they cost."""

    def __init__(self) -> None:
        self.calls = 0
        self.ms = self.tokens = 0.0
        self.runs: dict[str | None, float] = {}  # The weight of each as an example.
        self.steps: dict[str | None, str | None] = {}  # For each run, its first step that shows the pattern.
        self.ended: set[str | None] = set()  # The runs that the pattern ended.
        self.errors = ErrorTexts()

    def add(self, run_id: str | None, step_id: str | None, ms: float = 0, tokens: float = 0) -> None:
        self.calls += 1
        self.ms += ms
        self.tokens += tokens
        self.runs[run_id] = self.runs.get(run_id, 0) + 1
        self.steps.setdefault(run_id, step_id)

    def add_failure(self, run: RunCalls, call: Call) -> None:
        self.add(run.id, call.step_id, *run.cost(call))
        if error := call.error or call.error_result:
            self.errors[error] += 1
        if run.was_ended_by(call):
            self.ended.add(run.id)
            self.steps[run.id] = call.step_id

    @property
    def extent(self) -> str:
        return f"{plural(self.calls, 'call')} in {plural(len(self.runs), 'run')}"

    def examples(self) -> list[str | None]:
        return heapq.nsmallest(
            MAX_EXAMPLES, self.runs, key=lambda run: (run not in self.ended, -self.runs[run], str(run))
        )

    def finding(self, kind: str, title: str, evidence: str, fix: str = "", **details: Any) -> Finding:
        """*fix* is given only where the evidence points to one."""
        runs = self.examples()
        counts = {"runs_ended": len(self.ended), "ms_at_stake": self.ms, "tokens_at_stake": self.tokens}
        return {
            "kind": kind,
            "tool": details.pop("tool", None),
            "title": title,
            "evidence": evidence,
            "fix": fix,
            "runs": runs,
            "steps": {run: step for run in runs if run and (step := self.steps[run]) and step[0] != "#"},
            "run_count": len(self.runs),
            "calls": self.calls,
            **{name: value for name, value in details.items() if value is not None},
            **{name: round(count) for name, count in counts.items() if round(count) > 0},
        }


class Totals:
    """All the calls, of which each finding is a share."""

    def __init__(self) -> None:
        self.calls: Counter[str] = Counter()  # By `Call.name`.
        self.tool_calls = 0
        self.ms = self.tokens = 0.0

    def add(self, calls: list[Call]) -> None:
        self.calls.update([call.tool or call.model or call.name for call in calls])
        self.tool_calls += len([call for call in calls if call.type == TOOL_CALL and call.tool])
        self.ms += sum([call.duration_ms or 0 for call in calls])
        self.tokens += sum([call.tokens for call in calls if call.type == MODEL_CALL])


class Pattern(Generic[K]):
    """`add_run` gathers evidence in `cases`, and `findings` reports it once every run has been added."""

    def __init__(self) -> None:
        self.cases: defaultdict[K, Evidence] = defaultdict(Evidence)

    def add_run(self, run: RunCalls) -> None:
        raise NotImplementedError

    def findings(self, totals: Totals) -> Iterator[Finding]:
        raise NotImplementedError


def load_all(rows: Iterable[Row], prices: PriceTable | None = None) -> Iterator[Run]:
    for row in rows:
        with suppress(FileNotFoundError, ValueError):  # Pruned or damaged; the records still count.
            yield load_from(row["folder"], row["id"], prices)


def stake(finding: Finding) -> str:
    parts = [duration(finding["ms_at_stake"])] if "ms_at_stake" in finding else []
    parts += [plural(finding["tokens_at_stake"], "token")] if "tokens_at_stake" in finding else []
    ended = [f"Ended {plural(finding['runs_ended'], 'run')}"] if "runs_ended" in finding else []
    return "; ".join(ended + [f"{' and '.join(parts)} at stake"] * bool(parts))
