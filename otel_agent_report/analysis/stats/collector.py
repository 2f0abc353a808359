"""Collecting the statistics of a stream of records, and building the result of `stats`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from operator import itemgetter
from typing import Any

from ...model.run_fields import CALL_FIELDS
from ...model.step import OPEN_OUTCOMES
from ...model.sums import Sum
from ..error_signature import error_outside_calls, error_signature
from ..records.batch import RecordBatch, time_part
from ..records.fields import Entry
from ..records.parse import MODEL_CALL
from ..records.selection import Selection
from ..records.source import Source
from ..scores import FAILED_OUTCOMES, score_summaries
from ..significance import Difference
from .baseline_change import PERCENTILES, call_differences, judge_apart, move, paired_runs
from .input_split import input_split
from .tally import OVERVIEW_FIELDS, Group, Key, Tally, merged

_EXAMPLE_FIELDS = ("ts", "prompt_id", "error", "step_id")
_FIGURES = frozenset("calls errors retries tokens slowest against moved changes runs scores".split())
_TIMES = ("day", "hour")
_MAX_ERROR_KINDS = 10_000
_SHOWN_ERROR_KINDS = 20


class _ErrorKinds:
    """Counts the failures of each kind, and keeps the latest as its example."""

    def __init__(self) -> None:
        self._kinds: dict[Key, Entry] = {}

    def add(self, what_failed: Key, failure: Entry) -> None:
        key = (*what_failed, error_signature(failure["error"]))
        if (known := self._kinds.get(key)) is not None:
            latest = max(known, failure, key=lambda each: _order(map(each.get, _EXAMPLE_FIELDS)))
            self._kinds[key] = latest | {"count": known["count"] + 1}
        elif len(self._kinds) < _MAX_ERROR_KINDS:
            self._kinds[key] = failure | {"count": 1}

    def commonest(self) -> list[Entry]:
        kinds = sorted(self._kinds.values(), key=lambda each: (-each["count"], _order(each.values())))
        return kinds[:_SHOWN_ERROR_KINDS]


class StatsCollector:
    """The statistics of one selection of a source. The judges' calls are counted apart from the agents'."""

    def __init__(
        self, source: Source, selection: Selection, by: str | Sequence[str], *, is_compared: bool = False
    ) -> None:
        names = (name.strip() for each in ([by] if isinstance(by, str) else by) for name in each.split(","))
        self._given_by = tuple(dict.fromkeys(filter(None, names)))
        if clash := _FIGURES.intersection(self._given_by):
            raise ValueError(f"cannot group by {min(clash)}, which is one of the figures")
        self._source, self._selection = source, selection
        self._by = self._given_by or OVERVIEW_FIELDS
        fields = self._given_by or (*OVERVIEW_FIELDS, "agent")
        self._tally = Tally(fields, with_runs=bool(self._given_by), by_run=is_compared)
        # By day or hour, a call counts when it began, and a whole run when that began.
        self._of_runs_by = tuple(f"start {name}" if name in _TIMES else name for name in self._by)
        self._by_start = (
            self._tally if self._of_runs_by == self._by else Tally(self._of_runs_by, with_runs=True)
        )
        self._starts: dict[str, str | None] = {}
        self._judges = Tally(("evaluation",))
        self._failures = _ErrorKinds()

    @property
    def runs(self) -> set[str]:
        """The keys of the runs that have a counted call."""
        return {*self._tally.runs, *self._judges.runs}

    def add(self, batch: RecordBatch) -> RecordBatch:
        own, judging = batch.split_judging()
        if judging:
            self._judges.add(judging)
        self._tally.add(counted := batch if "evaluation" in self._given_by else own)
        if self._by_start is not self._tally:
            starts = list(map(self._start_of, counted.runs(), counted.column("ts")))
            for name in _TIMES:
                counted.set_column(f"start {name}", [ts and time_part(name, ts) for ts in starts])
            self._by_start.add(counted)
        for record in own.only(own.column("error")).records:
            failure = {field: record.get(field) for field in (*OVERVIEW_FIELDS, *_EXAMPLE_FIELDS)}
            self._failures.add(tuple(map(record.get, OVERVIEW_FIELDS)), failure)
        return batch

    def _start_of(self, run: str, call_ts: str | None) -> str | None:
        """Where no folder knows the run, its first record stands for its start."""
        if run not in self._starts:
            known = self._source.runs_for().get(run)
            self._starts[run] = max(known["ts"], self._selection.since or "") if known else call_ts
        return self._starts[run]

    def result(self, baseline: "StatsCollector | None" = None) -> dict[str, Any]:
        tally, source = self._tally, self._source
        types, judges = tally.by("type"), self._judges.by("evaluation")
        result: Entry = {"by": list(self._by), **self._extent(), "bad_lines": source.bad_lines}
        result["groups"] = self._entries(
            self._by,
            tally.by(*self._by),
            baseline._tally.by(*self._by) if baseline else {},
            self._whole_runs(),
        )
        result["types"] = self._entries(("type",), types, baseline._tally.by("type") if baseline else {})
        uncounted = () if "evaluation" in self._given_by else judges.values()
        result["total"] = merged([*types.values(), *uncounted] or [Group()]).figures()
        if judges:
            result["judging"] = merged(list(judges.values())).figures()
            result["judging"]["evaluations"] = self._entries(("evaluation",), judges, {})
        if runs := self._known(self._run_keys()):
            result["outcomes"] = dict(Counter(sorted(run["outcome"] for run in runs)).most_common())
            result["scores"] = score_summaries(runs)
            if not self._selection.on_fields(_selects_calls).conditions and len(runs) == result["runs"]:
                result["errors"] = sum(run["errors"] for run in runs)
        gaps = _gaps_of_runs(runs)
        result["total"] |= gaps
        if split := input_split(source.rows[run["prompt_id"]] for run in runs):
            result["input_split"] = split
        if types:
            groups = [group for group in result["groups"] if group["calls"]]
            source.report_unseen(by for by in self._given_by if all(each[by] is None for each in groups))
        if not self._given_by:
            spent = [
                {"agent": agent, "calls": group.calls, **group.usage()}
                for (kind, agent), group in tally.by("type", "agent").items()
                if kind == MODEL_CALL
            ]
            result["agents"] = sorted(spent, key=lambda entry: (-entry.get("tokens", 0), str(entry["agent"])))
            for entry in (*result["groups"], *result["types"], *spent):  # Any of them may lack calls.
                entry |= gaps
        result["failures"] = self._failures.commonest()
        if failed := self._run_failures(runs):
            result["run_failures"] = failed
        result["slowest"] = tally.slowest()
        if baseline is not None:
            if not baseline.runs:
                raise ValueError("there are no records to set the figures against")
            result["against"] = baseline._extent()
            self._add_changes(result, baseline)
        return result

    def _add_changes(self, result: Entry, baseline: "StatsCollector") -> None:
        pairing, measures = paired_runs(baseline._known(baseline._run_keys()), self._known(self._run_keys()))
        has_replays = any(trial.original for trial in (*pairing.olds, *pairing.news))
        differences: dict[tuple[str, Key, str], Difference] = {}
        entries = {}
        for part, by in (("groups", self._by), ("types", ("type",))):
            olds, news = baseline._tally.runs_by(*by), self._tally.runs_by(*by)
            for entry in result[part]:
                if (key := tuple(map(entry.get, by))) in olds and key in news:
                    entries[part, key] = entry
                    # A replay's tools take no time.
                    times = () if has_replays and entry.get("type") != "model_call" else PERCENTILES
                    found = call_differences(olds[key], news[key], (*times, "error_rate"))
                    differences |= {(part, key, figure): each for figure, each in found.items()}
        quality, others = judge_apart(pairing.differences(measures), differences, both_ways=True)
        for (part, key, figure), change in others.items():
            entries[part, key]["changes"][figure] = change.as_entry()
            if way := move(figure, change):
                entries[part, key]["moved"][figure] = way
        result["changes"] = [
            {"measure": measure.name, "kind": measure.kind, **change.as_entry(), "moved": change.way}
            for measure, change in quality.items()
        ]
        result["missing"] = [reason for reason, _ in pairing.missing(measures)]

    def _run_failures(self, runs: list[Entry]) -> list[Entry]:
        """The errors outside any call that failed runs, each kind with its latest run."""
        kinds = _ErrorKinds()
        for run in runs:
            if error := error_outside_calls(self._source.rows[run["prompt_id"]]):
                example = {field: run[field] for field in ("ts", "prompt_id", "name")}
                kinds.add((run["name"],), example | {"error": error})
        return kinds.commonest()

    def _run_keys(self) -> set[str]:
        return self.runs | {run["prompt_id"] for run in self._source.runs_without_calls(self._selection)}

    def _known(self, keys: Iterable[str]) -> list[Entry]:
        """The entries of those runs that a report folder knows."""
        return list(filter(None, map(self._source.runs_for("outcome", "scores").get, keys)))

    def _extent(self) -> Entry:
        stamps = sorted(self._tally.first_and_last + self._judges.first_and_last)
        return {"runs": len(self._run_keys()), **({"first": stamps[0], "last": stamps[-1]} if stamps else {})}

    def _whole_runs(self) -> dict[Key, Entry]:
        """For each group of `by`, the figures of its runs."""
        if not self._given_by:
            return {}
        groups = self._by_start.by(*self._of_runs_by)
        members = defaultdict(set, {key: set(group.runs) for key, group in groups.items()})
        # A run that made no call of its own still belongs to its variant, day or session.
        runs = RecordBatch(self._known(self._run_keys() - self._tally.runs.keys()))
        for run, *key in zip(runs.runs(), *map(runs.labels, self._by), strict=True):
            if any(label is not None for label in key):
                members[tuple(key)].add(run)
        return {
            key: self._of_runs(keys, groups.get(key, Group()).total.get("cost_usd"))
            for key, keys in members.items()
        }

    def _entries(
        self,
        by: Sequence[str],
        groups: dict[Key, Group],
        baseline: dict[Key, Group],
        whole_runs: Mapping[Key, Entry] = {},
    ) -> list[Entry]:
        # Sort by time and type where they are among the fields, then by total duration, longest first.
        leading = [at for at, name in enumerate(by) if name in ("day", "hour", "type")]
        entries = []
        for key in groups.keys() | baseline.keys() | whole_runs.keys():
            group = groups.get(key) or Group()
            figures, labels = group.figures(), dict(zip(by, key, strict=True))
            figures |= _gaps_of_runs(self._known(group.runs)) | whole_runs.get(key, {})
            # A label comes first, and wins over a figure of its name.
            entry = {**labels, **figures, **labels}
            if key in baseline:
                entry["against"] = baseline[key].figures()
                entry["moved"], entry["changes"] = {}, {}
            total_ms = figures["duration_ms"]["total"] if "duration_ms" in figures else 0
            texts = _order(key)
            entries.append(((*map(texts.__getitem__, leading), -total_ms, -group.calls, *texts), entry))
        return [entry for _, entry in sorted(entries, key=itemgetter(0))]

    def _of_runs(self, keys: Collection[str], cost: float | None) -> Entry:
        figures: Entry = {"runs": len(keys)}
        if cost is not None:
            figures["cost_per_run"] = round(cost / len(keys), 8)
        if runs := self._known(keys):
            figures["failed_runs"] = sum(run["outcome"] in FAILED_OUTCOMES for run in runs)
            figures |= _gaps_of_runs(runs)
            if scores := score_summaries(runs):
                figures["scores"] = scores
        return figures


def _selects_calls(field: str) -> bool:
    return field in CALL_FIELDS and field not in ("prompt_id", "session_id", "replay_of", "service")


def _gaps_of_runs(runs: list[Entry]) -> Entry:
    """What a sum of the runs' records lacks, though no record says so."""
    total = Sum.total(
        Sum.of_entry(run) for run in runs if "lost_spans" in run or run["outcome"] in OPEN_OUTCOMES
    )
    return {field: count for field in ("lost_spans", "unfinished_runs") if (count := total.get(field))}


def _order(values: Iterable[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in values]
