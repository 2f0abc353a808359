"""Where too many tokens go: runs far above the usual, and tools whose results fill the prompt."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from math import exp, log
from statistics import median
from typing import NamedTuple

from ..._format import plural
from .evidence import Evidence, Finding, Pattern, Totals
from .runs import RunCalls

_HEAVY_FACTOR = 3
_SPREADS = 3 * 1.4826  # Three standard deviations, in median absolute deviations.
_MIN_BASELINE_RUNS = 4
_LARGE_BYTES = 8_000
_RUNS_WITH_LARGE_RESULTS = 3
_SHARE_OF_TOKENS = 0.25


class _Spending(NamedTuple):
    per_call: float
    tokens: int
    calls: int
    run_id: str | None
    step_id: str | None  # Of its largest model call.
    largest_result: tuple[int, str]  # Its bytes, and the tool.


class TokenHeavy(Pattern[None]):
    def __init__(self) -> None:
        self._runs: defaultdict[str | None, list[_Spending]] = defaultdict(list)  # By workflow or agent.

    def add_run(self, run: RunCalls) -> None:
        if counts := [(count, call.step_id or "") for call in run.models if (count := call.tokens)]:
            tokens = sum([count for count, _ in counts])
            largest = max([(call.output_bytes or 0, call.tool or "") for call in run.tools], default=(0, ""))
            spending = _Spending(tokens / len(counts), tokens, len(counts), run.id, max(counts)[1], largest)
            self._runs[run.calls[0].workflow or run.calls[0].agent].append(spending)

    def findings(self, totals: Totals) -> Iterator[Finding]:
        everyone = [run for runs in self._runs.values() for run in runs]
        rare = [run for runs in self._runs.values() if len(runs) < _MIN_BASELINE_RUNS for run in runs]
        for name, runs in self._runs.items():
            if len(runs) >= _MIN_BASELINE_RUNS:
                yield from self._among(runs, runs, name)
        if rare and len(everyone) >= _MIN_BASELINE_RUNS:
            yield from self._among(rare, everyone, None)

    @staticmethod
    def _among(runs: list[_Spending], peers: list[_Spending], name: str | None) -> Iterator[Finding]:
        logs = [log(run.per_call) for run in peers]
        middle = median(logs)
        spread = _SPREADS * median(abs(each - middle) for each in logs)
        threshold = exp(middle + max(log(_HEAVY_FACTOR), spread))
        if not (heavy := [run for run in runs if run.per_call > threshold]):
            return
        usual = median(run.per_call for run in peers if run.per_call <= threshold)
        case = Evidence()
        for run in heavy:
            case.add(run.run_id, run.step_id, tokens=run.tokens - usual * run.calls)
            case.runs[run.run_id] = run.tokens
        case.calls = sum(run.calls for run in heavy)
        worst = max(heavy, key=lambda run: (run.tokens, run.per_call, str(run.run_id)))
        evidence = (
            f"{'It' if len(heavy) == 1 else 'The heaviest'} used {worst.tokens:,} tokens over "
            f"{plural(worst.calls, 'model call')}, {worst.per_call:,.0f} a call; "
            f"the usual run uses {usual:,.0f} a call."
        )
        size, tool = worst.largest_result
        is_cause = size > worst.per_call - usual  # Even at a token a byte, a smaller result could not be.
        yield case.finding(
            "token_heavy",
            f"{plural(len(heavy), 'run')}{f' of {name}' if name else ''} used far more tokens a call",
            evidence + f" Its largest result was {size:,} bytes, from {tool}." * is_cause,
            f"Have {tool} return less, since its result is resent with every later call." * is_cause,
            tool=tool if is_cause else None,
            tokens_per_call=round(worst.per_call),
            usual_tokens_per_call=round(usual),
        )


class LargeResults(Pattern[str]):
    """A result costs its share of the next prompt's growth, again in each call until the prompt shrinks."""

    def __init__(self) -> None:
        super().__init__()
        self._bytes: Counter[str] = Counter()

    def add_run(self, run: RunCalls) -> None:
        in_prompt: dict[str | None, dict[str, float]] = {}  # By model call: each tool's tokens.
        for before, turn in run.pairs:
            if not (turn.input_tokens and before.input_tokens) or turn.input_tokens < before.input_tokens:
                continue
            held = in_prompt[turn.step_id] = in_prompt.pop(before.step_id, {})
            for call in (results := run.asked_by[before.step_id]):
                if (size := call.output_bytes or 0) >= _LARGE_BYTES and turn.input_tokens > before.tokens:
                    share = size / sum(each.output_bytes or 0 for each in results)
                    # A token has at least a byte; growth past that has another cause.
                    tokens = min((turn.input_tokens - before.tokens) * share, size)
                    held[call.name] = held.get(call.name, 0) + tokens
                    self._bytes[call.name] += size
                    self.cases[call.name].add(run.id, call.step_id)
            for tool, tokens in held.items():
                self.cases[tool].tokens += tokens

    def findings(self, totals: Totals) -> Iterator[Finding]:
        for tool, case in self.cases.items():
            if len(case.runs) >= _RUNS_WITH_LARGE_RESULTS and case.tokens >= _SHARE_OF_TOKENS * totals.tokens:
                yield case.finding(
                    "large_result",
                    f"{tool} fills the prompt with its results",
                    f"{case.extent} returned {self._bytes[tool] / case.calls:,.0f} bytes on average, "
                    "which later model calls were sent as input.",
                    f"Have {tool} return only the part that was asked for, "
                    "or drop its result from the history once it is used.",
                    tool=tool,
                )
