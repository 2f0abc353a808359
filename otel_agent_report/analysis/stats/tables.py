"""The result of `stats` as tables and sentences."""

from ..._format import dollars, duration, plural
from ...model.sums import Sum
from ..compare.sentences import change_text, interval_text, measure_name
from ..records.fields import Entry, marked
from ..records.parse import EMBEDDING_CALL, MODEL_CALL, RETRIEVAL, TOOL_CALL
from ..scores import repeats_table, summary_text
from ..table import Cell, Column, Table, cost, droppable, figure, run_column, table, text
from ..wording import as_text, call_name, moment, percent
from .input_split import input_table

_FIGURE_NAMES = {"p50": "p50", "p95": "p95", "error_rate": "error rate"}
_MIN_CALLS = {"p50": 5, "p95": 20, "p99": 100}  # A percentile of fewer calls says nothing.
_MAX_SCORE_COLUMNS = 8


def _errors(entry: Entry) -> Cell:
    if not entry["errors"]:
        return Cell("0", number=0)
    return Cell(f"{entry['errors']:,} ({percent(entry['error_rate'])})", "error", number=entry["errors"])


def _time(name: str, min_calls: int | None = None) -> Column:
    def read(entry: Entry) -> Cell | None:
        if "duration_ms" not in entry or entry["calls"] < (min_calls or _MIN_CALLS.get(name, 1)):
            return None
        return Cell(duration(ms := entry["duration_ms"][name]), number=ms)

    return Column(name, read)


def score_columns(entries: list[Entry], field: str = "scores") -> list[Column]:
    """A column for each score that the entries have a summary of in *field*."""

    def column(name: str) -> Column:
        def read(entry: Entry) -> Cell | None:
            if (summary := entry.get(field, {}).get(name)) is None:
                return None
            number = summary.get("pass_rate", summary.get("mean"))
            return Cell(summary_text(summary, entry["runs"]), number=number)

        return Column(name, read)

    names = sorted({name for entry in entries for name in entry.get(field, ())})
    return list(map(column, names[:_MAX_SCORE_COLUMNS]))


def _name(title: str) -> Column:
    return Column(title, lambda entry: entry.get(title) or Cell("(unnamed)", "muted"), False)


_CALLS = figure("calls", "calls")
FAILED_RUNS = figure("failed runs", "failed_runs", tone="error")
_TIMES = [
    _CALLS,
    Column("errors", _errors),
    droppable(figure("retries", "retries", tone="warn"), 2),
    _time("total"),
    _time("p50"),
    droppable(_time("p95"), 1),
    droppable(_time("p99"), 4),
    droppable(_time("max"), 3),
]
_RETURNED = figure("bytes returned", "output_bytes")
_PER_CALL = figure("tokens per call", "tokens_per_call")
_USAGE = [
    figure("input", "input_tokens"),
    figure("output", "output_tokens"),
    droppable(_PER_CALL._replace(title="per call"), 2),
    droppable(figure("cache share", "cache_share", percent), 1),
    droppable(figure("embedded", "embedding_tokens"), 3),
    cost(),
]
_STEP = Column("step", call_name, False)
_MODEL_OR_TOOL = Column("model", lambda entry: entry["tool"] or _name("model").read(entry), False)


def tiles(result: Entry) -> list[tuple[str, str, str]]:
    """The totals: a figure, what it counts, and the name of its metric."""
    total = result["total"]
    counts = {entry["type"]: entry["calls"] for entry in result["types"]}
    judging = result.get("judging", {}).get("calls")
    failed, errors = total["errors"], result.get("errors", total["errors"])
    numbers = (
        (counts.get(MODEL_CALL, 0), "model call", "model calls", "calls"),
        (counts.get(TOOL_CALL, 0), "tool call", "tool calls", "calls"),
        (counts.get(EMBEDDING_CALL), "embedding call", "embedding calls", "calls"),
        (counts.get(RETRIEVAL), "retrieval", "retrievals", "calls"),
        (None if "evaluation" in result["by"] else judging, "judging call", "judging calls", "calls"),
        (errors, "error", "errors", "errors"),
        (failed if failed != errors else None, "failed call", "failed calls", "failed calls"),
        (total["retries"], "retry", "retries", "retries"),
        (total.get("tokens"), "token", "tokens", "tokens"),
    )
    found = [(f"{n:,}", one if n == 1 else many, metric) for n, one, many, metric in numbers if n is not None]
    if "cost_usd" in total:
        found.append((dollars(total["cost_usd"]), "estimated cost", "cost"))
    sums = {"tokens": "tokens", "cost": "cost_usd"}
    return [(marked(total, sums.get(metric, ""), number), noun, metric) for number, noun, metric in found]


