"""Where two runs of a case first behave differently."""

import os

from ...load.nodes import Run
from ...load.runs import load_run
from ..diff.runs import diff
from ..records.fields import Entry
from .trials import Trial

# What a variant changes on purpose. Every pair of runs differs in it, so it explains no single case.
_SET_UP = ("system prompt", "prompt", "model", "tool definition", "meta ", "name")
_CONTEXT_CHARS, _EXCERPT_CHARS = 25, 80


def first_difference(before: Trial, after: Trial) -> Entry | None:
    """Gives `run`, `step_id`, `kind` and `name`; then `only_in`, or `field`, `before` and `after`."""
    if "step_id" in before or "step_id" in after:  # `diff` compares whole runs.
        return None
    try:
        old, new = (load_run(os.path.join(trial["folder"], trial["prompt_id"])) for trial in (before, after))
    except FileNotFoundError:  # Pruned meanwhile.
        return None
    steps = [step for step in diff(old, new)["steps"] if not _is_judging(step, old, new)]
    calls = [step for step in steps if step["kind"] in ("chat", "tool")]
    # A container's result follows from what is in it, so calls come first, then the innermost containers.
    for step in (*calls, *sorted(steps, key=lambda step: -step["depth"])):
        changes = (change for change in step["changes"] if not change["field"].startswith(_SET_UP))
        if "a" not in step or "b" not in step:
            return _place(step) | {"only_in": "baseline" if "a" in step else "variant"}
        if change := next(changes, None):
            return _place(step) | _excerpts(change)
    return None


def _is_judging(step: Entry, old: Run, new: Run) -> bool:
    node = new.nodes.get(step["b"]["id"]) if "b" in step else old.nodes.get(step["a"]["id"])
    return node is not None and "evaluation" in node.data


def _place(step: Entry) -> Entry:
    side = step.get("b") or step["a"]
    return {"run": side["run"], "step_id": side["id"], "kind": step["kind"], "name": step["name"]}


def _excerpts(change: Entry) -> Entry:
    """Both texts, from shortly before the first character that differs."""
    texts = {side: change[side] or "" for side in ("before", "after")}
    start = len(os.path.commonprefix(list(texts.values()))) - _CONTEXT_CHARS  # noqa: RUF071
    start = start if start > _CONTEXT_CHARS else 0
    return {"field": change["field"]} | {
        side: "…" * bool(start)
        + text[start : start + _EXCERPT_CHARS]
        + "…" * (len(text) > start + _EXCERPT_CHARS)
        for side, text in texts.items()
    }
