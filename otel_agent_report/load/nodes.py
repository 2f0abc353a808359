"""The nodes of a report as typed objects."""

from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, overload

from ..model.fields import FIELDS
from ..model.scores import ScoreValue
from ..model.sums import Sum
from ..model.turns import has_answered, number_turns
from ..prices import PriceTable
from ..tree.meta import meta_of_run, nodes_of
from .messages import Conversations, Message

Kind = Literal["workflow", "loop", "parallel", "agent", "chat", "tool", "step"]
T = TypeVar("T")


class _DataField(Generic[T]):
    """An entry of `data` as an attribute, None where it is unknown."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, node: "Node", _owner: object = None) -> T | None:
        value: T | None = None if node is None else node.data.get(self._name)
        return value


class Node:
    """A step of a run. `data` is as in report.json, and holds the span's own attributes too."""

    state = _DataField[str]("state")
    input = _DataField[Any]("input")
    output = _DataField[Any]("output")
    tokens = _DataField[int]("tokens")
    cost_usd = _DataField[float]("costUsd")

    def __init__(self, document: dict[str, Any], parent: "Node | None", run: "Run") -> None:
        self.id: str = document["id"]
        self.name: str = document["name"]
        self.kind: Kind = document["kind"]
        self.status: Literal["ok", "error"] = document["status"]
        self.error: str | None = document.get("error")
        self.start_ms: float = document["startedAt"]
        self.end_ms: float | None = document.get("endedAt")
        self.duration_ms: float | None = document.get("durationMs")
        self.data: dict[str, Any] = document["data"]
        self.children: list[Node] = []
        self.parent = parent
        self.depth: int = 0 if parent is None else parent.depth + 1
        self.run = run

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} {self.id}{' failed' if self.error is not None else ''}>"

    @property
    def started_at(self) -> datetime:
        return datetime.fromtimestamp(self.start_ms / 1000, UTC)

    @property
    def ended_at(self) -> datetime | None:
        return None if self.end_ms is None else datetime.fromtimestamp(self.end_ms / 1000, UTC)

    @property
    def meta(self) -> dict[str, Any]:
        """The meta that was set on this step; it does not include what the step inherits."""
        return dict(self.data.get("meta", {}))

    @property
    def attributes(self) -> dict[str, Any]:
        """The span's own attributes and its meta: the entries of `data` that are not report fields."""
        return {name: value for name, value in self.data.items() if name not in FIELDS[self.kind]}

    @property
    def is_plumbing(self) -> bool:
        """Whether this is a framework's internal step in which no error began."""
        return bool(self.data.get("plumbing")) and (self.error is None or "errorFrom" in self.data)

    @property
    def is_model_call(self) -> bool:
        """Whether this is a chat, or an agent that reports usage in place of its calls."""
        return self.kind == "chat" or "reportedByAgent" in self.data

    @property
    def is_judging(self) -> bool:
        """Whether this is an evaluation, or ran under one."""
        return "evaluation" in self.data

    @property
    def turn(self) -> int | None:
        """The number of the turn that this model call or tool call belongs to, counted over the run."""
        return self.run.turn_numbers.get(self.id)

    def total(self, *, judging: bool = True) -> Sum:
        """The sum of the calls that have ended in this step, itself included."""
        if self.kind == "workflow":
            return Sum.of_report(self.data, judging=judging)
        total = Sum()
        for node in self.walk():
            if node.end_ms is not None and (judging or not node.is_judging):
                total.add_call(node.kind, node.data, node.error)
        if self.end_ms is None:
            total.count("unfinishedRuns")
        return total

    def walk(self) -> Iterator["Node"]:
        """This node and its descendants, parents first and siblings in start order."""
        stack = [self]
        while stack:
            yield (node := stack.pop())
            stack += reversed(node.children)

    def ancestors(self) -> Iterator["Node"]:
        """The parent, its parent, and so on up to the root."""
        node = self.parent
        while node is not None:
            yield node
            node = node.parent

    @overload
    def find(
        self, kind: Literal["chat"], *, name: str | None = None, status: str | None = None
    ) -> list["ChatNode"]: ...
    @overload
    def find(
        self, kind: Literal["tool"], *, name: str | None = None, status: str | None = None
    ) -> list["ToolNode"]: ...
    @overload
    def find(
        self, kind: Literal["loop"], *, name: str | None = None, status: str | None = None
    ) -> list["LoopNode"]: ...
    @overload
    def find(
        self, kind: Literal["agent"], *, name: str | None = None, status: str | None = None
    ) -> list["AgentNode"]: ...
    @overload
    def find(
        self, kind: Literal["workflow"], *, name: str | None = None, status: str | None = None
    ) -> list["WorkflowNode"]: ...
    @overload
    def find(
        self, kind: Kind | None = None, *, name: str | None = None, status: str | None = None
    ) -> list["Node"]: ...
    def find(self, kind: Kind | None = None, *, name: str | None = None, status: str | None = None) -> Any:
        """The nodes of `walk()` that match every given argument."""
        if kind is not None and kind not in _CLASSES:
            raise ValueError(f"kind must be one of {', '.join(_CLASSES)}; got {kind!r}")
        if status not in (None, "ok", "error"):
            raise ValueError(f"status must be ok or error; got {status!r}")
        return [
            node
            for node in self.walk()
            if kind in (None, node.kind) and name in (None, node.name) and status in (None, node.status)
        ]


