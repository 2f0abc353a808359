"""Tools whose results make up much of what the model is sent, by the provider's own token counts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ...reading.calls import Call
from ...render.text import plural
from .evidence import Case, Finding, SeenRun

# The least that is a pattern and not an accident.
_LARGE_BYTES = 8_000
_RUNS = 3
_SHARE_OF_TOKENS = 0.25


class LargeResults:
    def __init__(self) -> None:
        self._cases: defaultdict[str, Case] = defaultdict(Case)
        self._bytes: Counter[str] = Counter()
        self._tokens = 0

    def see(self, run: SeenRun) -> None:
        self._tokens += sum(call.tokens or 0 for call in run.model_calls)
        if any(_size(use.call) >= _LARGE_BYTES for use in run.uses):
            by_agent: defaultdict[Any, list[Call]] = defaultdict(list)
            for call in run.calls:
                by_agent[call.agent].append(call)
            for calls in by_agent.values():
                self._follow(run.id, calls)

    def _follow(self, run_id: str | None, calls: list[Call]) -> None:
        """A result costs its share of the prompt's growth, again in each call until the prompt shrinks."""
        in_prompt: defaultdict[str, float] = defaultdict(float)
        results: list[Call] = []
        before = None
        for call in calls:
            if call.is_tool:
                results.append(call)
                continue
            if call.input_tokens is None:
                continue
            if before is None or call.input_tokens < (before.input_tokens or 0):
                in_prompt.clear()
            elif (growth := call.input_tokens - (before.tokens or 0)) > 0:
                total = sum(map(_size, results))
                for result in results:
                    if result.tool is not None and (size := _size(result)) >= _LARGE_BYTES:
                        # A token has at least a byte; growth past that has another cause.
                        in_prompt[result.tool] += min(growth * size / total, size)
                        self._bytes[result.tool] += size
                        self._cases[result.tool].add(run_id)
            for tool, tokens in in_prompt.items():
                self._cases[tool].add(run_id, calls=0, tokens=tokens)
            before, results = call, []

    def findings(self) -> Iterator[Finding]:
        for tool, case in self._cases.items():
            if len(case.runs) >= _RUNS and case.tokens >= _SHARE_OF_TOKENS * self._tokens:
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


def _size(call: Call) -> int:
    return max(call.output_bytes, 0) if isinstance(call.output_bytes, int) else 0
