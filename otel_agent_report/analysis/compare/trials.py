"""Trials: one variant's attempt at one case, with the judging left out. A trial is usually a whole run."""

from collections import ChainMap
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

from ...load.nodes import Node, Run
from ...load.runs import load_from
from ...model.replays import LIVE_META
from ...model.sums import Sum
from ...prices import PriceTable
from ..records.fields import Entry, has_value, label, meta_name, reader
from ..records.selection import Selection
from ..scores import FAILED_OUTCOMES

REQUEST = "first_message"
ORIGINAL = f"meta.{LIVE_META}"


@dataclass(slots=True, eq=False)
class Trial:
    run: Entry  # For a part of a run, with that part's meta and scores.
    variant: Any
    case: Any
    sum: Sum
    scores: dict[str, Any] = field(default_factory=dict)
    failed: bool = False
    duration_ms: float | None = None
    judging_cost_usd: float = 0
    step_id: str | None = None  # If the trial is a part of its run.
    load: Callable[[str, str], Run] = load_from

    @property
    def run_id(self) -> str:
        return str(self.run["prompt_id"])

    @property
    def is_paused(self) -> bool:
        """If so, its resumption may have the scores."""
        return bool(self.run["outcome"] == "paused")

    @property
    def original(self) -> Any:
        """The id of the run that this one replayed with a live model."""
        return original_of(self.run)

    def node(self) -> Node:
        run = self.load(self.run["folder"], self.run_id)
        return run.nodes.get(self.step_id or "", run)


def original_of(run: Entry) -> Any:
    return run.get("meta", {}).get(LIVE_META)


def default_case(runs: list[Entry]) -> str:
    return "meta.case" if has_value(runs, reader("meta.case")) else REQUEST


def trials_of(
    runs: list[Entry],
    case: str,
    selection: Selection | None = None,
    *,
    by: str = "",
    variant: Any = None,
    prices: PriceTable | None = None,
) -> list[Trial]:
    """The trials of the runs that have ended. Their variant is the field *by*, or else *variant*.

    Of a run that is split, only the parts that meet the *selection*'s conditions on meta and scores are kept.
    """
    names = {"variant": meta_name(by) if by else None, "case": meta_name(case)}
    read_variant, read_case = reader(by), reader(case)
    load = lru_cache(maxsize=8)(partial(load_from, prices=prices))  # Many trials may be parts of one run.
    trials = []
    for run in (run for run in runs if run["outcome"] != "running"):
        judging = run.get("judging", {})
        whole = Trial(
            run,
            label(read_variant(run)) if by else variant,
            label(read_case(run)),
            Sum.of_entry(run, judging=False),
            run.get("scores", {}),
            run["outcome"] in FAILED_OUTCOMES,
            run["duration_ms"] - judging.get("duration_ms", 0),
            judging.get("cost_usd", 0),
            load=load,
        )
        varying = {key: name for key, name in names.items() if name and name in run.get("more_meta", ())}
        parts = list(_parts(whole, varying)) if varying else []
        trials += _selected(parts, whole, selection or Selection()) if len(parts) > 1 else [whole]
    return trials


def _selected(parts: list[Trial], whole: Trial, selection: Selection) -> list[Trial]:
    """Only the fields that vary among the parts are tested. The others have selected the run already."""
    own = {f"score.{name}" for part in parts for name in part.scores}
    of_parts = selection.within(None, None).on_fields(
        lambda field: field in own or meta_name(field) in whole.run["more_meta"]
    )
    return [part for part in parts if not of_parts.conditions or of_parts.runs([part.run])]


def with_originals(baseline: list[Trial], others: list[Trial]) -> list[Trial] | None:
    """If *others* are all live replays, the trials of *baseline* that they replayed; else None.

    Each of these then has its original's id as its case.
    """
    originals = {trial.original for trial in others}
    replayed = [trial for trial in baseline if (trial.original or trial.run_id) in originals]
    if None in originals or not replayed:
        return None
    for trial in (*replayed, *others):
        trial.case = trial.original or trial.run_id
    return replayed


def _parts(whole: Trial, varying: dict[str, str]) -> Iterator[Trial]:
    """Split a trace that holds several cases or variants, at the outermost steps that have both."""
    stack: list[tuple[Node, dict[str, Any]]] = [(whole.node(), {})]
    while stack:
        node, found = stack.pop()
        if node.kind in ("chat", "tool") or node.is_judging:  # Each prompt may have a version.
            continue
        meta = node.data.get("meta", {})
        found = {key: meta[name] for key, name in varying.items() if name in meta} | found
        if len(found) < len(varying):
            stack += [(child, found) for child in reversed(node.children)]
            continue
        own = node.total(judging=False)
        scores = node.data["scores"] if "scoreDetails" in node.data else {}  # Else it is an attribute.
        steps = [*(each for each in node.walk() if not each.is_judging), *node.ancestors()]
        meta = dict(ChainMap(*(each.data["meta"] for each in steps if "meta" in each.data)))
        yield replace(
            whole,
            **found,
            run=whole.run | {"meta": meta, "more_meta": {}, "scores": scores},
            scores=scores,
            failed=node.status == "error" or node.end_ms is None,
            duration_ms=node.duration_ms
            and node.duration_ms - node.data.get("judging", {}).get("elapsedMs", 0),
            sum=own,
            judging_cost_usd=(node.total().get("cost_usd") or 0) - (own.get("cost_usd") or 0),
            step_id=node.id,
        )
