"""What all patterns share: their interface, and the evidence for a finding."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..._format import duration, plural
from ..records.batch import RecordBatch
from ..records.parse import EMBEDDING_CALL, MODEL_CALL, RETRIEVAL, TOOL_CALL
from .runs import RunView

Finding = dict[str, Any]
Subject = tuple[str | None, str | None]  # A tool, or else a model.
MAX_EXAMPLES = 20
_NAMELESS = {TOOL_CALL: "a tool", RETRIEVAL: "retrieval"}


class Pattern:
    """Override `add_run` if the order of the calls matters, and else `add_batch`, which is quicker."""

    def add_batch(self, batch: RecordBatch) -> None:
        pass

    def add_run(self, run: RunView) -> None:
        pass

    def findings(self) -> Iterator[Finding]:
        raise NotImplementedError


@dataclass(slots=True)
class Evidence:
    """The calls that show one pattern, and what they cost."""

    calls: int = 0
    ms: float = 0
    tokens: float = 0
    runs: dict[str | None, int] = field(default_factory=dict)  # The weight of each as an example.

    def add(self, run_id: str | None, ms: float = 0, tokens: float = 0, calls: int = 1) -> None:
        self.calls += calls
        self.ms += ms
        self.tokens += tokens
        self.runs[run_id] = self.runs.get(run_id, 0) + calls

    def examples(self) -> list[str | None]:
        return heapq.nsmallest(MAX_EXAMPLES, self.runs, key=lambda run_id: (-self.runs[run_id], str(run_id)))

    def finding(self, kind: str, title: str, evidence: str, fix: str, **details: Any) -> Finding:
        stakes = {"ms_at_stake": round(self.ms), "tokens_at_stake": round(self.tokens)}
        return {
            "kind": kind,
            "tool": details.pop("tool", None),
            "title": title,
            "evidence": evidence,
            "fix": fix,
            "runs": self.examples(),
            "run_count": len(self.runs),
            "calls": self.calls,
            **{name: value for name, value in details.items() if value is not None},
            **{name: amount for name, amount in stakes.items() if amount > 0},
        }


def subjects_of(batch: RecordBatch) -> list[Subject]:
    return [
        (None, model) if kind in (MODEL_CALL, EMBEDDING_CALL) else (tool or _NAMELESS[kind], None)
        for kind, tool, model in zip(*map(batch.column, ("type", "tool", "model")), strict=True)
    ]


def name_of(subject: Subject) -> str:
    return subject[0] or subject[1] or "the model"


def stake(finding: Finding) -> str:
    parts = [duration(finding["ms_at_stake"])] if "ms_at_stake" in finding else []
    parts += [plural(finding["tokens_at_stake"], "token")] if "tokens_at_stake" in finding else []
    return f"{' and '.join(parts)} at stake" if parts else ""
