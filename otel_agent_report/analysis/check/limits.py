"""`check`: judging runs by the user's limits, or against a baseline. What cannot be judged does not pass."""

from collections.abc import Iterator
from typing import Any

from ..._format import duration, plural
from ..._times import stamp_of_ms
from ..list_runs import entry_of
from ..records.batch import RecordBatch
from ..records.selection import Selection, When, Where, select
from ..records.source import RUN_FIELDS, Source, Sources, as_source, should_have_records
from ..significance import quantile
from ..stats.tally import merged
from ..wording import percent
from .regression import regressions
from .verdicts import SPENDING, Sample, Verdict

_RUN_FIELDS = (*RUN_FIELDS, "prompt_id", "session_id", "service", "meta.")


def check(
    source: Sources = "report",
    *,
    max_cost: float | None = None,
    max_run_cost: float | None = None,
    max_tokens: int | None = None,
    max_run_tokens: int | None = None,
    max_error_rate: float | None = None,
    max_p95_ms: float | None = None,
    max_exhausted: int | None = None,
    baseline: Sources | None = None,
    tolerance: float | None = None,
    since: When = None,
    until: When = None,
    where: Where = None,
) -> dict[str, Any]:
    """Judge the selected calls. `ok` is true only if every entry of `checks` has the status `passed`.

    The other statuses are `failed` and `unknown`. *max_error_rate* and *tolerance* are fractions. With no
    *tolerance*, a figure has regressed from *baseline* if it is a tenth worse, and not by chance.
    Raises ValueError if there is no limit or no data.
    """
    limits = (max_cost, max_run_cost, max_tokens, max_run_tokens, max_error_rate, max_p95_ms, max_exhausted)
    if baseline is None and all(limit is None for limit in limits):
        raise ValueError("there are no default limits: give one, such as --max-cost 5, or a --baseline")
    if not all(limit is None or 0 <= limit < float("inf") for limit in (*limits, tolerance)):
        raise ValueError("a limit must be a number from 0 up")
    if (max_error_rate or 0) > 1:
        raise ValueError("an error rate cannot be above 100%, which is 1.0")
    if tolerance is not None and baseline is None:
        raise ValueError("a tolerance needs a baseline")
    source, selection = as_source(source), select(since, until, where)
    data = Sample(source, selection, "there are no calls to check, and no data is not a pass")
    checks = list(_missing_records(source, selection, data))
    for name, total, each in (("cost", max_cost, max_run_cost), ("tokens", max_tokens, max_run_tokens)):
        checks += _spending(data, name, total, each)
    if max_error_rate is not None:
        whole = merged(list(data.tally.by("type").values()))
        retries = plural(whole.retries, "retried attempt")
        about = f"error rate ({whole.errors:,} of {plural(whole.calls, 'call')}, and {retries})"
        rate = whole.errors / whole.calls
        checks.append(data.judge("max_error_rate", about, rate, max_error_rate, percent, data.failing(())))
    if max_p95_ms is not None:
        checks += _p95(data, max_p95_ms)
    if max_exhausted is not None:
        checks.append(_exhausted(source, selection, data, max_exhausted))
    if baseline is not None:
        other = source.beside(baseline)
        before = Sample(other, selection.within(None, None), "the baseline has no calls")
        checks += regressions(before, data, tolerance)
    ok = all(each["status"] == "passed" for each in checks)
    return {"ok": ok, "checks": checks, "runs": len(data.run_ids), "bad_lines": source.bad_lines}


def _missing_records(source: Source, selection: Selection, data: Sample) -> Iterator[Verdict]:
    """Runs that lost spans or were recorded with records=False, which every figure would understate."""
    rows = (source.rows[run_id] for run_id in data.run_ids.values() if run_id in source.rows)
    if lost := {row["id"]: row["lostSpans"] for row in rows if row.get("lostSpans")}:
        cause = f"{plural(sum(lost.values()), 'span')} could not be written, so the figures are incomplete"
        yield data.verdict("records", "unknown", cause, lost)
    seen = data.recorded | source.duplicate_runs
    unseen = [
        entry_of(row)
        for run_id, row in source.rows.items()
        if should_have_records(row)
        and run_id not in seen
        and stamp_of_ms(row["startedAt"] + row["durationMs"]) < (selection.until or "~")
    ]
    # Such a run's calls are unknown, so only conditions on runs can exclude it.
    of_runs = tuple(each for each in selection.conditions if each.field.startswith(_RUN_FIELDS))
    if missing := Selection(selection.since, None, of_runs).apply(RecordBatch(unseen)).column("prompt_id"):
        cause = (
            f"{plural(len(missing), 'run')} with no step records cannot be judged: record with records=True"
        )
        yield data.verdict("records", "unknown", cause, dict.fromkeys(missing, 1))


def _spending(data: Sample, name: str, total: float | None, each: float | None) -> Iterator[Verdict]:
    spent, show = data.spent[name], SPENDING[name].show
    if total is not None:
        verdict = data.judge(
            f"max_{name}", f"{SPENDING[name].title} of all runs", sum(spent.values()), total, show, spent
        )
        yield data.unless_partial(verdict, name)
    if each is not None:
        over = {run: amount for run, amount in spent.items() if round(amount, 8) > each}
        about, most = f"{SPENDING[name].title} of the largest run", max(spent.values(), default=0)
        yield data.unless_partial(data.judge(f"max_run_{name}", about, most, each, show, over), name)


def _p95(data: Sample, limit: float) -> Iterator[Verdict]:
    # Taken together, many quick tool calls would hide a slow model.
    for key, group in sorted(data.tally.by("type").items()):
        about = f"p95 of {key[0].replace('_', ' ')}s"
        p95 = quantile(group.durations, 0.95) if group.durations else 0
        verdict = data.judge("max_p95_ms", about, p95, limit, duration, data.slower_than(limit, key))
        if verdict["status"] == "passed" and (untimed := group.calls - len(group.durations)):
            verdict = data.verdict(
                "max_p95_ms", "unknown", f"{about}: {plural(untimed, 'call')} with no duration"
            )
        yield verdict


def _exhausted(source: Source, selection: Selection, data: Sample, limit: int) -> Verdict:
    runs = [entry_of(source.rows[run_id]) for run_id in data.run_ids.values() if run_id in source.rows]
    is_all_known = len(runs) == len(data.run_ids)
    idle = [
        entry_of(row) for row in source.rows.values() if not (row.get("chatCalls") or row.get("toolCalls"))
    ]
    runs += selection.apply(RecordBatch(idle)).records
    loops = {run["prompt_id"]: run["exhausted_loops"] for run in runs}
    verdict = data.judge(
        "max_exhausted", "loops that ran out", sum(loops.values()), limit, "{:,}".format, loops
    )
    if verdict["status"] == "passed" and not is_all_known:
        cause = "loops that ran out: records do not tell of loops, so give the report folder"
        return data.verdict("max_exhausted", "unknown", cause)
    return verdict