class _Usage(Node):
    prompt_tokens = _DataField[int]("promptTokens")
    completion_tokens = _DataField[int]("completionTokens")
    cached_tokens = _DataField[int]("cachedTokens")


class _ModelCall(_Usage):
    model = _DataField[str]("model")
    stop_reason = _DataField[str]("stopReason")
    tool_call_source = _DataField[str]("toolCallSource")

    @property
    def attempts(self) -> int:
        return int(self.data.get("attempts", 1))

    @property
    def prompt(self) -> list[Message]:
        """Every message sent, history and tool results included. Empty if content was not recorded."""
        return self.run.conversations.prompt(self.id)

    @property
    def new_messages(self) -> list[Message]:
        """The messages of the prompt that are new since the conversation's previous call."""
        return self.run.conversations.new_messages(self.id)

    @property
    def reply(self) -> list[Message]:
        return self.run.conversations.reply(self.id)

    @property
    def tool_definitions(self) -> list[dict[str, Any]]:
        holder = self.run.nodes[self.data.get("toolDefinitionsFrom", self.id)]
        return list(holder.data.get("toolDefinitions", ()))


class ChatNode(_ModelCall):
    """One model call, with its retries."""


class AgentNode(_ModelCall):
    """An agent. The model call fields are set only if it reports usage itself, as a remote agent does."""

    turns = _DataField[int]("turns")


class ToolNode(Node):
    """One tool call; `name` is the tool's."""

    call_id = _DataField[str]("callId")

    @property
    def is_error(self) -> bool:
        return self.status == "error"

    @property
    def asked_by(self) -> Node | None:
        """The model call that asked for this tool call."""
        return self.run.nodes.get(self.data.get("askedBy", ""))


class LoopNode(Node):
    iterations = _DataField[int]("iterations")
    max_iterations = _DataField[int]("maxIterations")
    exhausted = _DataField[bool]("exhausted")


class WorkflowNode(_Usage):
    """A workflow, with the totals of its own subtree."""

    chat_calls = _DataField[int]("chatCalls")
    tool_calls = _DataField[int]("toolCalls")
    tool_errors = _DataField[int]("toolErrors")
    elapsed_ms = _DataField[float]("elapsedMs")
    exceeded = _DataField[bool]("exceeded")

    @property
    def scores(self) -> dict[str, ScoreValue]:
        """The latest value of each score that was given in it."""
        return dict(self.data.get("scores", {}))


class Run(WorkflowNode):
    """The root of a report. `nodes` has every node by id, and `path` is the run's folder."""

    session_id = _DataField[str]("sessionId")
    service = _DataField[str]("service")

    def __init__(self, report: dict[str, Any], path: Path, prices: PriceTable | None = None) -> None:
        super().__init__(report, None, self)
        self.run_id: str = report["runId"]
        self.outcome: str = self.data["outcome"]
        self.path = path
        self.prices = prices  # The table that it was loaded with, if any.
        self._report = report
        self.nodes: dict[str, Node] = {self.id: self}
        stack: list[tuple[dict[str, Any], Node]] = [(child, self) for child in reversed(report["children"])]
        while stack:
            document, parent = stack.pop()
            if "parentId" in document:
                parent = self.nodes[document["parentId"]]
            node = self.nodes[document["id"]] = _CLASSES[document["kind"]](document, parent, self)
            parent.children.append(node)
            stack += [(child, node) for child in reversed(document["children"])]
        self.conversations = Conversations({node.id: node.data for node in self.nodes.values()})
        self.turn_numbers = number_turns(self.walk())  # Earlier releases stored numbers for each agent.

    @property
    def meta(self) -> dict[str, Any]:
        """The run's meta, as `list` has it: for each name, the value of the outermost step that has one."""
        return dict(meta_of_run(nodes_of(self._report)).get("meta", {}))

    @property
    def request(self) -> str | None:
        """The whole text that the user asked in this run."""
        return self.data.get("wholeRequest") or self.data.get("firstMessage")

    @property
    def last_reply(self) -> str | None:
        """The answer or, in a run that stopped before it had one, the last text of the model."""
        return self.data.get("wholeReply") or self.data.get("lastReply")

    @property
    def answer(self) -> str | None:
        """The whole text that the run answered."""
        return self.last_reply if has_answered(self.data) else None

    def _repr_html_(self) -> str:
        """The run's page, for Jupyter."""
        from ..render.notebook import page_frame

        return page_frame(self._report, self.path)

    @property
    def errors(self) -> list[Node]:
        """The steps where a failure began, leaving out retried attempts and steps that re-raised."""
        return [self.nodes[step_id] for step_id in self.data.get("signals", {}).get("errors", ())]

    @property
    def focus(self) -> Node | None:
        """The step to look at first: where the run failed, or is stuck or paused."""
        return self.nodes.get(self.data.get("focus", ""))


_CLASSES: dict[str, type[Node]] = {
    "workflow": WorkflowNode,
    "loop": LoopNode,
    "parallel": Node,
    "agent": AgentNode,
    "chat": ChatNode,
    "tool": ToolNode,
    "step": Node,
}


def has_failed(tool: Node) -> bool:
    """Whether a tool call raised an error or returned one."""
    return tool.error is not None or "errorResult" in tool.data


def retried_attempts(run: Run) -> int:
    return sum(chat.attempts - 1 for chat in run.find("chat"))
