"""`show`: a run or one step as Markdown that fits a size, with what went wrong first."""

import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from .._format import dollars, duration, inert, one_line, plural
from .._times import stamp_of_ms
from ..load.nodes import AgentNode, ChatNode, Node, Run
from ..load.runs import StrPath, load_run
from ..model.step import OPEN_OUTCOMES
from ..render.fallback import SIGNALS
from .wording import as_text, message_text, moment

DEFAULT_LIMIT = 8_000
SMALLEST_LIMIT = 500
_MAX_INDENT = 12
# How many characters a text gets and how many items a list, tried in this order until the whole fits.
_SIZES = (
    (10**9, 10**9),
    (20_000, 2_000),
    (6_000, 400),
    (2_500, 200),
    (1_200, 100),
    (700, 60),
    (400, 30),
    (240, 16),
    (120, 8),
    (60, 3),
)


def show(run: Run | StrPath = "report", step: str | None = None, *, limit: int = DEFAULT_LIMIT) -> str:
    """A run, or its step whose id starts with *step*, in at most *limit* bytes of UTF-8."""
    if limit < SMALLEST_LIMIT:
        raise ValueError(f"the limit must be at least {SMALLEST_LIMIT} bytes")
    run = run if isinstance(run, Run) else load_run(run)
    node = None if step is None else find_step(run, step)
    for chars, items in _SIZES:
        writer = _Writer(run, min(chars, limit), min(items, limit // 20))
        blocks = list(map(inert, writer.of_run() if node is None else writer.of_step(node)))
        if _size(blocks) <= limit:
            break
    while _size(blocks) > limit:  # Whole blocks go, so that no fence is left open.
        blocks[-2:] = [f"(Cut to {limit:,} bytes.)"]
    return "\n\n".join(blocks) + "\n"


def find_step(run: Run, prefix: str) -> Node:
    prefix = prefix.strip().lower()
    found = [node for node_id, node in run.nodes.items() if node_id.startswith(prefix)]
    if prefix in run.nodes or len(found) == 1:
        return run.nodes.get(prefix) or found[0]
    raise ValueError(f"{len(found) or 'no'} steps of run {run.run_id} start with {prefix!r}")


def _size(blocks: list[str]) -> int:
    return len("\n\n".join(blocks).encode()) + 1


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def _code(text: str, width: int = 80) -> str:
    """Trace text is always code, so that it cannot become a link, an image or a heading."""
    text = one_line(text, width) or " "
    ticks, space = _ticks(text, 1), " " * ("`" in text)
    return f"{ticks}{space}{text}{space}{ticks}"


def _fenced(text: str) -> str:
    return f"{_ticks(text, 3)}\n{text}\n{_ticks(text, 3)}"


class _Writer:
    def __init__(self, run: Run, chars: int, items: int) -> None:
        self._run, self._chars, self._items = run, chars, items
        self._id_length = 8 if len({node_id[:8] for node_id in run.nodes}) == len(run.nodes) else 32

    def of_run(self) -> Iterator[str]:
        run, data = self._run, self._run.data
        yield f"# {_code(run.name)}: {run.outcome}"
        retries = sum(chat.attempts - 1 for chat in run.find("chat"))
        about = [f"Run {run.run_id}", f"{moment(stamp_of_ms(run.start_ms))} UTC"]
        about += [f"session {_code(run.session_id)}"] if run.session_id else []
        counts = [plural(run.chat_calls or 0, "model call"), plural(run.tool_calls or 0, "tool call")]
        counts += [plural(len(run.errors), "error"), plural(retries, "retried attempt")]
        yield f"{', '.join(about)}\n{', '.join([*counts, *_figures(run)])}"
        failures = list(dict.fromkeys([*filter(None, [run.focus]), *run.errors]))
        shown = max(self._items // 10, 1)
        if failures:
            yield "## Failures" if any(node.error is not None for node in failures) else "## Where it stands"
        for node in failures[:shown]:
            yield f"### {self._title(node)}\n{self._place(node)}".rstrip()
            yield from self._failure(node)
            yield from self._text("Input", node.input if node.kind == "tool" else None, self._chars // 2)
        if len(failures) > shown:
            yield f"And {plural(len(failures) - shown, 'more failure')}."
        warnings = [
            f"- {len(ids):,} {SIGNALS[name][len(ids) > 1]}: "
            + ", ".join(each[: self._id_length] for each in ids[:3])
            for name, ids in data["signals"].items()
            if name in SIGNALS and name != "errors"
        ]
        if warnings := warnings + [f"- {note}" for note in data.get("notes", ())]:
            yield "## Warnings\n" + "\n".join(warnings)
        chats = run.find("chat")
        asked = [message.text for message in chats[0].prompt if message.role == "user"] if chats else []
        answer = "\n".join(message.text for message in chats[-1].reply) if chats else ""
        yield from self._text("## Request", (asked and asked[-1]) or data.get("firstMessage"), self._chars)
        title = "## Answer" if run.outcome in ("ok", "recovered") else "## Last reply"
        yield from self._text(title, answer or data.get("lastReply"), self._chars)
        yield f"## Steps\n{self._outline(run)}"
        yield f"One step in full: `otel-agent-report show {run.run_id} STEP`"

    def of_step(self, node: Node) -> Iterator[str]:
        yield f"# {self._title(node)}"
        about = [f"Run {self._run.run_id}", f"{moment(stamp_of_ms(node.start_ms))} UTC", *_figures(node)]
        yield f"{', '.join(about)}\n{self._place(node)}".rstrip()
        yield from self._failure(node)
        if isinstance(node, ChatNode | AgentNode):
            prompt, shown = node.prompt, max(self._items // 4, 2)
            yield from self._text("## Reply", "\n".join(map(message_text, node.reply)), self._chars)
            if prompt:
                yield f"## Prompt ({plural(len(prompt), 'message')})"
            for place, message in enumerate(prompt):
                if place == 0 or place >= len(prompt) - shown:
                    yield from self._text(_code(message.role), message_text(message), self._chars)
                elif place == 1:
                    yield f"({plural(len(prompt) - shown - 1, 'message')} left out.)"
        yield from self._text("## Input", node.input, self._chars)
        yield from self._text("## Output", node.output, self._chars)
        yield from self._text("## Meta and attributes", node.attributes or None, self._chars // 2)
        yield from (f"Note: {_code(note, 400)}" for note in node.data.get("notes", ()))
        if node.children:
            yield f"## Steps\n{self._outline(node)}"

    def _title(self, node: Node) -> str:
        state = node.state or ("failed" if node.error is not None else "ok")
        return f"{node.kind} {_code(node.name)} ({node.id[: self._id_length]}): {state}"

    def _place(self, node: Node) -> str:
        names = (each.name for each in node.ancestors() if not each.is_plumbing)
        above = [_code(name, 40) for name, _ in groupby(names)][:4]  # A root can have its agent's name.
        return f"In {' > '.join(reversed(above))}" if above else ""

    def _failure(self, node: Node) -> Iterator[str]:
        yield from self._text("Error", node.error, max(self._chars, 100))
        if (stack := node.data.get("stackTrace")) and self._chars >= 240:
            extra = len(stack := str(stack).rstrip()) > self._chars  # Its end says most.
            yield f"Stack trace\n{_fenced('…' * extra + stack[-self._chars :])}"

    def _text(self, title: str, value: Any, chars: int) -> Iterator[str]:
        if value is not None and (text := as_text(value)):
            if (extra := len(text) - chars) > 40:
                text = (
                    f"{text[: chars - chars // 4]}\n[{extra:,} characters left out]\n{text[-(chars // 4) :]}"
                )
            yield f"{title}\n{_fenced(text)}"

    def _outline(self, root: Node) -> str:
        depths = {root: -1}
        nodes = []
        for node in root.walk():
            if node.parent is not None and node is not root:
                depths[node] = depths[node.parent] + (not node.is_plumbing)
                nodes += [] if node.is_plumbing else [node]
        kept = set(nodes)
        if len(nodes) > self._items:
            troubled = [node for node in nodes if node.error is not None or node.state][: self._items // 3]
            ends = max((self._items - len(troubled)) // 2, 1)
            kept = {*nodes[:ends], *troubled, *nodes[-ends:]}
        lines = []
        for is_kept, stretch in groupby(nodes, kept.__contains__):
            if is_kept:
                lines += [self._line(node, depths[node]) for node in stretch]
            else:
                lines.append(f"… {plural(len(list(stretch)), 'step')} left out")
        return _fenced("\n".join(lines))

    def _line(self, node: Node, depth: int) -> str:
        indent = "  " * min(depth, _MAX_INDENT)
        words = [f"{node.id[: self._id_length]} {indent}{node.kind} {one_line(node.name, 60)}"]
        if node.kind == "tool" and node.input is not None:
            words.append(one_line(as_text(node.input), min(max(self._chars // 8, 24), 100)))
        words.append(f"({', '.join(_figures(node, brief=True))})")
        if node.state or node.error is not None:
            words.append((node.state or ("retried" if "retried" in node.data else "failed")).upper())
        return " ".join(word for word in words if word != "()")


def _figures(node: Node, *, brief: bool = False) -> list[str]:
    data = node.data
    ms = node.elapsed_ms if isinstance(node, Run) else node.duration_ms
    is_open = isinstance(node, Run) and node.outcome in OPEN_OUTCOMES
    figures = [] if ms is None else ["at least " * is_open + duration(ms)]
    if node.kind != "step" and node.tokens is not None and (node.kind == "chat" or not brief):
        figures.append(plural(node.tokens, "token"))
    if node.kind != "step" and node.cost_usd is not None and not brief:
        figures.append(f"an estimated {dollars(node.cost_usd)}")
    if isinstance(node, ChatNode):
        figures += [f"{node.attempts} attempts"] * (node.attempts > 1)
        figures += [f"stop reason {_code(node.stop_reason)}"] if node.stop_reason and not brief else []
    if node.kind == "loop" and "iterations" in data:
        figures.append(plural(data["iterations"], "iteration") + ", ran out" * bool(data.get("exhausted")))
    return figures
