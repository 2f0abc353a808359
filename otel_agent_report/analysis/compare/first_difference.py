"""What best explains why two runs of a case ended differently."""

from ..diff.excerpts import brief
from ..diff.runs import diff_parts
from ..records.fields import Entry
from .trials import Trial

# What a variant changes on purpose. Every pair of runs differs in it, so it explains no single case.
_SET_UP = ("system prompt", "prompt", "model", "tool definition", "meta ", "name")


def first_difference(before: Trial, after: Trial) -> Entry | None:
    """The first action that differs, else a crash's error, else the first reply or result that differs.

    Gives `run`, `step_id`, `steps`, `kind` and `name`; then `only_in`, or `field`, `before` and `after`.
    """
    try:
        old, new = before.node(), after.node()
    except FileNotFoundError:  # Pruned meanwhile.
        return None
    result = diff_parts(old, new)
    steps = [step for step in result["steps"] if not step.get("is_judging")]
    crash = _crash(steps, "b" if after.failed else "a") if before.failed != after.failed else None
    if action := result["action"]:
        step = result["steps"][result["first_action"]]
        how = {"only_in": "variant" if action["how"] == "extra" else "baseline"}
        found = _place(step) | {"name": action["tool"], "action": action}
        found |= _excerpts(action["changes"][0]) if "changes" in action else how
        return found | ({"error": crash["error"]} if crash else {})
    if crash:
        return crash
    calls = [step for step in steps if step["kind"] in ("chat", "tool")]
    # A container's result follows from what is in it, so calls come first, then the innermost containers.
    for step in (*calls, *sorted(steps, key=lambda step: -step["depth"])):
        changes = (change for change in step["changes"] if not change["field"].startswith(_SET_UP))
        if "a" not in step or "b" not in step:
            return _place(step) | {"only_in": "baseline" if "a" in step else "variant"}
        if change := next(changes, None):
            return _place(step) | _excerpts(change)
    return None


def _crash(steps: list[Entry], side: str) -> Entry | None:
    """The last step in which an error began, on the side that failed."""
    for step in reversed(steps):
        if error := step.get(side, {}).get("error"):
            texts = {"before": "", "after": ""} | {"before" if side == "a" else "after": error}
            return _place(step) | {"field": "error", **texts, "error": error}
    return None


def _place(step: Entry) -> Entry:
    side = step.get("b") or step["a"]
    place = {"run": side["run"], "step_id": side["id"], "kind": step["kind"], "name": step["name"]}
    return place | {"steps": [step[each]["id"] if each in step else None for each in "ab"]}


def _excerpts(change: Entry) -> Entry:
    before, after = brief(change)
    return {"field": change["field"], "before": before, "after": after}