def headline(result: Entry) -> list[str]:
    totals = ", ".join(f"{number} {noun}" for number, noun, _ in tiles(result))
    against = [f"Against {extent(result['against'])}"] if "against" in result else []
    return [extent(result), totals, *against]


def extent(result: Entry) -> str:
    when = f", {moment(result['first'])} to {moment(result['last'])} UTC" if "first" in result else ""
    outcomes = ", ".join(f"{count:,} {outcome}" for outcome, count in result.get("outcomes", {}).items())
    return plural(result["runs"], "run") + (f" ({outcomes})" if outcomes else "") + when


def stats_tables(result: Entry) -> list[Table]:
    """The tables that have rows."""
    groups = [group for group in result["groups"] if group["calls"]]
    lacking = Sum.of_entry(result["total"]).notes()
    if "agents" in result:
        names = [_STEP]
        tools, models, embeddings, retrievals = (
            [each for each in groups if each["type"] == kind]
            for kind in (TOOL_CALL, MODEL_CALL, EMBEDDING_CALL, RETRIEVAL)
        )
        scores = [
            {"score": name, "runs": summary["runs"], "result": summary_text(summary, 0)}
            for name, summary in result.get("scores", {}).items()
        ]
        agents = result["agents"] if any(entry["agent"] for entry in result["agents"]) else []
        spending = sorted(_with_usage(models + embeddings + tools), key=lambda entry: -entry.get("tokens", 0))
        tables = [
            table(
                "Scores",
                [text("score", "score"), figure("runs", "runs"), figure("result", "result", str)],
                scores,
            ),
            repeats_table([("", result.get("scores", {}))], ""),
            table("Tools", [_name("tool"), *_TIMES, _RETURNED], tools),
            table("Model requests", [_name("model"), *_TIMES], models),
            table("Embeddings and retrieval", [_STEP, *_TIMES], embeddings + retrievals),
            table("Tokens by model", [_MODEL_OR_TOOL, _CALLS, *_USAGE], spending, lacking),
            table("Tokens by agent", [_name("agent"), _CALLS, *_USAGE], _with_usage(agents)),
        ]
    else:
        names = list(map(_label, result["by"]))
        by = ", ".join(result["by"])
        with_runs = [group for group in result["groups"] if "runs" in group]
        of_runs = [
            figure("runs", "runs"),
            FAILED_RUNS,
            *score_columns(with_runs),
            cost("cost a run", "cost_per_run"),
        ]
        tables = [
            table(f"Runs by {by}", [*names, *of_runs], with_runs),
            repeats_table(((group_name(result, each), each.get("scores", {})) for each in with_runs), by),
            table(f"Calls by {by}", [*names, *_TIMES, _RETURNED], groups),
            table(f"Tokens by {by}", [*names, *_USAGE], _with_usage(groups), lacking),
        ]
    if "input_split" in result:
        tables.append(input_table(result["input_split"]))
    if "judging" in result and "evaluation" not in result["by"]:
        columns = [text("evaluation", "evaluation"), *_TIMES[:4], figure("tokens", "tokens"), cost()]
        note = "Judging is in the totals at the top, and in no other table."
        tables.append(table("Judging", columns, result["judging"]["evaluations"], [note]))
    if "against" in result:
        tables[:0] = _comparison(result, names)
    failures = [figure("errors", "count"), _STEP, run_column("latest run"), text("error", "error")]
    own_errors = result["total"]["errors"] - result.get("judging", {}).get("errors", 0)
    unlisted = own_errors - sum(entry["count"] for entry in result["failures"])
    slowest = [
        figure("duration", "duration_ms", duration),
        _STEP,
        run_column(),
        text("started (UTC)", "ts", moment),
    ]
    tables += [
        table(
            "Failures", failures, result["failures"], [f"And {unlisted:,} of other kinds."] * (unlisted > 0)
        ),
        table(
            "Runs that failed outside any call",
            [figure("runs", "count"), text("name", "name"), *failures[2:]],
            result.get("run_failures", ()),
        ),
        table("Slowest steps", slowest, result["slowest"]),
    ]
    return [each for each in tables if each.rows]


