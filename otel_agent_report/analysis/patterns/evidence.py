"""What all patterns share: a run's calls with what each one cost, and the case for a finding."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

from ...reading.calls import Call, RunCalls

Finding = dict[str, Any]
MAX_EXAMPLES = 20


class Use(NamedTuple):
    """A tool call. Doing without it would save its own time and its share of the model call before it."""

    call: Call
    tool: str
    changed: list[str] | None  # The arguments that differ from the tool's previous call.
    repeat_of: Any
    turn_ms: float
    turn_tokens: float

    @property
    def ms(self) -> float:
        return self.turn_ms + (self.call.duration_ms or 0)


class SeenRun:
    def __init__(self, run: RunCalls) -> None:
        self.id, self.calls = run.id, run.calls
        self.model_calls = [call for call in run.calls if not call.is_tool]
        self.uses = list(_uses(run.calls))


def _uses(calls: list[Call]) -> Iterator[Use]:
    turns: dict[Any, int] = {}  # The place of each agent's latest model call.
    asked: list[tuple[Call, int | None]] = []
    for place, call in enumerate(calls):
        if not call.is_tool:
            turns[call.agent] = place
        elif call.tool is not None:
            asked.append((call, turns.get(call.agent)))
    sharing = Counter(place for _, place in asked)
    previous: dict[str, dict[str, int]] = {}
    first: dict[tuple[str, frozenset[Any]], int] = {}
    for number, (call, turn) in enumerate(asked):
        tool, repeat_of = str(call.tool), call.repeat_of
        changed = list(map(str, call.changed_args)) if isinstance(call.changed_args, list) else None
        if (now := call.arguments) is not None:
            if tool in previous:
                changed = sorted({name for name, _ in now.items() ^ previous[tool].items()})
            previous[tool] = now
            if (earlier := first.setdefault((tool, frozenset(now.items())), number)) != number:
                repeat_of = earlier
        if turn is None:
            yield Use(call, tool, changed, repeat_of, 0, 0)
        else:
            ms, tokens = calls[turn].duration_ms or 0, calls[turn].tokens or 0
            yield Use(call, tool, changed, repeat_of, ms / sharing[turn], tokens / sharing[turn])


@dataclass(slots=True)
class Case:
    """The calls that show one pattern, and what they cost."""

    calls: int = 0
    ms: float = 0
    tokens: float = 0
    runs: Counter[str | None] = field(default_factory=Counter)  # The weight of each as an example.

    def add(self, run_id: str | None, *, calls: int = 1, ms: float = 0, tokens: float = 0) -> None:
        self.calls += calls
        self.ms += ms
        self.tokens += tokens
        self.runs[run_id] += calls

    def finding(self, kind: str, title: str, evidence: str, fix: str, **details: Any) -> Finding:
        examples = sorted(self.runs, key=lambda run_id: (-self.runs[run_id], str(run_id)))[:MAX_EXAMPLES]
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
    def see(self, run: SeenRun) -> None: ...

    def findings(self) -> Iterator[Finding]: ...


Subject = tuple[str | None, str | None]  # A tool, or else a model.


def subject_of(call: Call) -> Subject:
    return (call.tool or "a tool", None) if call.is_tool else (None, call.model)


def name_of(subject: Subject) -> str:
    return subject[0] or subject[1] or "the model"
