"""A run as the document that report.json holds and the pages show, and as a row of the index."""

from typing import Any

from ..limits import MAX_STEPS, MAX_TREE_DEPTH
from ..model.fields import CLASH_PREFIX, FIELDS, FORMAT_VERSION
from .assemble import Tree
from .node import TreeNode, milliseconds, preorder
from .overview import fill_overview, text_in
from .prompts import fill_content
from .totals import Totals, add_up

Report = dict[str, Any]
ROW_FIELDS = """outcome sessionId service firstMessage chatCalls toolCalls toolErrors tokens promptTokens
    completionTokens cachedTokens costUsd callsWithoutUsage callsWithoutCost models lostSpans""".split()  # noqa: SIM905
_BARE_PART = frozenset(("type", "id", "name"))
_NO_CONTENT = "The instrumentation did not record this call's prompt."
_NO_TOP = "The trace's top span never arrived, so there may have been more to this run."


def make_report(run: Tree, *, content: bool, unfinished: str | None, lost: int, cut: Totals) -> Report:
    """*unfinished* is the state of a run whose top span is still to come. This uses *run* up."""
    root = run.root
    root.start_ns = min([node.start_ns for node in run.nodes])
    if unfinished:
        root.data["state"] = unfinished
    elif not run.has_top and len(root.children) > 1 and root.id == run.id:
        root.note(_NO_TOP)
    add_up(run.nodes, run.calls, cut)
    if content:
        fill_content(run.calls, run.contents)
        _describe_content(run)
    else:
        root.data["contentOff"] = True
    fill_overview(run)
    if lost:
        root.data["lostSpans"] = lost
        root.note(f"{lost:,} spans could not be written; the figures leave them out.")
    if "cutSteps" in cut:
        root.note(f"The tree stops at {MAX_STEPS:,} steps. The totals and the records cover the rest too.")
    return {"version": FORMAT_VERSION, "runId": run.id, **_documents(root)}


def _describe_content(run: Tree) -> None:
    values = run.contents.values
    for node in run.nodes:
        if node.kind == "chat":
            if node.end_ns is not None and not (node.prompt and _has_content(values[node.prompt[-1]])):
                node.note(f"{_NO_CONTENT} {values[node.origin]['hint'] or ''}".strip())
        elif node.kind != "tool" and (node.prompt or "reply" in node.facts) and not node.is_model_call:
            asked = text_in(node.prompt, "user", values)
            answered = text_in(node.facts.get("reply"), "assistant", values)
            node.data = {
                **({"input": asked} if asked else {}),
                **({"output": answered} if answered else {}),
            } | node.data


def _has_content(message: dict[str, Any]) -> bool:
    return not all(map(_BARE_PART.issuperset, message["parts"]))


def _documents(root: TreeNode) -> Report:
    top = _document(root)
    level = [(root, top)]
    for _ in range(MAX_TREE_DEPTH - 1):
        below = []
        for node, document in level:
            for child in node.children:
                document["children"].append(child_document := _document(child))
                if child.children:
                    below.append((child, child_document))
        if not (level := below):
            break
    for node, document in level:
        for deep in preorder(node)[1:]:
            assert deep.parent is not None
            document["children"].append({**_document(deep), "parentId": deep.parent.id})
    return top


def _document(node: TreeNode) -> Report:
    data = node.data
    if node.merged:
        data["mergedSpans"] = sorted(node.merged)
    if node.attributes or "meta" in data:
        _add_attributes(node)
    document = {
        "id": node.id,
        "name": node.name,
        "kind": node.kind,
        "status": "ok",
        "startedAt": (node.start_ns + 500)
        // 1000
        / 1000,  # milliseconds(), inlined: this runs for every span.
    }
    if node.end_ns is not None:
        document["endedAt"] = (node.end_ns + 500) // 1000 / 1000
        document["durationMs"] = (node.end_ns - node.start_ns + 500) // 1000 / 1000
    if node.error is not None:
        document["status"], document["error"] = "error", node.error
    document["data"], document["children"] = data, []
    return document


def _add_attributes(node: TreeNode) -> None:
    data, ours = node.data, FIELDS[node.kind]
    for name, value in data.get("meta", {}).items():
        if name not in ours:
            data[name] = value
    for name, value in (node.attributes or {}).items():
        while name in ours or name in data:
            name = CLASH_PREFIX + name
        data[name] = value


def index_row(run: Tree, report: Report, files: str, revision: int) -> dict[str, Any]:
    """What the index and the commands know of a run without opening it; *files* is its `format`."""
    data = report["data"]
    row = {
        "id": run.id,
        "name": report["name"],
        "startedAt": report["startedAt"],
        "durationMs": data["elapsedMs"],
    }
    row.update({field: data[field] for field in ROW_FIELDS if field in data})
    if data["signals"]:
        row["signals"] = {name: len(ids) for name, ids in data["signals"].items()}
    focus = next((node for node in run.nodes if node.id == data["focus"]), None) if "focus" in data else None
    if focus is not None:
        row["focus"] = {
            "id": focus.id,
            "kind": focus.kind,
            "name": focus.name,
            "startedAt": milliseconds(focus.start_ns),
        }
    failed = focus if data["outcome"] == "failed" else run.errors[0] if run.errors else None
    if failed is not None:
        row["error"] = (failed.error or "")[:300]
    # An agent under a request or a made-up root is where meta for the whole run gets set.
    outer = [node for node in (*run.root.children[:1], run.root) if "meta" in node.data]
    if outer:
        row["meta"] = {name: value for node in outer for name, value in node.data["meta"].items()}
    return row | {"format": files, "revision": revision}
