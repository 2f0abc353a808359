"""Two runs as one aligned list of steps."""

from collections import Counter
from collections.abc import Container, Hashable, Sequence
from itertools import zip_longest
from typing import Any

from ..._compare import without_noise
from ..._times import stamp_of_ms
from ...load.nodes import Node, Run, has_failed, retried_attempts
from ...load.runs import StrPath, as_run
from ...model.replays import LIVE_META
from ...model.sums import Sum
from ...prices import PricesArgument
from ..records.fields import Entry
from ..sessions import resumption_chain
from .actions import actions_of, changed_actions
from .alignment import align
from .aspects import CONTAINERS, RESULTS, NoiseFilter, aspects_of, is_partly_hidden, status_of


def diff(a: Run | StrPath, b: Run | StrPath, *, prices: PricesArgument = None) -> dict[str, Any]:
    """Compare two runs, given as `load_run` returns or takes them. A paused run includes its resumption.

    `steps` is the common tree, parents first. Each has its figures under `a` and `b`, or under one of them
    if the other run lacks it, its `changes`, and under `noise` the differences that do not matter.
    `first_action` is the index of the first action that differs, which `action` describes.
    `first_difference` is that of the first step that differs at all, and `first_unmatched` that of the
    first one in a single run. Each is None where there is none.
    """
    old, new = (as_run(run, prices) for run in (a, b))
    olds, news = resumption_chain(old), resumption_chain(new)
    if olds[0].path == news[0].path:  # Both are in one resumption chain.
        olds, news = [old], [new]
    return {"a": _summary(olds), "b": _summary(news), **_Comparison(olds, news).result()}


def diff_parts(old: Node, new: Node) -> dict[str, Any]:
    """As `diff`, for two runs or for a part of each."""
    return (
        diff(old, new)
        if isinstance(old, Run) and isinstance(new, Run)
        else _Comparison([old], [new]).result()
    )


def _summary(chain: list[Run]) -> dict[str, Any]:
    first = chain[0]
    summary = {"id": first.run_id, "name": first.name, "status": chain[-1].outcome}
    totals = Sum.total(run.total() for run in chain).as_entry()
    totals["duration_ms"] = round(sum(run.elapsed_ms or 0 for run in chain), 12)
    return {
        **summary,
        **totals,
        "scores": {name: value for run in chain for name, value in run.scores.items()},
        "ts": stamp_of_ms(first.start_ms),
        "errors": sum(len(run.errors) for run in chain),
        "retries": sum(map(retried_attempts, chain)),
        "path": str(first.path),
        "played_back": _played_back(first),
        **({"resumed_by": [run.run_id for run in chain[1:]]} if chain[1:] else {}),
    }


def _played_back(node: Node) -> list[str]:
    """The figures that are low only because a replay gave the step, or some of those in it, for free."""
    if node.kind == "chat":
        return ["duration_ms", "tokens", "cost_usd"] * ("replayOf" in node.data)
    if "replayOf" in node.run.data:
        return ["duration_ms", "tokens", "cost_usd"]
    return ["duration_ms"] * (LIVE_META in node.run.meta)


def _figures(node: Node) -> dict[str, Any]:
    figures: dict[str, Any] = {"id": node.id, "run": node.run.run_id, "name": node.name}
    figures |= {"status": status_of(node)} | ({} if node.turn is None else {"turn": node.turn})
    if (ms := node.elapsed_ms if isinstance(node, Run) else node.duration_ms) is not None:
        figures["duration_ms"] = ms
    if node.error is not None and "errorFrom" not in node.data:
        figures["error"] = node.error
    if node.kind != "step":  # On a generic step these keys are user attributes.
        figures |= {"attempts": node.data["attempts"]} if "attempts" in node.data else {}
        if "tokens" in node.data or "costUsd" in node.data:
            figures |= node.total().as_entry()
    if node.kind == "tool" and "errorResult" in node.data:
        figures["error_result"] = node.data["errorResult"]
    for field in _played_back(node):
        figures.pop(field, None)
    return figures


