"""Trials: one variant's attempt at one case, with the judging left out. A trial is usually a whole run."""

import os
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Any

from ...load.nodes import Node, Run
from ...load.runs import load_run
from ...model.sums import Sum
from ...prices import PriceTable
from ..records.batch import RecordBatch
from ..records.fields import LACKING, Entry, meta_name
from ..scores import FAILED_OUTCOMES

Trial = Entry  # A run's entry, with `variant`, `case`, `failed`, and `step_id` if it is part of a run.
Loader = Callable[[str, str], Run]  # Takes a folder and a run id.


def loader(prices: PriceTable | None) -> Loader:
    """A loader that caches the latest runs, since many trials may be parts of one."""
    return lru_cache(maxsize=8)(lambda folder, run_id: load_run(os.path.join(folder, run_id), prices=prices))


def trials_of(runs: list[Entry], by: str, case: str, load: Loader) -> Iterator[Trial]:
    batch = RecordBatch(runs)
    names = {"variant": meta_name(by) or "", "case": meta_name(case) or ""}
    for run, variant, case_value in zip(runs, batch.labels(by), batch.labels(case), strict=True):
        trial = _own_figures(run) | {"variant": variant, "case": case_value}
        trial["failed"] = run["outcome"] in FAILED_OUTCOMES
        varying = {key: name for key, name in names.items() if name in run.get("more_meta", ())}
        parts = list(_parts(trial, varying, load)) if varying else []
        yield from parts if len(parts) > 1 else [trial]


def _own_figures(run: Entry) -> Entry:
    own = {field: value for field, value in run.items() if field not in LACKING}
    own["duration_ms"] -= run.get("judging", {}).get("duration_ms", 0)
    return own | Sum.of_entry(run, judging=False).as_entry()


def _parts(whole: Trial, varying: dict[str, str], load: Loader) -> Iterator[Trial]:
    """Split a trace that holds several cases or variants, at the outermost steps that have both."""
    stack: list[tuple[Node, dict[str, Any]]] = [(load(whole["folder"], whole["prompt_id"]), {})]
    while stack:
        node, found = stack.pop()
        if node.kind in ("chat", "tool") or node.is_judging:  # Each prompt may have a version.
            continue
        found = {key: node.meta[name] for key, name in varying.items() if name in node.meta} | found
        if len(found) < len(varying):
            stack += [(child, found) for child in reversed(node.children)]
        else:
            shared = {field: whole[field] for field in ("prompt_id", "folder", "variant", "case")}
            yield shared | found | _figures(node)


def _figures(part: Node) -> Entry:
    """As `_own_figures` gives them for a whole run."""
    nodes = list(part.walk())
    own = [node for node in nodes if not node.is_judging]
    chats = [node for node in own if node.is_model_call]
    figures: Entry = {
        "step_id": part.id,
        "scores": part.data.get("scores", {}),
        "failed": part.status == "error" or part.end_ms is None,
        "model_calls": len(chats),
        "duration_ms": (part.duration_ms or 0) - part.data.get("judging", {}).get("elapsedMs", 0),
        "calls_without_usage": sum(chat.tokens is None for chat in chats),
        "calls_without_cost": sum(chat.cost_usd is None for chat in chats),
        "judging": {"cost_usd": sum(_costs(node for node in nodes if node.is_judging))},
    }
    tokens: list[float] = [chat.tokens for chat in chats if chat.tokens is not None]
    amounts = {"tokens": tokens, "cost_usd": _costs(own)}
    return figures | {field: sum(known) for field, known in amounts.items() if known}


def _costs(nodes: Iterable[Node]) -> list[float]:
    """Of the calls alone, since a workflow or an agent has the sum of those below it."""
    calls = (node for node in nodes if node.is_model_call or node.kind in ("tool", "step"))
    return [call.cost_usd for call in calls if call.cost_usd is not None]
