"""A tree as the document that report.json holds and the pages show, and that document as an index row."""

from typing import Any

from ..limits import MAX_REPORT_STEPS, MAX_TREE_DEPTH
from ..model.contents import RESPONSE_AT
from ..model.duplicate_runs import call_key, traced
from ..model.fields import CLASH_PREFIX, FIELDS, FORMAT_VERSION
from ..model.replays import has_spent
from ..model.sums import NAMES, Sum
from ..model.turns import has_answered, number_turns
from .assemble import Tree
from .input_split import split_input
from .merging import has_content, text_in
from .meta import meta_of_run, nodes_of
from .node import TreeNode, milliseconds, preorder
from .overview import fill_overview
from .prompts import fill_content
from .relations import add_relations
from .scores import fill_scores
from .totals import add_up

Report = dict[str, Any]
_ROW_FIELDS = (
    *"outcome sessionId service firstMessage models scores judging inputSplit replayOf".split(),
    *NAMES.values(),
)
_CALL_KEY = ("responseId", "promptTokens", "completionTokens")
_NO_CONTENT = "The instrumentation did not record this call's prompt."
_INCOMPLETE = "The span around this run has not arrived. Its process may be slow, stuck or gone."


def make_report(run: Tree, *, content: bool, expects_root: bool, lost: int, alive_ns: int = 0) -> Report:
    """Mutates *run*, so make its records first. *expects_root*: a missing root span may yet arrive."""
    root = run.root
    root.start_ns = min([node.start_ns for node in run.nodes])
    add_up(run.nodes, run.judging)
    fill_scores(run.nodes)
    fill_overview(run, None if not run.awaited else "running" if expects_root else "incomplete", alive_ns)
    if root.data["outcome"] == "incomplete":
        root.note(_INCOMPLETE)
    if lost:
        root.data["lostSpans"] = lost
        root.note(f"{lost:,} spans could not be written; the figures leave them out.")
    if "callsOverLimit" in root.data:
        root.note(Sum.of_report(root.data).notes()[0])
    if content and (split := split_input(run.calls, run.contents)):
        root.data["inputSplit"] = split
    if len(run.nodes) > MAX_REPORT_STEPS:
        run = _cut(run)
    if content:
        fill_content(run.calls, run.contents)
        _describe_content(run)
    else:
        root.data["contentOff"] = True
    number_turns(run.nodes)
    add_relations(run.nodes, run.calls)
    return {"version": FORMAT_VERSION, "runId": run.id, **_documents(root)}


def _cut(run: Tree) -> Tree:
    """Keep the first steps and the step in focus. The totals are complete by now."""
    root, kept = run.root, set(run.nodes[:MAX_REPORT_STEPS])
    for focus in (node for node in run.nodes if node.id == root.data.get("focus")):
        kept.update((focus, *focus.ancestors()))
    for node in kept:
        node.children = [child for child in node.children if child in kept]
    kept_ids = {node.id for node in kept}
    signals = {name: [*filter(kept_ids.__contains__, ids)] for name, ids in root.data["signals"].items()}
    root.data["signals"] = {name: ids for name, ids in signals.items() if ids}
    root.data["cutSteps"] = len(run.nodes) - len(kept)
    root.note(f"The tree stops at {MAX_REPORT_STEPS:,} steps. The totals and the records cover the rest too.")
    return run._replace(nodes=preorder(root), calls=[call for call in run.calls if call in kept])


def _describe_content(run: Tree) -> None:
    values = run.contents.values
    silent = []
    recording = set()  # Scopes that recorded some content: their content setting is on.
    for node in run.nodes:
        if node.kind == "chat":
            has_prompt = bool(node.prompt and has_content(values[node.prompt[-1]]))
            if has_prompt or any(has_content(values[position]) for position in node.facts.get("reply", ())):
                recording.add(values[node.origin]["scope"])
            if not has_prompt and node.end_ns is not None:
                silent.append(node)
        elif (node.prompt or "reply" in node.facts) and not node.is_model_call:
            node.data = _shown_messages(node, values) | node.data
        if node.kind == "step" and "tools" in node.facts:
            node.data["toolDefinitions"] = values[node.facts["tools"]]
    for node in silent:
        origin = values[node.origin]
        has_other_cause = origin["scope"] in recording or "notes" in node.data
        node.note(_NO_CONTENT if has_other_cause or not origin["hint"] else f"{_NO_CONTENT} {origin['hint']}")