class _Comparison:
    def __init__(self, olds: Sequence[Node], news: Sequence[Node]) -> None:
        self._roots = list(zip_longest(olds, news))
        roots = [*olds, *news]
        self._has_content = not any(root.run.data.get("contentOff") for root in roots)
        with_results = not any(root.run.tool_calls for root in roots)
        self._aspects = {
            node: aspects_of(node, with_content=self._has_content, with_results=with_results)
            for root in roots
            for node in root.walk()
        }
        self._noise_filter = NoiseFilter()
        changed = changed_actions(
            *(actions_of(side, with_content=self._has_content) for side in (olds, news))
        )
        self._action = changed[0].as_entry() | {"others": len(changed) - 1} if changed else None
        self._decisive = [action.step for action in changed[0] if action] if changed else []
        # Whatever else is alike, these steps and those around them are paired.
        self._anchors = {
            node: node.depth - step.depth
            for step in (self._decisive if self._decisive[1:] else ())
            for node in (step, *step.ancestors())
        }
        self._wrapped: set[Node] = set()
        for old, new in zip(olds, news, strict=False):
            self._unwrap(old, new.name)
            self._unwrap(new, old.name)

    def _unwrap(self, root: Node, name: str) -> None:
        """A test puts a workflow around the run that it repeats. The two then count as one step."""
        inner = [each for each in _children(root) if each.kind in ("workflow", "step") and each.name == name]
        if len(inner) == 1 and root.name != name:
            self._wrapped.add(inner[0])
            own = self._aspects[inner[0]].items()
            self._aspects[root] = {key: text for key, text in own if key != "name"} | self._aspects[root]

    def result(self) -> dict[str, Any]:
        steps: list[Entry] = []
        first_action, differences = None, []
        # An int is the index of a step whose results differ. That counts only after its children.
        stack: list[tuple[Node | None, Node | None, int] | int] = [(*pair, 0) for pair in self._roots[::-1]]
        while stack:
            if isinstance(item := stack.pop(), int):
                differences.append(item)
                continue
            (old, new, depth), at = item, len(steps)
            steps.append(self._step(old, new, depth))
            if self._action and self._decisive[-1] in (old, new) and first_action is None:
                first_action, other = at, old if self._decisive[-1] is new else new
                if other and other.kind == "tool":
                    self._action["other_failed"] = has_failed(other)
            fields = {change["field"] for change in steps[at]["changes"]}
            # Meta labels a run. It is worth showing, but the runs have not parted by it.
            if old is None or new is None or any(not each.startswith("meta ") for each in fields - RESULTS):
                differences.append(at)
            if fields & RESULTS:
                stack.append(at)
            pairs = self._pairs(_children(old, self._wrapped), _children(new, self._wrapped))
            stack += [(*pair, depth + 1) for pair in reversed(pairs)]
        return {
            "first_action": first_action,
            "action": self._action,
            "first_difference": next(iter(differences), None),
            "first_unmatched": next(
                (at for at, step in enumerate(steps) if not {"a", "b"} <= step.keys()), None
            ),
            "only_in_a": sum("b" not in step for step in steps),
            "only_in_b": sum("a" not in step for step in steps),
            "content_compared": self._has_content,
            "steps": steps,
        }

    def _step(self, old: Node | None, new: Node | None, depth: int) -> Entry:
        node = new or old
        assert node is not None
        step: Entry = {"depth": depth, "kind": node.kind, "name": node.name, "changes": [], "noise": []}
        step |= {"is_judging": True} if node.is_judging else {}
        step |= {side: _figures(each) for side, each in (("a", old), ("b", new)) if each is not None}
        if old is not None and new is not None:
            step["changes"], step["noise"] = self._noise_filter.differences(
                node.kind, self._aspects[old], self._aspects[new]
            )
            if self._has_content and is_partly_hidden(new, self._aspects[new]):
                step["partly_hidden"] = True
        else:
            aspects = self._aspects[node]
            step |= {"error": aspects["error"]} if "error" in aspects else {}
            step |= {"input": node.input} if node.kind == "tool" and node.input is not None else {}
        return step

    def _pairs(self, olds: list[Node], news: list[Node]) -> list[tuple[Node | None, Node | None]]:
        olds, news = self._in_order(olds), self._in_order(news)
        rough = _rough_keys(olds, news), _rough_keys(news, olds)
        if rough[0] == rough[1] and len(set(rough[0])) == len(olds):  # No step could be taken for another.
            return list(zip(olds, news, strict=True))
        old_anchors, new_anchors = (
            [
                (key, self._anchors[node]) if node in self._anchors else (side, node)
                for key, node in zip(rough[side], nodes, strict=True)
            ]
            for side, nodes in enumerate((olds, news))
        )
        old_keys, new_keys = (
            [(key, self._work(node)) for key, node in zip(keys, nodes, strict=True)]
            for keys, nodes in zip(rough, (olds, news), strict=True)
        )
        return [
            (None if a is None else olds[a], None if b is None else news[b])
            for a, b in align((old_anchors, new_anchors), (old_keys, new_keys), rough)
        ]

    def _work(self, node: Node) -> tuple[Any, ...]:
        """What a call did. Any other step is known by the calls in it."""
        if node.kind in ("chat", "tool"):
            fields = ("reply",) if node.kind == "chat" else ("argument ", "input")
            given = sorted(item for item in self._aspects[node].items() if item[0].startswith(fields))
            return _name(node), *((field, without_noise(text)) for field, text in given)
        calls = [child for child in _children(node) if child.kind in ("chat", "tool")]
        return tuple(map(self._work, self._in_order(calls)))

    def _in_order(self, nodes: list[Node]) -> list[Node]:
        """Steps that overlapped, or that one reply asked for, are sorted: which came first is chance."""
        groups: list[list[Node]] = []
        reach, asker = float("-inf"), None
        for node in nodes:
            overlaps = node.data.get("concurrent") and node.start_ms < reach
            asked_by = node.data.get("askedBy") if node.kind == "tool" else None
            if not overlaps and (asked_by is None or asked_by != asker):
                groups.append([])
            groups[-1].append(node)
            reach, asker = max(reach, node.end_ms or node.start_ms), asked_by
        for group in groups:
            if len(group) > 1:
                group.sort(key=lambda node: (node.kind, node.name, repr(self._work(node))))
        return [node for group in groups for node in group]


