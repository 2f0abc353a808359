"""The result of `diff` as the rows that the terminal and the page both show."""

from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from ..._format import one_line, plural
from ...model.sums import Sum
from ..records.fields import Entry, marked
from ..scores import value_text
from ..table import Cell, Column, Table, table
from ..wording import FIGURES, SUMS, Figure, as_text, moment
from .aspects import counts_in_full
from .excerpts import Piece, brief, excerpts

_CONTEXT_STEPS = 2
_SHORT_TREE_STEPS = 60
_TOTALS = {
    "name": Figure("name", "", str),
    "ts": Figure("started (UTC)", "", moment),
    "status": Figure("outcome", "", str),
    **FIGURES,
}
_OF_STEPS = {field: FIGURES[field].write for field in ("duration_ms", "tokens", "cost_usd")} | {
    "attempts": str
}


class Side(NamedTuple):
    """A field as one run has it. Red is kept for failures, so that a colour never says which run it is."""

    name: str
    pieces: list[Piece]
    tone: str


class Line(NamedTuple):
    state: str  # "same", "changed", "removed", "added", or "skipped" for a stretch of equal steps.
    step: Entry
    title: str
    is_first: bool = False
    figures: Mapping[str, str] = MappingProxyType({})
    detail: str = ""
    changes: Sequence[tuple[str, list[Side]]] = ()
    has_failed: bool = False  # In B, or in A if B lacks the step.


def totals(result: Entry) -> Table:
    """The scores, then the figures."""
    runs = [result[side] for side in "ab"]
    sums = list(map(Sum.of_entry, runs))
    played_back = {field for run in runs for field in run["played_back"]}
    rows = [
        {"title": f"score {name}"}
        | {
            side: value_text(name, result[side]["scores"][name])
            for side in "ab"
            if name in result[side]["scores"]
        }
        for name in sorted(runs[0]["scores"] | runs[1]["scores"])
    ]
    for field, (title, _, show) in _TOTALS.items():
        values, is_sum = [run.get(field) for run in runs], field in SUMS
        texts = {
            side: total.text(field) if is_sum else show(value)
            for side, value, total in zip("ab", values, sums, strict=True)
            if value is not None
        }
        row: Entry = {"title": title, **texts}
        old, new = values
        # What a sum lacks may be all of the difference, or more.
        is_known = not (field in played_back or (is_sum and any(each.is_lower_bound(field) for each in sums)))
        if is_known and isinstance(old, int | float) and isinstance(new, int | float) and old != new:
            share = f" ({(new - old) / old:+.0%})" if old and field in _OF_STEPS else ""
            change = f"{'+' if new > old else '-'}{show(abs(new - old))}{share}"
            # A fall is not praised: a run that fails early is quick and cheap too.
            row["change"] = Cell(
                Sum.total(sums).mark(field, change) if is_sum else change, "warn" * (new > old)
            )
        rows += [row] * bool(texts)
    columns = [
        Column("", lambda row: row["title"], False),
        Column("A", lambda row: row.get("a")),
        Column("B", lambda row: row.get("b")),
        Column("change", lambda row: row.get("change", "")),
    ]
    is_marked = any(text.startswith(("≥", "≈")) for total in sums for text in map(total.text, SUMS))
    notes = Sum.total(sums).notes() * is_marked
    notes += ["What a replay plays back is free and takes no time, which is no change."] * bool(played_back)
    return table("", columns, rows, notes)


def action_text(action: Entry, old: str = "A", new: str = "B") -> str:
    """Such as "B calls refund with other arguments: amount 40 → 400"."""
    if "changes" in action:
        changes = (
            each["field"].removeprefix("argument ") + " " + " → ".join(one or "(none)" for one in brief(each))
            for each in action["changes"]
        )
        return f"{new} calls {action['tool']} with other arguments: {', '.join(changes)}"
    call = f"{action['tool']}({one_line(as_text(action['input']), 100) if action['input'] else ''})"
    if action.get("other_failed"):
        good, bad = (new, old) if action["how"] == "extra" else (old, new)
        return f"{good} made the call {call}, where {bad} had a failed call"
    if action["how"] == "extra":
        return f"{new} makes an extra call, {call}"
    return f"{new} is missing a call that {old} made, {call}"


