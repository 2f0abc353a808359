"""A run's turns: how they are numbered, and whether the last reply is an answer."""

from collections.abc import Iterable, Mapping
from typing import Any, Protocol, Self, TypeVar

from .step import OPEN_OUTCOMES


class _Node(Protocol):
    """A node of a tree that is being assembled, or of a report that was loaded."""

    id: str
    data: dict[str, Any]
    parent: Self | None

    @property
    def kind(self) -> str: ...
    @property
    def is_model_call(self) -> bool: ...


N = TypeVar("N", bound=_Node)


def number_turns(nodes: Iterable[N]) -> dict[str, int]:
    """Set `turn` on each model call, and return each call's turn by id.

    *nodes* are in pre-order. A model call opens a turn, which holds the tool calls that it asked for. A tool
    call with no known asker opens one too, unless it is the first after a model call of its agent.
    """
    turns: dict[str, int] = {}
    callers: dict[N | None, N | None] = {None: None}  # For each node, the agent or tool that it is or is in.
    without_tools: dict[N | None, int] = {}  # By caller: its latest turn, until that has a tool call.
    count = 0
    for node in nodes:
        caller, data = callers[node.parent], node.data
        callers[node] = node if node.kind in ("agent", "tool") else caller
        if node.kind == "tool":
            latest = without_tools.pop(caller, None)
            if (turn := turns.get(data["askedBy"]) if "askedBy" in data else latest) is None:
                turn = count = count + 1
            turns[node.id] = turn
        elif node.is_model_call:
            data["turn"] = turns[node.id] = without_tools[caller] = count = count + 1
    return turns


def has_answered(root: Mapping[str, Any]) -> bool:
    """Whether a run's `lastReply` is its answer. A run that stopped early was in the middle of its work."""
    outcome = root["outcome"]
    return outcome in ("ok", "recovered") or ("answerFrom" in root and outcome not in OPEN_OUTCOMES)
