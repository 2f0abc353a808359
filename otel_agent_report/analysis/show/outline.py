"""A run as numbered turns, and as the outline that `show` prints: a line for each turn."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

from ..._compare import NOISE, without_noise
from ..._format import duration, one_line, plural
from ...load.nodes import AgentNode, ChatNode, Node, Run, has_failed
from ..markdown import Size
from ..wording import as_text, readable

_TELLING = re.compile(r"path|file|url|command|cmd|query|pattern|name|(?:^|_)id$", re.IGNORECASE)
_MAX_INDENT = 12
_SLOW_MS = 1_000
_LEAD_UP_TURNS = 6
_Row = tuple[Node, int, str]  # A step that gets a line, its depth, and a note if it stands for a cycle.


@dataclass(slots=True, eq=False)
class Turn:
    """A model call with the tool calls that it asked for, or a tool call that no model call asked for."""

    number: int
    chat: ChatNode | AgentNode | None
    tools: list[Node] = field(default_factory=list)

    @property
    def calls(self) -> list[Node]:
        return [self.chat, *self.tools] if self.chat else self.tools

    @property
    def opener(self) -> Node:
        """The step whose line is numbered. A model call shares the line of a tool that it asked for."""
        return self.tools[0] if self.tools and "askedBy" in self.tools[0].data else self.calls[0]

    @property
    def said(self) -> str:
        return "\n".join(message.text for message in self.chat.reply).strip() if self.chat else ""

    @property
    def user_said(self) -> str:
        """The user's words before this turn. Those that open a conversation are a request or a task."""
        if self.chat is None or "continues" not in self.chat.data or self.chat.is_judging:
            return ""
        heard = self.chat.run.conversations.heard(self.chat.id)
        return "\n".join(message.text for message in heard if message.role == "user").strip()


