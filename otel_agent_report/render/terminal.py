"""The live tree on stderr."""

import os
import sys
import time
from collections.abc import Mapping
from typing import Any

from .._format import duration, one_line, plural
from .._json import to_text
from .._log import say
from ..model.signals import SIGNALS
from ..model.step import Step
from ..model.sums import Sum
from ..tree.assemble import Tree
from ..tree.merging import text_in
from ..tree.node import TreeNode, milliseconds
from ..tree.signals.quiet import QUIET_SIGNALS, warnings_of

_ASCII = str.maketrans(
    {"│": "|", "▸": ">", "✓": "+", "✗": "x", "·": "-", "…": "...", "→": "->", "←": "<-", "◦": "o"}
    | {"≥": ">=", "≈": "~"}
)
_DIM, _RED, _GREEN, _YELLOW, _BOLD = "2", "31", "32", "33", "1"
_MAX_INDENT = 16
_LONG_OPEN_SECONDS = 10.0  # An open step is named after this long, and again each time its age triples.


class LiveTree:
    """Prints one run as it goes: a container when it is first seen and when it ends, a call once."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self._opened: set[str] = set()
        self._closed: set[str] = set()
        self._warned: set[tuple[str, str]] = set()
        self._name_at: dict[str, float] = {}  # The age in seconds at which an open step is next named.

    def show(self, run: Tree) -> None:
        """Print what is new."""
        lines: list[str] = []
        warnings = warnings_of(run.calls, run.contents)
        stack: list[tuple[TreeNode, int, bool]] = [(run.root, 0, False)]
        while stack:
            node, depth, leaving = stack.pop()
            hidden = node.id == run.id or (
                node.kind == "step" and (node.error is None or "errorFrom" in node.data)
            )
            is_call = node.kind in ("chat", "tool")
            if not leaving:
                holds_more = not is_call or any(child.kind != "step" for child in node.children)
                if not hidden and node.kind != "step" and holds_more and node.id not in self._opened:
                    self._opened.add(node.id)
                    if node.id not in self._closed and (node.children or node.end_ns is None):
                        lines.append(_line(run, depth, f"▸ {_title(node)}"))
                stack.append((node, depth, True))
                stack += [(child, depth + (not hidden), False) for child in reversed(node.children)]
            elif not hidden and node.end_ns is not None and node.id not in self._closed:
                waits = any(child.kind != "step" and child.id not in self._closed for child in node.children)
                if is_call or not waits:
                    self._closed.add(node.id)
                    lines.append(_line(run, depth, _ending(node)))
                    lines += [
                        _line(run, depth + 1, text) for text in self._previews(node, run.contents.values)
                    ]
            if leaving and node in warnings and node.id in self._closed:  # Some are known only later.
                for signal, warning in warnings[node].items():
                    if (node.id, signal) not in self._warned:
                        self._warned.add((node.id, signal))
                        lines.append(_line(run, depth + 1, _paint(_YELLOW, f"! {one_line(warning, 300)}")))
        _print(lines)

    def name_long_open(self, run_id: str, open_steps: Mapping[str, Step], quiet_seconds: float) -> float:
        """Name the innermost steps that have long been open, and return the seconds until one is next due."""
        parents = {step.parent_id for step in open_steps.values()}
        innermost = (_call_around(step, open_steps) for step in open_steps.values() if step.id not in parents)
        wait = float("inf")
        for step in {step.id: step for step in innermost}.values():
            age = time.time() - step.start_ns / 1e9
            # An agent is open for as long as it works, so only the time since anything happened counts.
            stuck = age if step.kind in ("chat", "tool") else min(age, quiet_seconds)
            if stuck >= self._name_at.get(step.id, _LONG_OPEN_SECONDS):
                self._name_at[step.id] = 3 * stuck
                text = f"{_paint(_YELLOW, '…')} {_title(step)}  still running after {duration(1000 * age)}"
                _print([f"{_paint(_DIM, run_id[:6])} {text}"])
            wait = min(wait, self._name_at.get(step.id, _LONG_OPEN_SECONDS) - stuck)
        return wait

    def _previews(self, node: TreeNode, values: list[Any]) -> list[str]:
        if not self._verbose or node.kind not in ("chat", "tool"):
            return []
        if node.kind == "tool":
            sent = node.data.get("input")
            received = values[node.facts["output"]] if "output" in node.facts else None
        else:
            sent = text_in(node.prompt and node.prompt[-1:], "user", values)
            said = text_in(node.facts.get("reply"), "assistant", values)
            asked = ", ".join(f"{name}()" for _, name in node.facts.get("asked", ()))
            received = " ".join(filter(None, (said, asked))) or None
        return [
            _paint(_DIM, f"{arrow} {one_line(to_text(value), 100)}")
            for arrow, value in (("→", sent), ("←", received))
            if value is not None
        ]


def _call_around(step: Step, open_steps: Mapping[str, Step]) -> Step:
    """An HTTP request or the like is known by the call that made it."""
    above = step
    for _ in open_steps:  # Bounded, in case the parent ids form a circle.
        if above.kind != "step" or (parent := open_steps.get(above.parent_id or "")) is None:
            break
        above = parent
    return above if above.kind in ("chat", "tool") else step


def print_summary(run: Tree, page: str | None) -> None:
    data = run.root.data
    facts = [
        duration(data["elapsedMs"]),
        plural(data["chatCalls"], "model call"),
        plural(data["toolCalls"], "tool call"),
    ]
    total = Sum.of_report(data)
    facts += _figures(total) + [_paint(_YELLOW, "over budget")] * ("overBudget" in data["signals"])
    counts = {name: len(ids) for name, ids in data["signals"].items() if name in QUIET_SIGNALS}
    facts += [_paint(_YELLOW, SIGNALS[name].label(count)) for name, count in counts.items()]
    facts += [page] if page else []
    colour = {"ok": _GREEN, "failed": _RED}.get(data["outcome"], _YELLOW)
    lines = [f"{_paint(colour, data['outcome'])}  {' · '.join(facts)}"]
    if "callsOverLimit" in data or "≥" in lines[0]:
        lines += [_paint(_YELLOW, f"! {reason}") for reason in total.notes()]
    _print([_line(run, 0, line) for line in lines])


def _title(node: TreeNode | Step) -> str:
    return f"{_paint(_DIM, node.kind)} {_paint(_BOLD, one_line(node.name, 60))}"


def _ending(node: TreeNode) -> str:
    data = node.data
    facts = [duration(milliseconds(node.stop_ns - node.start_ns))]
    if node.is_model_call:
        (total := Sum()).add_call(node.kind, data, node.error)
        facts += _figures(total)
    if "iterations" in data:
        facts.append(plural(data["iterations"], "iteration"))
    warnings = {
        f"{data.get('attempts')} attempts": "attempts" in data,
        "rescued call": data.get("toolCallSource") == "rescued",
        "cut at the token limit": data.get("stopReason") == "length",
        "ran out": data.get("exhausted"),
        data.get("state", ""): "state" in data,
    }
    text = f"{_title(node)}  {_paint(_DIM, ' · '.join(facts))}"
    text += "".join(f"  {_paint(_YELLOW, warning)}" for warning, applies in warnings.items() if applies)
    if node.error is not None:
        cause = "" if "errorFrom" in data else f"  {_paint(_RED, one_line(node.error, 120))}"
        return f"{_paint(_RED, '✗')} {text}{cause}"
    return f"{_paint(_YELLOW, '◦') if 'state' in data else _paint(_GREEN, '✓')} {text}"


def _figures(total: Sum) -> list[str]:
    sides = (("input_tokens", "in"), ("output_tokens", "out"))
    tokens = ", ".join(f"{text} {side}" for field, side in sides if (text := total.text(field)))
    return [text for text in (tokens and f"tokens {tokens}", total.text("cost_usd")) if text]


def _line(run: Tree, depth: int, text: str) -> str:
    return f"{_paint(_DIM, run.id[:6] + ' ' + '│ ' * min(depth, _MAX_INDENT))}{text}"


def _paint(code: str, text: str) -> str:
    wanted = not os.environ.get("NO_COLOR") and getattr(sys.stderr, "isatty", bool)()
    # The old Windows console prints the codes instead of acting on them.
    understood = os.environ.get("TERM") != "dumb" and (os.name != "nt" or "WT_SESSION" in os.environ)
    return f"\x1b[{code}m{text}\x1b[0m" if wanted and understood else text


def _print(lines: list[str]) -> None:
    if lines:
        text, encoding = "\n".join(lines), getattr(sys.stderr, "encoding", None) or "utf-8"
        if not encoding.lower().startswith("utf"):
            text = text.translate(_ASCII).encode(encoding, "backslashreplace").decode(encoding)
        say(text)
