"""The recorded results of tools, and the checks that keep a tool from running unasked."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Any

from .._format import one_line
from ..load.nodes import ChatNode, Node, Run, ToolNode
from ..model.json_text import text_as_sent
from ..steps.dialects.own import AWAITS_APPROVAL
from ..steps.masking.masker import Masker
from ..steps.messages.payloads import read_payload
from ..tree.calls import untyped
from .conversation import Difference, result_in, value_text
from .recording import error_message, is_hosted, losses_in, tool_calls_of
from .requests import ModelRequest
from .shim.link import is_live
from .shim.results import Result
from .wire import Json, ToolCall

_ARGUMENT_CHARS = 200
_REPR = re.compile(r"[\w.]+\(.*\)|<[A-Za-z_][\w.]*[: ].*>", re.DOTALL)


class Stop(Exception):
    """The program must not go on. The message says why."""


@dataclass(eq=False)
class _Recorded:
    """One call of a tool. The model's request, the tool's step or the result that was sent may be missing."""

    name: str
    call: ToolCall | None = None
    attempts: list[ToolNode] = field(default_factory=list)
    sent: Json | None = None  # The part of a later prompt that has the result.
    arguments: list[str] = field(default_factory=list)  # As the model wrote them, and as the tool got them.
    times_given: int = 0
    was_approved: bool = False

    @property
    def has_failed(self) -> bool:
        return self.attempts[-1].is_error if self.attempts else bool(self.sent and self.sent.get("is_error"))


@dataclass(eq=False)
class _Asked:
    """A tool call in a reply that the program has got."""

    call: ToolCall
    arguments: str
    recorded: _Recorded | None  # None in a live reply.
    is_given: bool = False


class RecordedTools:
    def __init__(self, runs: list[Run], calls: list[ChatNode], live_tools: list[str], masker: Masker) -> None:
        self._live_tools, self._masker = live_tools, masker
        self.covered: set[str] = set()  # The shim reports these two; see shim/link.py.
        self.trusted: set[str] = set()
        self._given: set[Node] = set()
        self.fatal_errors: dict[str, str] = {}  # By tool: replayed errors that no model was told of.
        self._waiting: list[_Asked] = []
        self._uncovered: list[str] = []
        # By model call: the tool calls between it and the next. None has those before any.
        self._after: dict[Node | None, list[_Recorded]] = defaultdict(list)
        self._by_name: dict[str, list[_Recorded]] = defaultdict(list)
        for call in calls:
            self._after[call] = [self._add(each.name, each) for each in tool_calls_of(call)]
        for run in runs:
            self._add_steps(run, [call for call in calls if call.run is run])
        self._add_sent_results(calls)  # With no span around them, each model call is a run of its own.

    def _add(self, name: str, call: ToolCall | None) -> _Recorded:
        arguments = [value_text(call.arguments, self._masker)] if call else []
        self._by_name[name].append(recorded := _Recorded(name, call, arguments=arguments))
        return recorded

    def _add_steps(self, run: Run, calls: list[ChatNode]) -> None:
        for step in sorted(run.find("tool"), key=lambda step: step.start_ms):
            if is_hosted(step.call_id) or AWAITS_APPROVAL in step.data.get("notes", ()):
                continue
            asker = step.asked_by
            asked = [each for each in self._after.get(asker, ()) if each.call] if asker else []
            fitting = [each for each in asked if each.call and each.call.id == step.call_id]
            if len(fitting) != 1:
                at = step.data.get("callAt", len(asked))
                fitting = [each for each in asked[at : at + 1] if each.name == step.name]
            if fitting and fitting[0].name == step.name:
                recorded = fitting[0]
            elif approved := None if asker else self._awaiting(step):
                recorded, approved.attempts, approved.was_approved = approved, [], True
                if step.input is not None:  # What was approved holds, and not what the model asked for.
                    approved.arguments = []
            else:
                recorded = self._add(step.name, None)
                if not any(above.kind == "tool" for above in step.ancestors()):
                    earlier = (call for call in reversed(calls) if call.start_ms <= step.start_ms)
                    self._after[asker or next(earlier, None)].append(recorded)
            recorded.attempts.append(step)
            recorded.arguments.append(value_text(step.input, self._masker))
            if "answerAt" in step.data and isinstance(told := run.nodes[step.data["answeredIn"]], ChatNode):
                message, part = step.data["answerAt"]
                recorded.sent = told.prompt[message].parts[part]

    def _awaiting(self, step: ToolNode) -> _Recorded | None:
        """The call of an earlier run that *step* carries out, as after an approval."""
        for asker, calls in self._after.items():
            for each in calls if asker and asker.run.start_ms < step.run.start_ms else ():
                has_run = any(one.output is not None or one.is_error or one.state for one in each.attempts)
                is_same = each.call and each.name == step.name and step.call_id in (None, each.call.id)
                if is_same and not has_run:
                    return each
        return None

    def _add_sent_results(self, calls: list[ChatNode]) -> None:
        """Tools that were not traced have their results in the prompts all the same."""
        unanswered: list[_Recorded] = []
        for call in calls:
            if unanswered:
                own = self._after.get(call.run.nodes.get(call.data.get("continues", ""), call), ())
                own = [each for each in own if each in unanswered]
                for part in _last_results((each.role, each.parts) for each in reversed(call.prompt)):
                    by_id = (
                        each for each in own + unanswered if each.call and each.call.id == part.get("id")
                    )
                    by_order = (each for each in own if part.get("name", each.name) == each.name)
                    if recorded := next(by_id, None) or (next(by_order, None) if _is_untraced(own) else None):
                        recorded.sent = part
                        own = [each for each in own if each is not recorded]
                        unanswered.remove(recorded)
            unanswered += [each for each in self._after[call] if each.call and each.sent is None]

    def is_live(self, name: str) -> bool:
        return is_live(self._live_tools, name)

    def around(self, node: Node) -> Node | None:
        """The tool that gave its recorded result, and so skipped *node* inside it."""
        return next((above for above in node.ancestors() if above in self._given), None)

    @property
    def first_tools(self) -> list[str]:
        """Those that ran before any model call, so that no reply can be held back to stop them."""
        return sorted({each.name for each in self._after[None] if not self.is_live(each.name)})

    def uncalled(self, replayed: list[ChatNode]) -> Iterator[Difference]:
        """The tool calls that the run made at its start or after these replies, and the program has not."""
        for each in (each for node in (None, *replayed) for each in self._after[node]):
            is_asked = each.call is not None and (each.has_failed or each.name not in self.covered)
            is_unseen = self.is_live(each.name) or each.name in self.trusted
            if each.attempts and not (each.times_given or is_asked or is_unseen):
                yield Difference(f"the tool {_shown(each.name)}", "a call", each.arguments[-1], None)

    def cautions(self) -> Iterator[str]:
        if "all" in self._live_tools and self._by_name:
            listed = ", ".join(f"{_shown(name)} ({len(calls)}×)" for name, calls in self._by_name.items())
            yield f"These tools will really run: {listed}."
        if unknown := [name for name in self._live_tools if name != "all" and name not in self._by_name]:
            yield f"The recording has no call of {', '.join(map(_shown, unknown))}, which you named as live."
        stood_in = (each for name, calls in self._by_name.items() if not self.is_live(name) for each in calls)
        results = [(each.sent, [step.output for step in each.attempts]) for each in stood_in]
        yield from losses_in("Tool results", results)

    def admit_recorded(self, node: ChatNode, request: ModelRequest) -> None:
        """Call before the program gets this reply. Raises Stop if a tool would then run."""
        following = [each for each in self._after[node] if not (each.call and request.hosts_tool(each.name))]
        for each in following:
            was_made_up = request.tools and each.name not in str(request.tools) and each.call is not None
            if each.attempts or not was_made_up:
                self._require_covered(each.name, request, may_be_output=not (each.attempts or each.sent))
        self._waiting += [_Asked(each.call, each.arguments[0], each) for each in following if each.call]

    def admit_unasked(self, nodes: Iterable[ChatNode], request: ModelRequest) -> None:
        """Check the tools that ran unasked after these turns: the program may call them after any reply."""
        for each in (each for node in nodes for each in self._after[node] if each.call is None):
            self._require_covered(each.name, request)

    def admit_live(self, calls: list[ToolCall], request: ModelRequest) -> None:
        for call in calls:
            recorded = self._by_name.get(call.name, [])
            has_run = any(each.attempts or each.sent for each in recorded)
            self._require_covered(call.name, request, may_be_output=bool(recorded) and not has_run)
        self._waiting += [_Asked(call, value_text(call.arguments, self._masker), None) for call in calls]

    def _require_covered(self, name: str, request: ModelRequest, *, may_be_output: bool = False) -> None:
        if self.is_live(name) or (request.has_shim and name in self.covered | self.trusted):
            return
        # A forced call that got no result is structured output, unless the program has a function for it.
        if not (may_be_output and name == request.forced_tool and request.has_shim):
            raise cannot_stand_in(name)
        self._uncovered.append(name)

    def take_uncovered(self) -> list[str]:
        """The calls that have just been admitted as structured output, for the shim to block functions."""
        names, self._uncovered = self._uncovered, []
        return names

    def check_results(self, request: ModelRequest) -> None:
        """Raise Stop if the request has a result that we were to give and did not."""
        for part in _last_results((each["role"], each["parts"]) for each in reversed(request.messages)):
            key = "id" if "id" in part else "name"
            fitting = [each for each in self._waiting if getattr(each.call, key) == part.get(key)]
            if (asked := max(fitting, key=lambda each: each.is_given, default=None)) is None:
                continue
            self._waiting.remove(asked)
            name = asked.call.name
            if asked.is_given or self.is_live(name) or name in self.trusted or name not in self.covered:
                continue
            if not (asked.recorded and asked.recorded.has_failed):  # Its arguments may have been refused.
                raise Stop(
                    f"The program sent a result of {_shown(name)} that the replay did not give, so that tool "
                    f"may have run. Call it through its decorator, or allow it: {_flag(name)}."
                )

    def result(
        self, name: str, call_id: str | None, given: Any, *, is_live: bool
    ) -> tuple[Result, Difference | None]:
        """What a tool that is being called returns. *is_live* says whether the real model has had a turn."""
        arguments = value_text(given, self._masker)
        waiting = [each for each in self._waiting if each.call.name == name and not each.is_given]
        asked = max(
            waiting, key=lambda each: (each.call.id == call_id, each.arguments == arguments), default=None
        )
        if asked is not None and asked.call.id == call_id:
            arguments = asked.arguments  # A framework adds arguments of its own, and converts others.
            if asked.recorded and asked.recorded.was_approved:
                arguments = value_text(_as_approved(asked.arguments, given), self._masker)
        calls = self._by_name.get(name, [])
        forms = {arguments}
        if isinstance(given, dict) and len(given) == 1:  # A lone argument may be recorded without its name.
            forms.add(value_text(next(iter(given.values())), self._masker))
        same = [each for each in calls if forms.intersection(each.arguments)]
        if asked is not None and asked.recorded in same:
            same = [asked.recorded]
        unused = [each for each in same if each.times_given < max(len(each.attempts), 1)]
        recorded, difference = next(iter(unused or same[::-1]), None), None
        if not is_live and not unused:
            # In a plain replay the call is known by its place, as when an argument is the time.
            unasked = (each for each in calls if each.call is None and not each.times_given)
            if placed := (asked and asked.recorded) or next(unasked, None):
                recorded = placed
            place, old = ("its arguments", placed.arguments[-1]) if placed else ("a further call", None)
            difference = Difference(f"the tool {_shown(name)}", place, old, arguments)
        if recorded is None or not (recorded.attempts or recorded.sent):
            call = f"{_shown(name)}({one_line(arguments, _ARGUMENT_CHARS)})"
            who = "The model asked for" if is_live and asked else "The program called"
            raise Stop(f"{who} {call}, and the recording has no result for that. To run it: {_flag(name)}.")
        if asked is not None:
            asked.is_given = True
        return self._give(recorded), difference

    def _give(self, recorded: _Recorded) -> Result:
        if problem := next(filter(None, map(_why_not, recorded.attempts)), None):
            raise cannot_stand_in(recorded.name, problem)
        if not all(step.is_error for step in recorded.attempts[:-1]):
            raise cannot_stand_in(recorded.name, "it ran twice for one call, as after a pause")
        attempts = recorded.attempts[recorded.times_given :] or recorded.attempts[-1:]
        recorded.times_given += 1
        step, sent = next(iter(attempts), None), recorded.sent if len(attempts) < 2 else None
        text = text_as_sent(sent.get("response", ""), sent.get("sentAs")) if sent else None
        value, error, kind = result_in(sent or {}), None, None
        value_as_text = value if isinstance(value, str) else text or ""
        if step is not None:
            self._given.add(step)
            if step.output is not None or step.is_error or text in ("null", "None"):
                value = step.output
                value_as_text = "" if value is None else text_as_sent(value, step.data.get("outputSentAs"))
            if step.error is not None:
                kind, error = step.data.get("errorType"), error_message(step)
                if recorded.sent is None and len(attempts) == 1:
                    self.fatal_errors[recorded.name] = step.error
        elif recorded.has_failed:
            error = text
        return Result(
            value, value_as_text, value_as_text if text is None else text, sent is not None, error, kind
        )


def _last_results(newest_first: Iterable[tuple[str, list[Json]]]) -> list[Json]:
    """The tool results since the model's last message, in order."""
    messages = list(takewhile(lambda message: message[0] != "assistant", newest_first))
    return [part for _, parts in reversed(messages) for part in parts if part["type"] == "tool_call_response"]


