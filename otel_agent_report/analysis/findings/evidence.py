"""What all patterns share: a run's calls with the cost of each, and the evidence for a finding."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Protocol

from ..records.by_run import Call, RunCalls

Finding = dict[str, Any]
Subject = tuple[str | None, str | None]  # A tool, or else a model.
MAX_EXAMPLES = 20


@dataclass(slots=True)
class ToolUse:
    """A tool call, charged its own time and its share of the model call that asked for it."""

    call: Call
    tool: str
    changed: list[str] | None  # The arguments that differ from the tool's previous call.
    repeat_of: Any
    turn_ms: float = 0
    turn_tokens: float = 0

    @property
    def ms(self) -> float:
        return self.turn_ms + (self.call.duration_ms or 0)


class RunView:
    """What more than one pattern needs of a run, worked out once."""

    __slots__ = ("calls", "id", "model_calls", "subjects", "token_counts", "uses")

    def __init__(self, run: RunCalls) -> None:
        self.id, self.calls = run.id, run.calls
        self.subjects = list(map(subject_of, run.calls))
        self.model_calls = [call for call in run.calls if not call.is_tool]
        self.token_counts = [tokens for call in self.model_calls if (tokens := call.tokens)]
        self.uses = _uses(run.calls)


def _uses(calls: list[Call]) -> list[ToolUse]:
    uses = []
    latest: dict[Any, list[ToolUse]] = {}  # What each agent's latest model call asked for.
    turns = []
    has_arguments = False
    for call in calls:
        if not call.is_tool:
            asked = latest[call.agent] = []
            turns.append((call, asked))
        elif call.tool is not None:
            changed = call.changed_args
            use = ToolUse(
                call, call.tool, [*map(str, changed)] if type(changed) is list else None, call.repeat_of
            )
            uses.append(use)
            if call.agent in latest:
                latest[call.agent].append(use)
            has_arguments |= call.arguments is not None
    for call, asked in turns:
        for use in asked:
            use.turn_ms, use.turn_tokens = (
                (call.duration_ms or 0) / len(asked),
                (call.tokens or 0) / len(asked),
            )
    if has_arguments:
        _compare_arguments(uses)
    return uses


def _compare_arguments(uses: list[ToolUse]) -> None:
    """For records that give a call's input, and not how it differs from earlier ones."""
    previous: dict[str, dict[str, int]] = {}
    first: dict[tuple[str, frozenset[Any]], int] = {}
    for number, use in enumerate(uses):
        if (now := use.call.arguments) is not None:
            if use.tool in previous:
                use.changed = sorted({name for name, _ in now.items() ^ previous[use.tool].items()})
            previous[use.tool] = now
            if (earlier := first.setdefault((use.tool, frozenset(now.items())), number)) != number:
                use.repeat_of = earlier


@dataclass(slots=True)
class Evidence:
    """The calls that show one pattern, and what they cost."""

    calls: int = 0
    ms: float = 0
    tokens: float = 0
    runs: dict[str | None, int] = field(default_factory=dict)  # The weight of each as an example.

    def add(self, run_id: str | None, *, calls: int = 1, ms: float = 0, tokens: float = 0) -> None:
        self.calls += calls
        self.ms += ms
        self.tokens += tokens
        self.runs[run_id] = self.runs.get(run_id, 0) + calls

    def finding(self, kind: str, title: str, evidence: str, fix: str, **details: Any) -> Finding:
        examples = heapq.nsmallest(
            MAX_EXAMPLES, self.runs, key=lambda run_id: (-self.runs[run_id], str(run_id))
        )
        stakes = {"ms_at_stake": round(self.ms), "tokens_at_stake": round(self.tokens)}
        return {
            "kind": kind,
            "tool": details.pop("tool", None),
            "title": title,
            "evidence": evidence,
            "fix": fix,
            "runs": examples,
            "run_count": len(self.runs),
            "calls": self.calls,
            **{name: value for name, value in details.items() if value is not None},
            **{name: stake for name, stake in stakes.items() if stake > 0},
        }


class Pattern(Protocol):
    def add_run(self, run: RunView) -> None: ...

    def findings(self) -> Iterator[Finding]: ...


def subject_of(call: Call) -> Subject:
    return (call.tool or "a tool", None) if call.is_tool else (None, call.model)


def name_of(subject: Subject) -> str:
    return subject[0] or subject[1] or "the model"