def _label(field: str) -> Column:
    def read(entry: Entry) -> Cell:
        if (value := entry[field]) is None:
            return Cell("(none)", "muted")
        return Cell(as_text(value), run=value if field == "prompt_id" else None)

    return Column(field, read, False)


def _with_usage(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if entry.keys() & {"tokens", "embedding_tokens", "cost_usd"}]


def _comparison(result: Entry, names: list[Column]) -> list[Table]:
    def both(column: Column) -> Column:
        def read(entry: Entry) -> Cell | None:
            sides = [
                column.read(side) if side and side["calls"] else None
                for side in (entry.get("against"), entry)
            ]
            old, new = (side if isinstance(side, Cell) else Cell("-") for side in sides)
            number = old.number if new.number is None else new.number
            return Cell(f"{old.text} → {new.text}", number=number) if any(sides) else None

        return Column(column.title, read)

    def interval(name: str, rank: int) -> Column:
        def read(entry: Entry) -> Cell | None:
            if (change := entry.get("changes", {}).get(name)) is None:
                return None
            return Cell(interval_text(change, duration), number=change["interval"][0])

        return droppable(Column(f"{_FIGURE_NAMES[name]} interval", read), rank)

    def of_runs(change: Entry) -> Cell:
        return Cell(change_text(change), number=change["after"])

    p50, p95 = both(_time("p50", 1)), both(_time("p95"))
    times = [
        *names,
        both(_CALLS),
        p50,
        interval("p50", 1),
        p95,
        interval("p95", 2),
        Column("moved", _verdict, False),
    ]
    outcomes = [*names, both(_TIMES[1]), interval("error_rate", 1), both(_TIMES[2]), both(_PER_CALL)]
    scores = [
        Column("measure", measure_name, False),
        Column("mean (interval)", of_runs),
        Column("moved", lambda change: (Cell("no", "muted"), "rose", "fell")[change["moved"]], False),
    ]
    missing = [f"Against the baseline, {reason}." for reason in result["missing"]]
    whole = [
        f"{call_name(entry).capitalize()}s as a whole: {what_moved(entry) or 'no change beyond chance'}."
        for entry in result["types"]
        if "moved" in entry and entry["calls"]
    ]
    return [
        table("Runs, before → now", scores, result["changes"], missing),
        table("Durations, before → now", times, result["groups"], whole),
        table("Errors and tokens, before → now", outcomes, result["groups"]),
    ]


def group_name(result: Entry, group: Entry) -> str:
    if "agents" in result:
        return call_name(group)
    return ", ".join("(none)" if group[field] is None else as_text(group[field]) for field in result["by"])


def what_moved(entry: Entry) -> str:
    return ", ".join(
        f"{_FIGURE_NAMES[name]} {'rose' if way > 0 else 'fell'}" for name, way in entry["moved"].items()
    )


def _verdict(entry: Entry) -> Cell:
    if "against" not in entry or not entry["calls"]:
        return Cell("new" if entry["calls"] else "gone", "warn")
    ways = entry["moved"].values()
    return Cell(what_moved(entry), "error" if 1 in ways else "ok") if ways else Cell("no", "muted")