class Outline:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.turns: list[Turn] = []
        self.turn_of: dict[Node, Turn] = {}
        self.changed: dict[Node, Node] = {}  # For a call with a new result, the call before. Failures first.
        self._id_length = 8 if len({node_id[:8] for node_id in run.nodes}) == len(run.nodes) else 32
        self._group_turns()
        self._find_changed_results()

    def _group_turns(self) -> None:
        for node in self.run.walk():
            if (number := node.turn) is None:
                continue
            if number > len(self.turns):
                self.turns.append(Turn(number, node if isinstance(node, ChatNode | AgentNode) else None))
            turn = self.turn_of[node] = self.turns[number - 1]
            if node.kind == "tool":
                turn.tools.append(node)

    def _find_changed_results(self) -> None:
        """For each input, the first call that gave another result, and the first that began to fail."""
        previous: dict[str, Node] = {}  # By the first call with the input.
        found: set[tuple[str, bool]] = set()
        for call in self.run.find("tool"):
            if (first := call.data.get("repeatOf")) in self.run.nodes and call.state is None:
                before, previous[first] = previous.get(first, self.run.nodes[first]), call
                key = (first, _began_to_fail(before, call))
                if key not in found and before.state is None and _differs(before, call):
                    found |= {key, (first, False)}
                    self.changed[call] = before
        self.changed = dict(
            sorted(self.changed.items(), key=lambda pair: not _began_to_fail(pair[1], pair[0]))
        )

    def short_id(self, node: Node) -> str:
        return node.id[: self._id_length]

    def text(self, root: Node, size: Size) -> str:
        """The steps beneath *root*. Where not all fit, the ends stay, and what went wrong."""
        rows = list(self._rows(root))
        kept = set(range(len(rows)) if len(rows) <= size.lines else self._most_telling(rows, size.lines))
        lines = []
        for is_kept, places in groupby(range(len(rows)), kept.__contains__):
            if is_kept:
                lines += [self._line(*rows[at], size.width) for at in places]
            else:
                lines.append(f"… {plural(len(list(places)), 'step')} left out")
        return "\n".join(lines)

    def _most_telling(self, rows: list[_Row], count: int) -> list[int]:
        """The indexes of the *count* rows to keep: the first changed result, then trouble, then the ends."""
        change = next(iter(self.changed), None)
        lead_up = [
            place
            for at, (node, _, _) in enumerate(rows)
            if node is change
            for place in range(at, max(at - _LEAD_UP_TURNS, 0) - 1, -1)
        ]
        trouble: dict[Any, int] = {}  # The first row with each kind.
        for at, (node, _, note) in enumerate(rows):
            error = node.error or node.data.get("errorResult")
            if any(marks := [error, node.state, node in self.changed, note, *self._warnings(node)]):
                trouble.setdefault((node.name, *marks), at)
        first = list(dict.fromkeys([*lead_up[: count // 3 + 1], *trouble.values(), *lead_up]))
        ends = (place for at in range(count) for place in (len(rows) - 1 - at, at))
        return list(dict.fromkeys([*first[: count - count // 3], *ends]))[:count]

    def _rows(self, root: Node) -> Iterator[_Row]:
        depths, folded, cycles = {root: -1}, set[Node](), set[str]()
        for node in root.walk():
            if node is root or node.parent is None:
                continue
            is_hidden = node.is_plumbing or "retried" in node.data
            depth = depths[node.parent] + 1
            depths[node] = depth - is_hidden
            turn = self.turn_of.get(node)
            if node.parent in folded:
                folded.add(node)
            elif node.kind == "tool" and (first := node.data.get("cycleOf")) in self.run.nodes:
                folded.add(node)
                if first not in cycles:
                    cycles.add(first)
                    yield node, depth, self._cycle_note(self.run.nodes[first])
            elif turn and turn.chat is node and turn.opener is not node:
                depths[node] = depth - 1
            elif not is_hidden and not self._only_holds_repeats(node):
                yield node, depth, ""

    def _only_holds_repeats(self, node: Node) -> bool:
        if node.kind in ("chat", "tool") or node.error is not None:
            return False
        turns = [self.turn_of[child] for child in node.children if child in self.turn_of]
        return bool(turns) and all(
            turn.tools and all("cycleOf" in tool.data for tool in turn.tools) for turn in turns
        )

    def _cycle_note(self, first: Node) -> str:
        repeats = [call for call in self.turn_of if call.data.get("cycleOf") == first.id]
        calls, times = len(first.data["cycle"]["tools"]), first.data["cycle"]["times"]
        what = "the call" if calls == 1 else f"the {calls} calls"
        return (
            f"x{times}: {what} from turn {self.turn_of[first].number} again, with the same "
            f"result{'s' * (calls > 1)}, in turns {self.turn_of[repeats[0]].number}"
            f"..{self.turn_of[repeats[-1]].number}"
        )

    def _warnings(self, node: Node) -> list[str]:
        """The marks of the step, and of the model call that shares its line."""
        turn = self.turn_of.get(node)
        if turn and turn.chat and turn.opener is node is not turn.chat:
            return _marks(turn.chat) + _marks(node)
        return _marks(node)

    def _line(self, node: Node, depth: int, note: str, width: int) -> str:
        turn = self.turn_of.get(node)
        opens_turn = turn is not None and node is turn.opener
        number = turn.number if turn and opens_turn and not note else ""
        start = f"{number:>{len(str(len(self.turns)))}} {'  ' * min(depth, _MAX_INDENT)}"
        if note:
            return start + note
        said = f'"{one_line(turn.said, width)}"' if turn and opens_turn and turn.said else ""
        operation = node.data.get("operation") if node.kind == "step" else None
        name = f"{self.short_id(node)} {operation or node.kind} {one_line(node.name, 60)}"
        if node.kind == "tool" or operation:
            words = [said, f"{name}({_arguments(node.input, width)})", _result(node, width)]
        else:
            asked = _asked(turn.chat, width) if turn and turn.chat else []
            words = [name, said, *asked, _result(node, width) if node.kind == "step" else ""]
        if "iterations" in node.data and node.kind == "loop":
            words.append(f"({plural(node.data['iterations'], 'iteration')})")
        if (node.duration_ms or 0) >= _SLOW_MS:
            words.append(f"({duration(node.duration_ms or 0)})")
        words += [node.state.upper()] if node.state else ["FAILED"] * (node.error is not None)
        words += self._warnings(node)
        if node in self.changed:
            words.append(f"RESULT DIFFERS FROM TURN {self.turn_of[self.changed[node]].number}")
        if turn and opens_turn and turn.user_said:
            start = f'{" " * len(start)}user: "{one_line(turn.user_said, 2 * width)}"\n{start}'
        return start + " ".join(filter(None, words))


def _began_to_fail(before: Node, call: Node) -> bool:
    return has_failed(call) and not has_failed(before)


def _differs(before: Node, call: Node) -> bool:
    if before.output is None or call.output is None:  # Without the text, a difference may be noise.
        return has_failed(before) != has_failed(call)
    old, new = (without_noise(as_text([each.error, each.output])) for each in (before, call))
    return old != new


def _marks(node: Node) -> list[str]:
    if node.kind == "step":  # On a generic step these keys are user attributes.
        return []
    data = node.data
    marks = {
        "ERROR IN RESULT": "errorResult" in data,
        "UNANSWERED CALL": "unanswered" in data,
        "EMPTY REPLY": "emptyReply" in data,
        "CACHE BREAK": "cacheBreak" in data,
        "SYSTEM PROMPT CHANGED": "systemChanged" in data and "cacheBreak" not in data,
        "CUT OFF": data.get("stopReason") == "length",
        "RAN OUT": data.get("exhausted"),
        f"{data.get('attempts')} ATTEMPTS": "attempts" in data,
    }
    return [mark for mark, applies in marks.items() if applies]


def _arguments(given: Any, width: int) -> str:
    """The arguments in one line: first those that say what the call is about, then the shortest."""
    if not isinstance(given, dict):
        return "" if given is None else one_line(as_text(given), width)
    texts = {name: as_text(value) for name, value in given.items()}
    order = sorted(
        texts, key=lambda name: (not _TELLING.search(name) or "\n" in texts[name], len(texts[name]))
    )
    shown: list[str] = []
    for name in order:
        room = width + 20 - len(", ".join(shown))
        if room < 12:
            return ", ".join([*shown, "…"])
        # The end of a path says more than its start.
        is_path = "/" in texts[name] and " " not in texts[name]
        value = _end(texts[name], room) if is_path else one_line(texts[name], room)
        shown.append(f"{one_line(name, 30)}={value}")
    return ", ".join(shown)


def _asked(chat: ChatNode | AgentNode, width: int) -> list[str]:
    return [
        f"asks for {one_line(str(call.get('name')), 60)}({_arguments(call.get('arguments'), width)})"
        for message in chat.reply
        for call in message.tool_calls
    ]


def _result(node: Node, width: int) -> str:
    if problem := node.error or (node.kind == "tool" and node.data.get("errorResult")):
        return f"→ {one_line(problem, 2 * width)}"
    if (output := node.output) is None:
        return ""
    if isinstance(output, dict) and len(as_text(output)) > width:
        output = {name: value for name, value in output.items() if not _is_noise(name, value)} or output
    return f"→ {_end(readable(output), width) or '(empty)'}"


def _is_noise(name: str, value: Any) -> bool:
    return bool(NOISE.fullmatch(str(value)) or NOISE.fullmatch(f"{name}={value}"))


def _end(text: str, width: int) -> str:
    line = " ".join(text[-4 * width :].split())
    return line if len(line) <= width and len(text) <= 4 * width else f"…{line[1 - width :]}"
