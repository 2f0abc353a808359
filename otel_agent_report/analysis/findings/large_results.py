"""Tools whose results make up much of what the model is sent, by the provider's own token counts."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from ..._format import plural
from ..records.by_run import Call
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
        self._tokens += sum(run.token_counts)
        agents = {use.call.agent for use in run.uses if (use.call.output_bytes or 0) >= _LARGE_BYTES}
        if agents:
            by_agent: defaultdict[Any, list[Call]] = defaultdict(list)
            for call in run.calls:
                if call.agent in agents:
                    by_agent[call.agent].append(call)
            for calls in by_agent.values():
                self._follow(run.id, calls)

    def _follow(self, run_id: str | None, calls: list[Call]) -> None:
        """A result costs its share of the prompt's growth, again in each call until the prompt shrinks."""
        in_prompt: dict[str, float] = {}
        large: list[tuple[str, int]] = []
        total, before = 0, None
        for call in calls:
            if call.is_tool:
                total += (size := call.output_bytes or 0)
                if size >= _LARGE_BYTES and call.tool is not None:
                    large.append((call.tool, size))
                continue
            if call.input_tokens is None:
                continue
            if before is None or call.input_tokens < (before.input_tokens or 0):
                in_prompt.clear()
            elif large and (growth := call.input_tokens - (before.tokens or 0)) > 0:
                for tool, size in large:
                    # A token has at least a byte; growth past that has another cause.
                    in_prompt[tool] = in_prompt.get(tool, 0) + min(growth * size / total, size)
                    self._bytes[tool] += size
                    self._cases[tool].add(run_id)
            for tool, tokens in in_prompt.items():
                self._cases[tool].tokens += tokens
            total, before, large = 0, call, []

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