def summary(result: Entry) -> list[str]:
    """The first action that differs, if one does; then the first difference of any kind."""
    steps, unmatched, first = result["steps"], result["first_unmatched"], result["first_difference"]
    said = []
    if action := result["action"]:
        side = "A" if action["how"] == "missing" else "B"
        turn = f", at turn {action['turn']} of {side}" if action["turn"] else ""
        said.append(f"The first action that differs{turn}: {action_text(action)}.")
        if others := action["others"]:
            said.append(f"{others:,} more {'differs' if others == 1 else 'differ'} too.")
    if first is not None and first != result["first_action"]:
        step = steps[first]
        fields = [change["field"] for change in step["changes"] if not change["field"].startswith("meta ")]
        how = f"differs in {', '.join(fields)}" if fields else f"is only in {'A' if 'a' in step else 'B'}"
        said.append(
            f"{'The first difference of any kind is' if action else 'They part'} at {_title(step)}: it {how}."
        )
    if not said:
        said.append(
            "The runs took the same steps, and only their figures differ."
            if _is_same(result)
            else "No difference was found in what was compared."
        )
    if unmatched is not None:
        start = f", starting with {_title(steps[unmatched])}" * (unmatched != first)
        said.append(
            f"{plural(result['only_in_a'], 'step')} only in A and {result['only_in_b']:,} only in B{start}."
        )
    for side in "ab":
        if resumed := result[side].get("resumed_by"):
            said.append(f"{side.upper()} paused, and is taken together with {' and '.join(resumed)}.")
    if noisy := [step["noise"] for step in steps if step["noise"]]:
        said.append(
            f"Skipped: {plural(sum(map(len, noisy)), 'difference')} in {plural(len(noisy), 'step')}, "
            "taken for generated ids, clock times or the model's reasoning; --all shows them."
        )
    if hidden := sum("partly_hidden" in step for step in steps):
        said.append(
            f"What is masked, cut or not recorded could not be compared, in {plural(hidden, 'step')}."
        )
    if not result["content_compared"]:
        said.append("Prompts and arguments are not compared, as a run was recorded with content=False.")
    return said


def _is_same(result: Entry) -> bool:
    """Only if everything was compared, and nothing was skipped."""
    has_skipped = any(step["noise"] or "partly_hidden" in step for step in result["steps"])
    return _parting(result) is None and result["content_compared"] and not has_skipped


def _parting(result: Entry) -> int | None:
    at: int | None = result["first_difference" if result["first_action"] is None else "first_action"]
    return at


def lines(result: Entry, *, everything: bool) -> Iterator[Line]:
    """Unless *everything* is wanted, noise is left out, and so are the equal steps of a long tree."""
    steps = result["steps"]
    shown = range(len(steps)) if everything or len(steps) <= _SHORT_TREE_STEPS else _near_differences(steps)
    skipped = 0
    for at, step in enumerate(steps):
        if at in shown:
            yield _line(step, at == _parting(result), with_noise=everything)
            continue
        skipped += 1
        if at + 1 in shown or at + 1 == len(steps):
            yield Line("skipped", steps[at + 1 - skipped], f"… {plural(skipped, 'step')} not shown")
            skipped = 0


def _near_differences(steps: list[Entry]) -> set[int]:
    shown, parents = {0}, list[int]()
    for at, step in enumerate(steps):
        parents[step["depth"] :] = [at]
        if _state(step) != "same":
            shown.update(range(at - _CONTEXT_STEPS, at + _CONTEXT_STEPS + 1))
            shown.update(parents[-20:])
    return shown


def _state(step: Entry) -> str:
    if "a" in step and "b" in step:
        return "changed" if step["changes"] else "same"
    return "removed" if "a" in step else "added"


def _title(step: Entry) -> str:
    return f"{step['kind']} {step['name']}"


def _line(step: Entry, is_first: bool, *, with_noise: bool) -> Line:
    figures = {}
    for field, show in _OF_STEPS.items():
        unknown = "1" if field == "attempts" else "-"
        sides = [step[side] for side in "ab" if side in step]
        if any(field in side for side in sides):
            texts = (marked(side, field, show(side[field])) if field in side else unknown for side in sides)
            figures[field] = " → ".join(dict.fromkeys(texts))
    detail = [as_text(step["input"])] if "input" in step else []
    detail += [f"failed: {step['error']}"] if "error" in step else []
    changes = [(change["field"], _sides(step, change, is_noise=False)) for change in step["changes"]]
    if with_noise:
        changes += [(f"{each['field']} (noise)", _sides(step, each, is_noise=True)) for each in step["noise"]]
    has_failed = _has_failed(step.get("b") or step["a"])
    return Line(_state(step), step, _title(step), is_first, figures, " ".join(detail), changes, has_failed)


def _sides(step: Entry, change: Entry, *, is_noise: bool) -> list[Side]:
    before, after = change["before"] or "", change["after"] or ""
    in_full = is_noise or counts_in_full(step["kind"], change["field"], before, after)
    texts = excerpts(before, after, ignore_noise=not in_full)
    is_outcome = change["field"] in ("status", "error", "output")
    return [
        Side(side.upper(), pieces, "error" if is_outcome and _has_failed(step[side]) else "warn")
        for side, pieces in zip("ab", texts, strict=True)
    ]


def _has_failed(figures: Entry) -> bool:
    return figures["status"] in ("error", "failed") or "error_result" in figures