def _name(node: Node) -> str:
    return "" if node.kind == "chat" else node.name  # A chat is named for its model, which may change.


def _rough_keys(nodes: list[Node], others: list[Node]) -> list[Hashable]:
    """What two steps must share to be paired at all."""
    kinds, other_kinds = (Counter[str](node.kind for node in each) for each in (nodes, others))
    keys: list[Hashable] = []
    pauses = 0  # What follows a pause is a resumption, which must not be paired with the part before.
    for node in nodes:
        # The only agent on each side is the same one renamed, and what is inside it should be compared.
        is_lone = node.kind in CONTAINERS and kinds[node.kind] == other_kinds[node.kind] == 1
        earlier_pauses = pauses if node.kind in CONTAINERS and not is_lone else 0
        keys.append((node.kind, "" if is_lone else _name(node), earlier_pauses))
        if node.kind in CONTAINERS and node is not nodes[-1]:
            pauses += any(each.state == "paused" for each in node.walk())
    return keys


def _children(node: Node | None, skipped: Container[Node] = ()) -> list[Node]:
    """Plumbing and *skipped* steps give way to their children. A failed attempt is in its call's figures."""
    found = []
    stack = [] if node is None else node.children[::-1]
    while stack:
        child = stack.pop()
        if child.is_plumbing or child in skipped:
            stack += reversed(child.children)
        elif not child.data.get("retried"):
            found.append(child)
    return found
