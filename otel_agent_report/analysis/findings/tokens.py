"""Where too many tokens go: runs far above the usual, and tools whose results fill the prompt."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import pairwise
from math import exp, log
from operator import attrgetter
from statistics import median
from typing import Any, NamedTuple

from ..._format import plural
from .evidence import Evidence, Finding, Pattern
from .runs import ModelUse, RunView

_HEAVY_FACTOR = 3
_SPREADS = 3 * 1.4826  # Three standard deviations, in median absolute deviations.
_RUNS_FOR_A_BASELINE = 4
_LARGE_BYTES = 8_000
_RUNS_WITH_LARGE_RESULTS = 3
_SHARE_OF_TOKENS = 0.25
_SIZE_AND_TOOL = attrgetter("output_bytes", "tool")


class _Spending(NamedTuple):
    per_call: float
    tokens: int
    calls: int
    run_id: str | None
    largest_result: tuple[float, str] | None  # Its bytes, and the tool.


class TokenHeavy(Pattern):
    def __init__(self) -> None:
        self._runs: defaultdict[Any, list[_Spending]] = defaultdict(list)  # By the kind of work.

    def add_run(self, run: RunView) -> None:
        if counts := run.token_counts:
            largest = max(map(_SIZE_AND_TOOL, run.uses), default=None)
            spending = _Spending(sum(counts) / len(counts), sum(counts), len(counts), run.id, largest)
            self._runs[run.work].append(spending)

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
        threshold = exp(
            middle + max(log(_HEAVY_FACTOR), _SPREADS * median(abs(each - middle) for each in logs))
        )
        if not (heavy := [run for run in runs if run.per_call > threshold]):
            return
        usual = median(run.per_call for run in peers if run.per_call <= threshold)
        case = Evidence()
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


class LargeResults(Pattern):
    def __init__(self) -> None:
        self._cases: defaultdict[str, Evidence] = defaultdict(Evidence)
        self._bytes: Counter[str] = Counter()
        self._tokens = 0

    def add_run(self, run: RunView) -> None:
        self._tokens += sum(run.token_counts)
        for agent in {use.agent for use in run.uses if use.output_bytes >= _LARGE_BYTES}:
            self._follow(run.id, [turn for turn in run.turns if turn.agent == agent and turn.input_tokens])

    def _follow(self, run_id: str | None, turns: list[ModelUse]) -> None:
        """A result costs its share of the prompt's growth, again in each call until the prompt shrinks."""
        in_prompt: dict[str, float] = {}
        for before, turn in pairwise(turns):
            sent = turn.input_tokens or 0
            if sent < (before.input_tokens or 0):
                in_prompt.clear()
            elif (growth := sent - (before.tokens or 0)) > 0:
                for use in before.uses:
                    if (size := use.output_bytes) >= _LARGE_BYTES:
                        share = size / sum(each.output_bytes for each in before.uses)
                        # A token has at least a byte; growth past that has another cause.
                        in_prompt[use.tool] = in_prompt.get(use.tool, 0) + min(growth * share, size)
                        self._bytes[use.tool] += size
                        self._cases[use.tool].add(run_id)
            for tool, tokens in in_prompt.items():
                self._cases[tool].tokens += tokens

    def findings(self) -> Iterator[Finding]:
        for tool, case in self._cases.items():
            if len(case.runs) >= _RUNS_WITH_LARGE_RESULTS and case.tokens >= _SHARE_OF_TOKENS * self._tokens:
                yield case.finding(
                    "large_result",
                    f"{tool} fills the prompt with its results",
                    f"{case.calls:,} calls in {plural(len(case.runs), 'run')} returned "
                    f"{self._bytes[tool] / case.calls:,.0f} bytes on average, "
                    "which later model calls were sent as input.",
                    f"Have {tool} return only the part that was asked for, "
                    "or drop its result from the history once it is used.",
                    tool=tool,
                )