def _shown_messages(node: TreeNode, values: list[Any]) -> dict[str, Any]:
    """The request and the reply of a node that is not a model call."""
    reply = node.facts.get("reply", [])
    calls = [part for position in reply for part in values[position]["parts"] if part["type"] == "tool_call"]
    shown = {
        "input": text_in(node.prompt, "user", values),
        "output": text_in(reply, "assistant", values) or (calls if node.kind == "step" else None),
        "instructions": text_in(node.prompt, "system", values) if node.kind == "step" else None,
    }
    if node.kind == "tool" and node.prompt:  # From a log record, which has a tool's input as a message.
        parts = values[node.prompt[-1]]["parts"]
        response_at = parts[0].get(RESPONSE_AT) if parts else None
        shown["input"] = shown["input"] if response_at is None else values[response_at]
    return {field: value for field, value in shown.items() if value}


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
        "startedAt": milliseconds(node.start_ns),
    }
    if node.end_ns is not None:
        document["endedAt"] = milliseconds(node.end_ns)
        document["durationMs"] = milliseconds(node.end_ns - node.start_ns)
    if node.error is not None:
        document["status"], document["error"] = "error", node.error
    document["data"], document["children"] = data, []
    return document


def _add_attributes(node: TreeNode) -> None:
    data, ours = node.data, FIELDS[node.kind]
    meta = {name: value for name, value in data.get("meta", {}).items() if name not in ours}
    data.update(meta)
    for name, value in (node.attributes or {}).items():
        if name in meta and meta[name] == (list(value) if isinstance(value, tuple) else value):
            continue
        while name in ours or name in data:
            name = CLASH_PREFIX + name
        data[name] = value


def index_row(report: Report, files: str, revision: int) -> dict[str, Any]:
    """What the index and the commands know of a run without opening it.

    *files* is the run's `format` option. Of two rows of a run, the higher *revision* is the current one.
    """
    data, nodes = report["data"], nodes_of(report)
    row = {"id": report["runId"], "name": report["name"], "startedAt": report["startedAt"]}
    row["durationMs"] = data["elapsedMs"]
    row.update({field: data[field] for field in _ROW_FIELDS if field in data})
    if "replayOf" in data and has_spent(data):
        row["wentLive"] = True
    if "lastReply" in data and has_answered(data):
        row["answer"] = " ".join(data["lastReply"].split())
    if data["signals"]:
        row["signals"] = {name: len(ids) for name, ids in data["signals"].items()}
    if focus := _find(nodes, data.get("focus")):
        row["focus"] = {field: focus[field] for field in ("id", "kind", "name", "startedAt")}
    first_error = next(iter(data["signals"].get("errors", ())), None)
    if failed := (focus if data["outcome"] == "failed" else _find(nodes, first_error)):
        row["error"] = failed.get("error", "")[:300]
    return row | meta_of_run(nodes) | _calls(nodes) | {"format": files, "revision": revision}


def _calls(nodes: list[Report]) -> dict[str, Any]:
    """The tools that the agents called, and what it takes to tell that a run is a duplicate."""
    report = nodes[0]
    tools = {node["name"] for node in nodes if node["kind"] == "tool" and "evaluation" not in node["data"]}
    chats = [node for node in nodes if node["kind"] == "chat" and "durationMs" in node]
    keys, background = [], []
    for chat in chats:
        key = call_key(chat["startedAt"], chat["durationMs"], *map(chat["data"].get, _CALL_KEY))
        if chat["data"].get("background") is True and key:
            (own := Sum()).add_call("chat", chat["data"], chat.get("error"))
            background.append([key, chat["id"], own.figures])
        else:
            keys.append(key)
    is_solo = report["id"] == report["runId"] and len(chats) == 1 and not tools and chats[0] is nodes[1]
    found: dict[str, Any] = {
        "tools": sorted(tools),
        "traced": traced(report["data"].get("instrumentation"), is_solo, keys),
    }
    if background:
        found["background"] = background
    if any("maxCostUsd" in node["data"].get("budget", ()) for node in nodes if node["kind"] == "workflow"):
        return found | {"costBudget": True}  # So other prices can change its signals.
    return found


def _find(nodes: list[Report], node_id: str | None) -> Report | None:
    return next((node for node in nodes if node["id"] == node_id), None) if node_id else None
