"""A run's scores, and the steps that judge it."""

from typing import Any

from ..model.scores import Score
from ..model.step import COVERS_SIBLINGS
from .merging import contains
from .node import TreeNode, in_start_order, preorder


def mark_judging(evaluations: list[TreeNode]) -> list[TreeNode]:
    """Give each step under an evaluation its name, and return all of them in start order."""
    for node in evaluations:
        if node.facts.get("role") == COVERS_SIBLINGS and node.parent is not None:
            siblings = (each for each in node.parent.children if each.start_ns >= node.start_ns)
            inside = [each for each in siblings if each is not node and contains(node, each)]
            for sibling in inside:
                sibling.detach()
            node.adopt(inside)
    names: dict[TreeNode, str] = {}
    for node in evaluations:  # In start order, so the outermost name wins.
        if node not in names:
            names |= dict.fromkeys(preorder(node), node.data["evaluation"])
    for node, name in names.items():
        node.data["evaluation"] = name
    return in_start_order(names)


def fill_scores(nodes: list[TreeNode]) -> None:
    """Give each score's latest value to the workflows around it, and the steps whose meta may name a case."""
    root = nodes[0]
    given = [
        (Score(*fields), node) for node in nodes if "scores" in node.facts for fields in node.facts["scores"]
    ]
    if not given:
        return
    by_case: dict[str, dict[TreeNode, Any]] = {}  # For each name, its value in each case or else in the root.
    for score, node in sorted(given, key=lambda pair: (pair[0].time_ns, pair[1].id)):
        details = {"step": node is not root and node.id, "comment": score.comment, "label": score.label}
        details = {key: value for key, value in details.items() if value}
        case = root
        for holder in (node, *node.ancestors()):
            meta = holder.data.get("meta", {}) if holder.kind not in ("chat", "tool") else {}
            if meta or holder.kind == "workflow":
                holder.data.setdefault("scores", {})[score.name] = score.value
                holder.data.setdefault("scoreDetails", {})[score.name] = details
            # Some frameworks repeat the meta on every step of a case.
            if "case" in meta and (case is root or case.data["meta"]["case"] == meta["case"]):
                case = holder
        by_case.setdefault(score.name, {})[case] = score.value
    for name, values in by_case.items():
        if len(values) > 1 and root not in values:
            _average_cases(root.data, name, list(values.values()))


def _average_cases(data: dict[str, Any], name: str, values: list[Any]) -> None:
    """Where one trace holds a whole dataset, its score is the mean of its cases."""
    data["scoreDetails"][name] = {"cases": len(values)}
    if not any(isinstance(value, str) for value in values):
        data["scores"][name] = round(sum(values) / len(values), 12)
    elif len(set(values)) > 1:
        del data["scores"][name], data["scoreDetails"][name]
