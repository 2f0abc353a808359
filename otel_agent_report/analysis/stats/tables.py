"""The result of `stats` as tables and sentences."""

from ..._format import dollars, duration, plural
from ..records.parse import MODEL_CALL, TOOL_CALL
from ..table import Cell, Column, Entry, Table, figure, run_column, spare, table, text
from ..wording import as_text, call_name, moment, percent

_WORDS = {"p50": "p50", "p95": "p95", "error_rate": "error rate"}


def _errors(entry: Entry) -> Cell | str:
    return Cell(f"{entry['errors']:,} ({percent(entry['error_rate'])})", "error") if entry["errors"] else "0"


def _time(name: str) -> Column:
    return figure(name, "duration_ms", lambda times: duration(times[name]))


def _name(title: str) -> Column:
    return Column(title, lambda entry: entry.get(title) or Cell("(unnamed)", "muted"), False)


_CALLS = figure("calls", "calls")
_RETRIES = Column("retries", lambda entry: Cell(f"{entry['retries']:,}", "warn" if entry["retries"] else ""))
_TIMES = [
    _CALLS,
    Column("errors", _errors),
    spare(_RETRIES, 2),
    _time("total"),
    _time("p50"),
    spare(_time("p95"), 1),
    spare(_time("p99"), 4),
    spare(_time("max"), 3),
]
_RETURNED = figure("bytes returned", "output_bytes")
_PER_CALL = figure("tokens per call", "tokens_per_call")
_USAGE = [
    figure("input", "input_tokens"),
    figure("output", "output_tokens"),
    spare(_PER_CALL._replace(title="per call"), 2),
    spare(figure("cache share", "cache_share", percent), 1),
    figure("est. cost", "cost_usd", dollars),
]
_STEP = Column("step", call_name, False)
_SPENDER = Column("model", lambda entry: entry["tool"] or _name("model").read(entry), False)


def tiles(result: Entry) -> list[tuple[str, str, str]]:
    """The totals: a figure, what it counts, and the name of its metric."""
    total = result["total"]
    counts = {entry["type"]: entry["calls"] for entry in result["types"]}
    numbers = (
        (counts.get(MODEL_CALL, 0), "model call", "model calls", "calls"),
        (counts.get(TOOL_CALL, 0), "tool call", "tool calls", "calls"),
        (total["errors"], "error", "errors", "errors"),
        (total["retries"], "retry", "retries", "retries"),
        (total.get("tokens"), "token", "tokens", "tokens"),
    )
    found = [(f"{n:,}", one if n == 1 else many, metric) for n, one, many, metric in numbers if n is not None]
    return found + ([(dollars(total["cost_usd"]), "estimated cost", "cost")] if "cost_usd" in total else [])


def headline(result: Entry) -> list[str]:
    totals = ", ".join(f"{number} {noun}" for number, noun, _ in tiles(result))
    return [
        extent(result),
        totals,
        *([f"Against {extent(result['against'])}"] if "against" in result else []),
    ]


def extent(result: Entry) -> str:
    when = f", {moment(result['first'])} to {moment(result['last'])} UTC" if "first" in result else ""
    return plural(result["runs"], "run") + when


