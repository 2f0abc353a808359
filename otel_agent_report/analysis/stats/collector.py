"""Collecting the statistics of a stream of records, and building the result of `stats`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from operator import itemgetter
from typing import Any

from ..._times import stamp_of_ms
from ...model.run_fields import CALL_FIELDS
from ...model.step import OPEN_OUTCOMES
from ...model.sums import Sum
from ...store.index_rows import Row
from ..compare.trials import trials_of
from ..error_signature import error_outside_calls, error_signature
from ..records.fields import TIME_PARTS, Entry, Reader, label, meta_name, reader, time_part
from ..records.grouping import grouped, split_judging
from ..records.parse import MODEL_CALL, Call
from ..records.selection import Selection
from ..records.source import Source
from ..scores import FAILED_OUTCOMES, score_summaries
from ..significance import Difference
from .baseline_change import PERCENTILES, call_differences, judge_apart, move, paired_runs
from .input_split import input_split
from .tally import OVERVIEW_FIELDS, Group, Key, SlowCall, Tally, merged, slow_entry, slowest_of

_EXAMPLE_FIELDS = ("ts", "prompt_id", "error", "step_id")
_FIGURES = frozenset("calls errors retries tokens slowest against moved changes runs scores".split())
_SLOWEST = 5
# The fields of some groups, their entries in the result, and the groups of the baseline and of now.
_Compared = tuple[Sequence[str], list[Entry], dict[Key, Group], dict[Key, Group]]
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


class Stats:
    """The statistics of *batches*, the calls of a selection. The judges' calls are counted apart."""

    def __init__(
        self, source: Source, selection: Selection, by: str | Sequence[str], batches: Iterable[list[Call]]
    ) -> None:
        names = (name.strip() for each in ([by] if isinstance(by, str) else by) for name in each.split(","))
        self._given_by = tuple(dict.fromkeys(filter(None, names)))
        self._cases_of: dict[str, dict[Key, list[Entry]]] = {}  # By run id.
        if clash := _FIGURES.intersection(self._given_by):
            raise ValueError(f"cannot group by {min(clash)}, which is one of the figures")
        self._source, self._selection = source, selection
        self._by = self._given_by or OVERVIEW_FIELDS
        self._tally = self._by_start = Tally(self._given_by or (*OVERVIEW_FIELDS, "agent"), source.reader)
        if TIME_PARTS.keys() & self._by:  # A call counts when it began, and a whole run when that began.
            self._by_start = Tally(self._by, self._reader_by_start)
        self._starts: dict[str, str | None] = {}
        self._judges = Tally(("evaluation",))
        self._failures = _ErrorKinds()
        self._slowest: list[SlowCall] = []
        self._first_and_last: list[str] = []
        for calls in batches:
            self._add(calls)
        self.runs = self._tally.runs | self._judges.runs  # The keys of those with a counted call.
        self._all_runs = self.runs | {run["prompt_id"] for run in source.runs_without_calls(selection)}
        self._gaps = _gaps_of_runs(self._rows(self._all_runs))

    def _add(self, calls: list[Call]) -> None:
        own, judging = split_judging(calls)
        counted = calls if "evaluation" in self._given_by else own
        self._judges.add(judging)
        for tally in {self._tally, self._by_start}:
            tally.add(counted)
        self._slowest = slowest_of(self._slowest, counted, _SLOWEST)
        if stamps := [call.ts for call in calls if call.ts] + self._first_and_last:
            self._first_and_last = [min(stamps), max(stamps)]
        for call in [call for call in own if call.error]:
            failure = {field: call.get(field) for field in (*OVERVIEW_FIELDS, *_EXAMPLE_FIELDS)}
            self._failures.add(tuple(map(failure.get, OVERVIEW_FIELDS)), failure)

    def _reader_by_start(self, field: str) -> Reader:
        def read(call: Call) -> str | None:
            if call.run not in self._starts:  # Where no folder knows the run, its first record is its start.
                row, since = self._source.rows.get(call.run), self._selection.since or ""
                self._starts[call.run] = max(stamp_of_ms(row["startedAt"]), since) if row else call.ts
            return time_part(field, self._starts[call.run])

        return read if field in TIME_PARTS else self._source.reader(field)

    def result(self, baseline: "Stats | None" = None) -> dict[str, Any]:
        source, rows, gaps = self._source, self._rows(self._all_runs), self._gaps
        groups, types, judges = (
            self._tally.by(*self._by),
            self._tally.by("type"),
            self._judges.by("evaluation"),
        )
        old_groups, old_types = (baseline._tally.by(*by) if baseline else {} for by in (self._by, ("type",)))
        result: Entry = {"by": list(self._by), **self._extent(), "bad_lines": source.bad_lines}
        result["groups"] = self._entries(self._by, groups, old_groups, self._whole_runs(groups))
        result["types"] = self._entries(("type",), types, old_types)
        uncounted = () if "evaluation" in self._given_by else judges.values()
        result["total"] = merged([*types.values(), *uncounted]).figures() | gaps
        if judges:
            result["judging"] = merged(list(judges.values())).figures()
            result["judging"]["evaluations"] = self._entries(("evaluation",), judges, {})
        if rows:
            result["outcomes"] = dict(Counter(sorted(row["outcome"] for row in rows)).most_common())
            result["scores"] = score_summaries(self._scored(rows))
            if not any(map(_selects_calls, self._selection.fields)) and len(rows) == result["runs"]:
                result["errors"] = sum(row["signals"].get("errors", 0) for row in rows if "signals" in row)
        if split := input_split(rows):
            result["input_split"] = split
        if not self._given_by:
            result["agents"] = self._agents()
            for entry in (*result["groups"], *result["types"], *result["agents"]):  # Any may lack calls.
                entry |= gaps
        elif groups:
            source.note_unseen(by for at, by in enumerate(self._by) if all(key[at] is None for key in groups))
        result["failures"] = self._failures.commonest()
        if failed := _run_failures(rows):
            result["run_failures"] = failed
        result["slowest"] = list(map(slow_entry, self._slowest))
        if baseline is not None:
            if not baseline.runs:
                raise ValueError("there are no records to set the figures against")
            result["against"] = baseline._extent()
            parts = (
                (self._by, result["groups"], old_groups, groups),
                (("type",), result["types"], old_types, types),
            )
            result |= self._changes(baseline, parts)
        return result

    def _changes(self, baseline: "Stats", parts: Iterable[_Compared]) -> Entry:
        """Those of the runs. Those of the calls are put in the entries of *parts*."""
        before, after = (
            each._source.entries(row["id"] for row in each._trials(each._rows(each._all_runs)))
            for each in (baseline, self)
        )
        pairing, measures = paired_runs(before, after, self._selection)
        has_replays = any(trial.original for trial in (*pairing.olds, *pairing.news))
        judged: list[tuple[Entry, str, Difference]] = []
        for by, entries, olds, news in parts:
            for entry in entries:
                if (key := tuple(map(entry.get, by))) in olds and key in news:
                    # A replay's tools take no time.
                    times = () if has_replays and entry.get("type") != MODEL_CALL else PERCENTILES
                    found = call_differences(olds[key].by_run, news[key].by_run, (*times, "error_rate"))
                    judged += [(entry, *each) for each in found.items()]
        quality, others = judge_apart(
            pairing.differences(measures), [each for *_, each in judged], both_ways=True
        )
        for (entry, figure, _), change in zip(judged, others, strict=True):
            entry["changes"][figure] = change.as_entry()
            if way := move(figure, change):
                entry["moved"][figure] = way
        changes = [
            {"measure": measure.name, "kind": measure.kind, **change.as_entry(), "moved": change.way}
            for measure, change in quality.items()
        ]
        return {"changes": changes, "missing": [reason for reason, _ in pairing.missing(measures)]}

    def _trials(self, rows: list[Row]) -> list[Row]:
        return [row for row in rows if self._selection.is_trial(row.get("replayOf"))]

    def _scored(self, rows: list[Row], group: Key | None = None) -> list[Entry]:
        """The runs; or of one that holds several cases, those that are selected and in the *group*."""
        found: list[Entry] = []
        for row in self._trials(rows):
            if not (groups := self._cases(row)):
                found.append(row)
            else:
                found += chain(*groups.values()) if group is None else groups.get(self._meta_in(group), [])
        return found

    def _cases(self, row: Row) -> dict[Key, list[Entry]]:
        """By the meta in `by`. Empty unless the question tells the run's cases apart."""
        varying, fields = row.get("moreMeta", ()), (*self._by, *self._selection.fields)
        if "case" not in varying or not any(meta_name(field) in varying for field in fields):
            return {}
        if row["id"] not in self._cases_of:
            trials = trials_of(self._source.entries([row["id"]]), "meta.case", self._selection)
            self._cases_of[row["id"]] = grouped(
                (trial.run for trial in trials if trial.step_id),
                lambda case: self._meta_in([label(reader(field)(case)) for field in self._by]),
            )
        return self._cases_of[row["id"]]

    def _meta_in(self, group: Sequence[Any]) -> Key:
        return tuple(value for field, value in zip(self._by, group, strict=True) if meta_name(field))

    def _rows(self, runs: Iterable[str]) -> list[Row]:
        """Of those *runs* that a report folder knows."""
        return list(filter(None, map(self._source.rows.get, runs)))

    def _extent(self) -> Entry:
        return {
            "runs": len(self._all_runs),
            **dict(zip(("first", "last"), self._first_and_last, strict=False)),
        }

    def _agents(self) -> list[Entry]:
        spent = [
            {"agent": agent, "calls": group.calls, **group.usage()}
            for (kind, agent), group in self._tally.by("type", "agent").items()
            if kind == MODEL_CALL
        ]
        return sorted(spent, key=lambda entry: (-entry.get("tokens", 0), str(entry["agent"])))

    def _whole_runs(self, groups: dict[Key, Group]) -> dict[Key, Entry]:
        """For each group of `by`, the figures of its runs."""
        if not self._given_by:
            return {}
        groups = defaultdict(Group, groups if self._by_start is self._tally else self._by_start.by(*self._by))
        members = defaultdict(set, {key: group.runs for key, group in groups.items()})
        # A run that made no call of its own still belongs to its variant, day or session.
        for run in self._source.entries(self._all_runs - self._tally.runs):
            key = tuple(label(reader(field)(run)) for field in self._by)
            if any(each is not None for each in key):
                members[key].add(run["prompt_id"])
        return {
            key: self._of_runs(key, runs, groups[key].total.get("cost_usd")) for key, runs in members.items()
        }

    def _entries(
        self,
        by: Sequence[str],
        groups: dict[Key, Group],
        baseline: dict[Key, Group],
        whole_runs: Mapping[Key, Entry] = {},
    ) -> list[Entry]:
        # Sort by time and type where they are among the fields, then by total duration, longest first.
        leading = [at for at, name in enumerate(by) if name in (*TIME_PARTS, "type")]
        entries = []
        for key in groups.keys() | baseline.keys() | whole_runs.keys():
            group = groups.get(key) or Group()
            figures, labels = group.figures(), dict(zip(by, key, strict=True))
            if self._given_by and self._gaps:
                figures |= _gaps_of_runs(self._rows(group.runs))
            figures |= whole_runs.get(key, {})
            # A label comes first, and wins over a figure of its name.
            entry = {**labels, **figures, **labels}
            if key in baseline:
                entry["against"] = baseline[key].figures()
                entry["moved"], entry["changes"] = {}, {}
            total_ms = figures["duration_ms"]["total"] if "duration_ms" in figures else 0
            texts = _order(key)
            entries.append(((*map(texts.__getitem__, leading), -total_ms, -group.calls, *texts), entry))
        return [entry for _, entry in sorted(entries, key=itemgetter(0))]

    def _of_runs(self, group: Key, keys: Collection[str], cost: float | None) -> Entry:
        figures: Entry = {"runs": len(keys)}
        if cost is not None:
            figures["cost_per_run"] = round(cost / len(keys), 8)
        if runs := self._rows(keys):
            figures["failed_runs"] = sum(run["outcome"] in FAILED_OUTCOMES for run in runs)
            figures |= _gaps_of_runs(runs)
            if scores := score_summaries(self._scored(runs, group)):
                figures["scores"] = scores
        return figures


def _selects_calls(field: str) -> bool:
    return field in CALL_FIELDS and field not in ("prompt_id", "session_id", "replay_of", "service")


def _run_failures(rows: list[Row]) -> list[Entry]:
    """The errors outside any call that failed runs, each kind with its latest run."""
    kinds = _ErrorKinds()
    for row in rows:
        if error := error_outside_calls(row):
            example = {"ts": stamp_of_ms(row["startedAt"]), "prompt_id": row["id"], "name": row["name"]}
            kinds.add((row["name"],), example | {"error": error})
    return kinds.commonest()


def _gaps_of_runs(rows: list[Row]) -> Entry:
    """What a sum of the runs' records lacks, though no record says so."""
    total = Sum.total(
        Sum.of_report(row) for row in rows if "lostSpans" in row or row["outcome"] in OPEN_OUTCOMES
    )
    return {field: count for field in ("lost_spans", "unfinished_runs") if (count := total.get(field))}


def _order(values: Iterable[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in values]
