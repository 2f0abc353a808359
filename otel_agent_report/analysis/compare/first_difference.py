"""Where two runs of a case first behave differently."""

from ..._compare import common_start
from ...load.nodes import Run
from ..diff.runs import diff_steps
from ..records.fields import Entry
from .trials import Loader, Trial

# What a variant changes on purpose. Every pair of runs differs in it, so it explains no single case.
_SET_UP = ("system prompt", "prompt", "model", "tool definition", "meta ", "name")
_CONTEXT_CHARS, _EXCERPT_CHARS = 25, 80


def first_difference(before: Trial, after: Trial, load: Loader) -> Entry | None:
    """Gives `run`, `step_id`, `kind` and `name`; then `only_in`, or `field`, `before` and `after`."""
    try:
        old, new = (load(trial.run["folder"], trial.run_id) for trial in (before, after))
    except FileNotFoundError:  # Pruned meanwhile.
        return None
    parts = (run.nodes.get(trial.step_id or "", run) for run, trial in ((old, before), (new, after)))
    steps = [step for step in diff_steps(*parts) if not _is_judging(step, old, new)]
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
    return node is not None and node.is_judging


def _place(step: Entry) -> Entry:
    side = step.get("b") or step["a"]
    steps = [step[each]["id"] if each in step else None for each in "ab"]
    return {"run": side["run"], "step_id": side["id"], "steps": steps, "kind": step["kind"], "name": step["name"]}


def _excerpts(change: Entry) -> Entry:
    """Both texts, from shortly before the first character that differs."""
    texts = {side: change[side] or "" for side in ("before", "after")}
    start = common_start(texts["before"], texts["after"]) - _CONTEXT_CHARS
    start = start if start > _CONTEXT_CHARS else 0
    return {"field": change["field"]} | {
        side: "…" * bool(start)
        + text[start : start + _EXCERPT_CHARS]
        + "…" * (len(text) > start + _EXCERPT_CHARS)
        for side, text in texts.items()
    }