def _as_approved(asked: Any, given: Any) -> Any:
    """The arguments that were approved in the recording, with each plain value that differs now."""
    if not (isinstance(asked := read_payload(asked), dict) and isinstance(given, dict)):
        return asked
    return {
        name: given[name] if _is_plain(given.get(name)) and untyped(given[name]) != untyped(value) else value
        for name, value in asked.items()
    }


def _is_plain(value: Any) -> bool:
    """An object that the framework has made arrives as its repr."""
    return isinstance(value, int | float) or (isinstance(value, str) and not _REPR.fullmatch(value))


def _is_untraced(calls: list[_Recorded]) -> bool:
    """Where steps were traced, the report has paired them with their results as far as is known."""
    return not any(each.attempts for each in calls)


def _why_not(step: ToolNode) -> str | None:
    """Why giving this step's result would not do what the tool did."""
    if step.state is not None:
        return f"its recorded call did not finish: it is {step.state}"
    output = step.output
    has_command_keys = isinstance(output, dict) and output.keys() >= {"update", "goto"}
    if has_command_keys or str(output).startswith("Command(") or step.data.get("handoff"):
        return "it returned a Command, whose update is not recorded"
    return None


def cannot_stand_in(name: str, reason: str = "replay cannot stand in for it") -> Stop:
    return Stop(
        f"Stopped before the tool {_shown(name)}, since {reason}. To let it really run: {_flag(name)}."
    )


def _flag(name: str) -> str:
    return f"--live-tools {_shown(name)}, or live_tools= in Python"


def _shown(name: str) -> str:
    return one_line(name, 60)


def how_to_run(name: str, error: str) -> str:
    return f"{_shown(name)} failed as recorded ({one_line(error, 120)}). To run it for real: {_flag(name)}."