def stats_tables(result: Entry) -> list[Table]:
    """Those with rows."""
    groups = [group for group in result["groups"] if group["calls"]]
    lacking = _lacking(result["total"])
    if "agents" in result:
        names = [_STEP]
        tools, models = (
            [each for each in groups if each["type"] == kind] for kind in (TOOL_CALL, MODEL_CALL)
        )
        agents = result["agents"] if any(entry["agent"] for entry in result["agents"]) else []
        spending = sorted(_with_usage(models + tools), key=lambda entry: -entry.get("tokens", 0))
        tables = [
            table("Tools", [_name("tool"), *_TIMES, _RETURNED], tools),
            table("Model requests", [_name("model"), *_TIMES], models),
            table("Tokens by model", [_SPENDER, _CALLS, *_USAGE], spending, lacking),
            table("Tokens by agent", [_name("agent"), _CALLS, *_USAGE], _with_usage(agents)),
        ]
    else:
        names = list(map(_label, result["by"]))
        by = ", ".join(result["by"])
        tables = [
            table(f"Calls by {by}", [*names, *_TIMES, _RETURNED], groups),
            table(f"Tokens by {by}", [*names, *_USAGE], _with_usage(groups), lacking),
        ]
    if "against" in result:
        tables[:0] = _comparison(result, names)
    failures = [figure("errors", "count"), _STEP, run_column("latest run"), text("error", "error")]
    untold = result["total"]["errors"] - sum(entry["count"] for entry in result["failures"])
    slowest = [
        figure("duration", "duration_ms", duration),
        _STEP,
        run_column(),
        text("started (UTC)", "ts", moment),
    ]
    tables += [
        table("Failures", failures, result["failures"], [f"And {untold:,} of other kinds."] * (untold > 0)),
        table("Slowest steps", slowest, result["slowest"]),
    ]
    return [each for each in tables if each.rows]


def _label(field: str) -> Column:
    return Column(
        field,
        lambda entry: (
            Cell("(none)", "muted")
            if entry[field] is None
            else Cell(as_text(entry[field]), run=entry[field] if field == "prompt_id" else None)
        ),
        False,
    )


def _with_usage(entries: list[Entry]) -> list[Entry]:
    return [entry for entry in entries if "tokens" in entry or "cost_usd" in entry]


def _lacking(total: Entry) -> list[str]:
    notes = []
    if number := total.get("calls_without_usage"):
        notes.append(f"The tokens leave out {plural(number, 'model call')} with no usage.")
    if "cost_usd" in total and (number := total.get("calls_without_cost")):
        notes.append(f"The cost leaves out {plural(number, 'model call')} with no price.")
    return notes


def _comparison(result: Entry, names: list[Column]) -> list[Table]:
    def both(column: Column) -> Column:
        def read(entry: Entry) -> str | None:
            sides = [
                column.read(side) if side and side["calls"] else None
                for side in (entry.get("against"), entry)
            ]
            texts = [side.text if isinstance(side, Cell) else side or "-" for side in sides]
            return " → ".join(texts) if any(sides) else None

        return Column(column.title, read)

    times = [*names, *map(both, (_CALLS, _time("p50"), _time("p95"))), Column("moved", _verdict, False)]
    outcomes = [*names, *map(both, (*_TIMES[1:3], _PER_CALL))]
    whole = [
        f"{call_name(entry).capitalize()}s as a whole: {what_moved(entry) or 'no change beyond chance'}."
        for entry in result["types"]
        if "moved" in entry and entry["calls"]
    ]
    return [
        table("Durations, before → now", times, result["groups"], whole),
        table("Errors and tokens, before → now", outcomes, result["groups"]),
    ]


def group_name(result: Entry, group: Entry) -> str:
    if "agents" in result:
        return call_name(group)
    return ", ".join("(none)" if group[field] is None else as_text(group[field]) for field in result["by"])


def what_moved(entry: Entry) -> str:
    return ", ".join(
        f"{_WORDS[name]} {'rose' if way > 0 else 'fell'}" for name, way in entry["moved"].items()
    )


def _verdict(entry: Entry) -> Cell:
    if "against" not in entry or not entry["calls"]:
        return Cell("new" if entry["calls"] else "gone", "warn")
    ways = entry["moved"].values()
    return Cell(what_moved(entry), "error" if 1 in ways else "ok") if ways else Cell("no", "muted")


def stake(finding: Entry) -> str:
    parts = [duration(finding["ms_at_stake"])] if "ms_at_stake" in finding else []
    parts += [plural(finding["tokens_at_stake"], "token")] if "tokens_at_stake" in finding else []
    return f"{' and '.join(parts)} at stake" if parts else ""
