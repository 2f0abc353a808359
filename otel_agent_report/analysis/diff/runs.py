"""Two runs as one aligned list of steps."""

from collections import Counter
from collections.abc import Hashable
from typing import Any

from ..._times import stamp_of_ms
from ...load.nodes import Node, Run
from ...load.runs import StrPath, load_run
from .alignment import align
from .aspects import CONTAINERS, RESULTS, STANDING, Aspects, aspects_of, figures_of

Step = dict[str, Any]


def diff(a: Run | StrPath, b: Run | StrPath) -> dict[str, Any]:
    """Compare two runs, given as `load_run` returns or takes them.

    `steps` is the common tree, parents first. Each has its figures under `a` and `b`, or under one of them
    if the other run lacks it, and its `changes`. `first_difference` is the index of the step where the
    runs part, and `first_unmatched` that of the first one in a single run; None where there is none.
    """
    runs = [run if isinstance(run, Run) else load_run(run) for run in (a, b)]
    comparison = _Comparison(runs[0], runs[1])
    steps = comparison.steps
    return {
        "a": _summary(runs[0]),
        "b": _summary(runs[1]),
        "first_difference": comparison.first_difference,
        "first_unmatched": next((at for at, step in enumerate(steps) if not {"a", "b"} <= step.keys()), None),
        "only_in_a": sum("b" not in step for step in steps),
        "only_in_b": sum("a" not in step for step in steps),
        "content_compared": comparison.has_content,
        "steps": steps,
    }


def _summary(run: Run) -> dict[str, Any]:
    retries = sum(chat.attempts - 1 for chat in run.find("chat"))
    about = {"id": run.run_id, "ts": stamp_of_ms(run.start_ms), "errors": len(run.errors), "retries": retries}
    return figures_of(run) | about | {"path": str(run.path)}


class _Comparison:
    def __init__(self, a: Run, b: Run) -> None:
        self.steps: list[Step] = []
        self.first_difference: int | None = None
        self.has_content = not (a.data.get("contentOff") or b.data.get("contentOff"))
        self._with_results = not (a.tool_calls or b.tool_calls)
        self._told: set[tuple[str, str | None, str | None]] = set()
        # In the order of the calls, each prompt is the one before it and a little more.
        self._aspects = {node: self._aspects_of(node) for run in (a, b) for node in run.walk()}
        # An index stands for the end of that step, which is when its results differ.
        stack: list[tuple[Node | None, Node | None, int] | int] = [(a, b, 0)]
        while stack:
            if isinstance(item := stack.pop(), int):
                self._part_at(item)
                continue
            old, new, depth = item
            if self._add(old, new, depth):
                stack.append(len(self.steps) - 1)
            stack += [(*pair, depth + 1) for pair in reversed(self._pairs(_children(old), _children(new)))]

    def _aspects_of(self, node: Node) -> Aspects:
        aspects = aspects_of(node, with_results=self._with_results)
        kept = ("name", "model", "status", "stop reason", "iterations", "ran out", "meta ")
        return (
            aspects
            if self.has_content
            else {name: aspects[name] for name in aspects if name.startswith(kept)}
        )

    def _part_at(self, index: int) -> None:
        if self.first_difference is None:
            self.first_difference = index

    def _add(self, old: Node | None, new: Node | None, depth: int) -> bool:
        """Return whether the step has changes."""
        node = new or old
        assert node is not None
        step: Step = {"depth": depth, "kind": node.kind, "name": node.name, "changes": []}
        step |= {side: figures_of(each) for side, each in (("a", old), ("b", new)) if each is not None}
        if old is not None and new is not None:
            step["changes"] = self._changes(self._aspects[old], self._aspects[new])
        else:
            aspects = self._aspects[node]
            step |= {"error": aspects["error"]} if "error" in aspects else {}
            step |= {"input": node.input} if node.kind == "tool" and node.input is not None else {}
        self.steps.append(step)
        causes = (change for change in step["changes"] if change["field"] not in RESULTS)
        # Meta labels a run. It is worth showing, but the runs have not parted by it.
        if old is None or new is None or any(not change["field"].startswith("meta ") for change in causes):
            self._part_at(len(self.steps) - 1)
        return any(change["field"] in RESULTS for change in step["changes"])

    def _changes(self, old: Aspects, new: Aspects) -> list[dict[str, Any]]:
        changes = []
        for field in sorted(old | new, key=lambda name: name in RESULTS):
            change = (field, old.get(field), new.get(field))
            if change[1] != change[2] and change not in self._told:
                changes.append(dict(zip(("field", "before", "after"), change, strict=True)))
                if field.startswith(STANDING):
                    self._told.add(change)
        return changes

    def _pairs(self, olds: list[Node], news: list[Node]) -> list[tuple[Node | None, Node | None]]:
        olds, news = self._in_order(olds), self._in_order(news)
        exact = (list(map(self._exact, olds)), list(map(self._exact, news)))
        # The only agent on each side is the same one renamed, and what is inside it should be compared.
        counts = [Counter[str](node.kind for node in nodes) for nodes in (olds, news)]
        lone = {kind for kind in CONTAINERS if counts[0][kind] == counts[1][kind] == 1}
        old_keys, new_keys = (
            [node.kind if node.kind in lone else _rough(node) for node in nodes] for nodes in (olds, news)
        )
        return [
            (None if a is None else olds[a], None if b is None else news[b])
            for a, b in align(exact, (old_keys, new_keys))
        ]

    def _exact(self, node: Node) -> Hashable:
        """What the step did. A turn of a loop is known by the calls in it."""
        own = self._aspects[node]
        if node.kind == "tool":
            return _rough(node), *sorted(item for item in own.items() if item[0].startswith(("arg", "input")))
        if node.kind == "chat":
            return "chat", own.get("reply")
        calls = (child for child in _children(node) if child.kind in ("chat", "tool"))
        return _rough(node), *map(self._exact, calls)

    def _in_order(self, nodes: list[Node]) -> list[Node]:
        """Steps that ran side by side go by name, since which of them started first is chance."""
        keys = []
        stretch, reach = 0, float("-inf")
        for node in nodes:
            stretch += not node.data.get("concurrent") or node.start_ms >= reach
            reach = max(reach, node.end_ms or node.start_ms)
            work = repr(self._exact(node)) if node.data.get("concurrent") else ""
            keys.append((stretch, node.kind, node.name, work))
        return [nodes[place] for place in sorted(range(len(nodes)), key=keys.__getitem__)]


def _rough(node: Node) -> tuple[str, str]:
    return node.kind, "" if node.kind == "chat" else node.name  # A chat is named for its model.


def _children(node: Node | None) -> list[Node]:
    """A framework's own steps give way to their children. A failed attempt is in its call's figures."""
    found = []
    stack = [] if node is None else node.children[::-1]
    while stack:
        child = stack.pop()
        if child.is_plumbing:
            stack += reversed(child.children)
        elif not child.data.get("retried"):
            found.append(child)
    return found
