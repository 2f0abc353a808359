"""Sorting the selected runs into variants, and choosing the baseline."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...model.run_fields import is_call_only
from ..list_runs import select_runs
from ..records.fields import Entry, has_value, label, reader
from ..records.selection import Selection
from ..records.source import Source
from ..wording import as_text
from .trials import ORIGINAL, Trial, default_case, original_of, trials_of, with_originals

_VARIANT = "meta.variant"
_variant_of = reader(_VARIANT)


class Grouping:
    """`trials` has each variant's, the baseline first. `by` and `case` are the fields that were used."""

    def __init__(
        self, source: Source, selection: Selection, by: str | None, case: str | None, baseline: object
    ) -> None:
        if source.has_bare_files:
            raise ValueError("records alone have no scores or outcomes; give the report folder")
        folders = [folder.path for folder in source.folders]
        runs = sorted(select_runs(source, selection), key=lambda run: folders.index(run["folder"]))
        self.left_out: Counter[str] = Counter()  # By reason.
        self.by = by = by or _default_by(source, runs)
        self.case = case or default_case(runs)
        self.running: Counter[str] = Counter()  # By variant.
        trials: defaultdict[str, list[Trial]] = defaultdict(list)
        for name, members in _labelled(source, selection, runs, by, self.case):
            for trial in trials_of(
                members, self.case, selection, by="" if name else by, variant=name, prices=source.prices
            ):
                if not selection.is_trial(trial.run.get("replay_of")):
                    self.left_out["partly played back"] += 1
                elif trial.variant is None:
                    self.left_out[f"without {by}"] += 1
                else:
                    trials[as_text(trial.variant)].append(trial)
            self.running.update(
                name or as_text(reader(by)(run)) for run in members if run["outcome"] == "running"
            )
        self.left_out["still running"] = self.running.total()
        if by == "folder" and baseline is not None:
            path = os.path.realpath(str(baseline))
            baseline = next((name for name in trials if os.path.realpath(name) == path), baseline)
        base, *others = _baseline_first(list(trials), baseline, by, self.running)
        if replayed := with_originals(trials[base], [trial for name in others for trial in trials[name]]):
            self.left_out["with no live replay"] = len(trials[base]) - len(replayed)
            trials[base], self.case = replayed, ORIGINAL
        self.trials = {name: trials[name] for name in (base, *others)}


def _default_by(source: Source, runs: list[Entry]) -> str:
    """Unless `meta.variant` tells the runs apart, live replays are set against their originals."""
    variants = {label(_variant_of(run)) for run in runs if not original_of(run)} - {None}
    if len(variants) < 2 and any(original_of(run) and not run.get("went_live") for run in runs):
        return ORIGINAL
    return "folder" if len(variants) < 2 and len(source.folders) > 1 else _VARIANT


def _labelled(
    source: Source, selection: Selection, runs: list[Entry], by: str, case: str
) -> Iterator[tuple[str | None, list[Entry]]]:
    """The runs under their variant's name, or under None if the field *by* has it."""
    if not any(run["outcome"] != "running" for run in runs):
        raise ValueError("there are no finished runs to compare")
    for field in {by, case} - {default_case(runs)}:
        if is_call_only(field):
            raise ValueError(
                f"{field} is a field of calls; give one of runs, such as meta.variant, name or models"
            )
        if not has_value(runs, reader(field)):
            raise ValueError(f"no run has the field {field!r}{source.similar_fields(field)}")
    if by == "folder":
        for path in {os.path.abspath(path): path for path in source.paths}.values():
            found = select_runs(source.open_other(path), selection)  # Apart, as two folders may share ids.
            if all(run["outcome"] == "running" for run in found):
                raise ValueError(f"there are no finished runs to compare in {path}")
            yield path, found
    elif by == ORIGINAL:
        yield "original", [run for run in runs if not original_of(run)]
        for run in filter(original_of, runs):
            yield "live replay" if (variant := _variant_of(run)) is None else as_text(variant), [run]
    else:
        yield None, runs


def _baseline_first(names: list[str], baseline: object, by: str, running: Counter[str]) -> list[str]:
    if pending := running.keys() - {*names, as_text(None)}:
        raise ValueError(f"there are no finished runs to compare where {by} is {min(pending)}")
    if not names:
        raise ValueError(f"no finished run has the field {by!r}")
    first = names[0] if baseline is None else as_text(baseline)
    if first not in names:
        raise ValueError(f"the baseline must be a value of {by}: {', '.join(names[:20])}; got {first!r}")
    if len(names) < 2 and by == ORIGINAL:
        raise ValueError("these runs are all live replays; also give the folder of their originals")
    if len(names) < 2:
        raise ValueError(f"there is nothing to compare: {by} is {first} in every run")
    return [first, *(name for name in names if name != first)]
