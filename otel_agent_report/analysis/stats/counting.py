"""Collecting the statistics of a stream of records, and building the result of `stats`."""

from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from ..baseline_change import moves
from ..findings.error_signature import error_signature
from ..records.batch import RecordBatch
from ..records.parse import MODEL_CALL
from ..records.source import Source
from .tally import Group, Key, Tally, merged

OVERVIEW_FIELDS = ("type", "tool", "model")
_EXAMPLE_FIELDS = ("ts", "prompt_id", "error")
_MAX_ERROR_KINDS = 10_000
_SHOWN_ERROR_KINDS = 20


class Counting:
    def __init__(self, by: str | Sequence[str]) -> None:
        names = (name.strip() for each in ([by] if isinstance(by, str) else by) for name in each.split(","))
        self._asked = tuple(dict.fromkeys(filter(None, names)))
        if clash := {"calls", "errors", "retries", "tokens", "slowest", "against", "moved"} & set(
            self._asked
        ):
            raise ValueError(f"cannot group by {clash.pop()}, which is one of the figures")
        self._by = self._asked or OVERVIEW_FIELDS
        self._tally = Tally(self._asked or (*OVERVIEW_FIELDS, "agent"))
        self._failures: dict[Key, dict[str, Any]] = {}

    def add(self, batch: RecordBatch) -> RecordBatch:
        self._tally.add(batch)
        for record in batch.only(batch.column("error")).records:
            failure = {field: record.get(field) for field in (*OVERVIEW_FIELDS, *_EXAMPLE_FIELDS)}
            key = (*map(record.get, OVERVIEW_FIELDS), error_signature(record["error"]))
            self._note_failure(key, failure | {"count": 1})
        return batch

    def _note_failure(self, key: Key, failure: dict[str, Any]) -> None:
        """Keep the latest failure of each kind as its example."""
        if (known := self._failures.get(key)) is not None:
            latest = max(
                known, failure, key=lambda each: (each["ts"] or "", each["prompt_id"] or "", each["error"])
            )
            self._failures[key] = latest | {"count": known["count"] + failure["count"]}
        elif len(self._failures) < _MAX_ERROR_KINDS:
            self._failures[key] = failure

    def result(self, source: Source, baseline: "Counting | None" = None) -> dict[str, Any]:
        tally = self._tally
        types, agents = tally.by("type"), {} if self._asked else tally.by("type", "agent")
        groups = _entries(
            self._by, tally.by(*self._by).items(), baseline._tally.by(*self._by) if baseline else {}
        )
        if types:
            source.report_unseen(
                name for name in self._asked if all(each[name] is None for each in groups if each["calls"])
            )
        result: dict[str, Any] = {"by": list(self._by), **tally.extent(), "bad_lines": source.bad_lines}
        result["groups"] = groups
        result["types"] = _entries(("type",), types.items(), baseline._tally.by("type") if baseline else {})
        result["total"] = merged(list(types.values())).figures()
        if not self._asked:
            spent = [
                {"agent": key[1], "calls": group.calls, **group.usage()}
                for key, group in agents.items()
                if key[0] == MODEL_CALL
            ]
            result["agents"] = sorted(spent, key=lambda entry: (-entry.get("tokens", 0), str(entry["agent"])))
        failures = sorted(self._failures.values(), key=lambda each: (-each["count"], _order(each.values())))
        result["failures"] = failures[:_SHOWN_ERROR_KINDS]
        result["slowest"] = tally.slowest()
        if baseline is not None:
            result["against"] = baseline._tally.extent()
            if not result["against"]["runs"]:
                raise ValueError("there are no records to set the figures against")
        return result


def _entries(
    by: Sequence[str], groups: Iterable[tuple[Key, Group]], baseline: dict[Key, Group]
) -> list[dict[str, Any]]:
    # Sort by time and type where they are among the fields, then by total duration, longest first.
    leading = [at for at, name in enumerate(by) if name in ("day", "hour", "type")]
    entries = []
    for key, group, before in _paired(groups, baseline):
        figures, labels = group.figures(), dict(zip(by, key, strict=True))
        entry = {**labels, **figures, **labels}  # A label comes first, and wins over a figure of its name.
        if before is not None:
            entry["against"] = before.figures()
            entry["moved"] = moves(before, group)
        took = figures["duration_ms"]["total"] if "duration_ms" in figures else 0
        words = _order(key)
        entries.append(((*map(words.__getitem__, leading), -took, -group.calls, *words), entry))
    return [entry for _, entry in sorted(entries, key=itemgetter(0))]


def _paired(
    groups: Iterable[tuple[Key, Group]], baseline: dict[Key, Group]
) -> Iterator[tuple[Key, Group, Group | None]]:
    left = dict(baseline)
    for key, group in groups:
        yield key, group, left.pop(key, None)
    for key, before in left.items():
        yield key, Group(), before


def _order(values: Iterable[Any]) -> list[str]:
    return ["" if value is None else str(value) for value in values]
