"""Trials: one variant's attempt at one case, with the judging left out. A trial is usually a whole run."""

import os
from collections.abc import Iterator
from typing import Any

from ...load.nodes import Node
from ...load.runs import load_run
from ...model.sums import without_judging
from ..records.batch import RecordBatch
from ..records.fields import Entry, meta_name
from ..scores import FAILED_OUTCOMES

Trial = Entry  # A run's entry, with `variant`, `case`, `failed`, and `step_id` if it is part of a run.


def trials_of(runs: list[Entry], by: str, case: str) -> Iterator[Trial]:
    batch = RecordBatch(runs)
    for run, variant, case_value in zip(runs, batch.labels(by), batch.labels(case), strict=True):
        trial = _own_figures(run) | {"variant": variant, "case": case_value}
        trial["failed"] = run["outcome"] in FAILED_OUTCOMES
        names = {"variant": meta_name(by) or "", "case": meta_name(case) or ""}
        varying = {key: name for key, name in names.items() if name in run.get("more_meta", ())}
        parts = list(_parts(trial, varying)) if varying else []
        yield from parts if len(parts) > 1 else [trial]


def _own_figures(run: Entry) -> Entry:
    own = without_judging(run)
    for field, lacking in (("cost_usd", "calls_without_cost"), ("tokens", "calls_without_usage")):
        if own.get(lacking) and not own.get(field):  # Only the judge's figure was known.
            own.pop(field, None)
    return own


def _parts(whole: Trial, varying: dict[str, str]) -> Iterator[Trial]:
    """Split a trace that holds several cases or variants, at the outermost steps that have both."""
    stack: list[tuple[Node, dict[str, Any]]] = [
        (load_run(os.path.join(whole["folder"], whole["prompt_id"])), {})
    ]
    while stack:
        node, found = stack.pop()
        found = {key: node.meta[name] for key, name in varying.items() if name in node.meta} | found
        if len(found) < len(varying):
            stack += [(child, found) for child in reversed(node.children)]
        else:
            shared = {field: whole[field] for field in ("prompt_id", "folder", "variant", "case")}
            yield shared | found | _own_figures(_figures(node))


def _figures(part: Node) -> Entry:
    own = [node for node in part.walk() if "evaluation" not in node.data]
    chats = [node for node in own if node.kind == "chat" or "reportedByAgent" in node.data]
    priced = [*chats, *(node for node in own if node.kind in ("tool", "step"))]
    return {
        "step_id": part.id,
        "scores": part.data.get("scores", {}),
        "failed": part.status == "error" or part.end_ms is None,
        "model_calls": len(chats),
        "duration_ms": (part.duration_ms or 0) - part.data.get("judging", {}).get("elapsedMs", 0),
        "tokens": sum(chat.tokens or 0 for chat in chats),
        "cost_usd": sum(node.cost_usd or 0 for node in priced),
        "calls_without_usage": sum(chat.tokens is None for chat in chats),
        "calls_without_cost": sum(chat.cost_usd is None for chat in chats),
    }
