"""The result of `compare` as sentences and tables, for the terminal, Markdown and the page."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..._format import dollars, duration, one_line, plural
from ..markdown import code
from ..records.fields import Entry
from ..scores import number_text, value_text
from ..stats.tables import FAILED_RUNS, score_columns
from ..table import Cell, Column, Table, cost, droppable, figure, table, text
from ..wording import as_text, percent
from .pairing import is_decisive
from .variants import MAX_DIFFS, missing_evidence

_TONES = {"worse": "error", "better": "ok", "as good": "ok", "unclear": "warn", "baseline": "muted"}
_SPENDING: dict[str, tuple[str, Callable[[float], str]]] = {
    "turns": ("turns", number_text),
    "cost_usd": ("cost", dollars),
    "tokens": ("tokens", "{:,.0f}".format),
    "duration_ms": ("time", duration),
}
_VARIANT = text("variant", "variant", as_text)
_MARKDOWN_ROWS = 30  # A pull request's comment holds 65,536 characters.


def conclusions(result: Entry, quote: Callable[[str], str] = str) -> Iterator[tuple[str, str]]:
    """Sentences with their tones. *quote* is applied to the names that came from traces."""
    baseline, *others = result["variants"]
    base = quote(as_text(baseline["variant"]))
    for variant in others:
        name, verdict = quote(as_text(variant["variant"])), variant["verdict"]
        opening = {"as good": "is as good as", "unclear": "is not shown to be as good as"}.get(verdict)
        reasons = "; ".join(_reasons(variant, baseline, quote))
        yield (
            f"{name} {opening or f'is {verdict} than'} {base}{': ' * bool(reasons)}{reasons}.",
            _TONES[verdict],
        )
    if (cheapest := result["cheapest"]) is not None:
        name, share = quote(as_text(cheapest["variant"])), percent(cheapest["share_of_baseline"])
        spending = _SPENDING[cheapest["measure"]][0]
        if cheapest["variant"] == baseline["variant"]:
            yield f"No variant is as good as {base} and cheaper.", ""
        else:
            yield (
                f"The cheapest that is as good is {name}, at {share} of {base}'s {spending}.",
                "ok",
            )


def _reasons(variant: Entry, baseline: Entry, quote: Callable[[str], str]) -> Iterator[str]:
    verdict = variant["verdict"]
    quality = [change for change in variant["changes"] if change["kind"] != "spending"]
    for change in quality:
        if is_decisive(change, verdict) or (verdict == "unclear" and change["direction"] == "worse"):
            way, back = ("rose", "fell") if change["after"] > change["before"] else ("fell", "rose")
            said = f"{'failed runs' if change['kind'] == 'outcome' else quote(change['measure'])} {way}"
            if number := change.get(f"{change['direction']}_cases"):
                said += f" in {plural(number, 'case')}"
            if verdict != "unclear" and change["test"] != "beyond chance":  # The other ground for a verdict.
                said += f" and {back} in none"
            yield f"{said} ({_test(change)})"
    if verdict == "unclear" and (missing := missing_evidence(variant, baseline)):
        yield missing


def _test(change: Entry) -> str:
    p = "p < 0.001" if change["p"] < 0.001 else f"p = {change['p']:.2g}"
    return str(change["test"]) + (f", {p}" if change["test"].endswith("chance") else "")


def compare_tables(result: Entry) -> list[Table]:
    """The tables that have rows: the variants, the tests, and the cases that got worse and better."""
    variants = result["variants"]
    columns = [
        _VARIANT,
        figure("runs", "runs"),
        *score_columns(variants, "score_details"),
        FAILED_RUNS._replace(title="failed"),
        droppable(figure("turns", "turns_per_run", number_text), 3),
        cost("cost", "cost_per_run"),
        droppable(figure("tokens", "tokens_per_run"), 1),
        droppable(figure("time", "duration_ms_per_run", duration), 2),
        Column("verdict", lambda entry: Cell(entry["verdict"], _TONES[entry["verdict"]]), False),
    ]
    notes = ["Turns, cost, tokens and time are means per run, without the judging."]
    if not any("cost_per_run" in variant for variant in variants):
        notes.append("No cost is known; `otel-agent-report prices` starts a price file.")
    if judging := sum(variant.get("judging_cost_usd", 0) for variant in variants):
        notes.append(f"Judging cost {dollars(judging)} in all.")
    notes += [f"Left out: {plural(count, 'run')} {reason}." for reason, count in result["left_out"].items()]
    tables = [
        table("Variants", columns, variants, [" ".join(notes)]),
        _tests(result),
        _cases("Cases that got worse", result, result["regressions"]),
        _cases("Cases that got better", result, result["improvements"]),
    ]
    return [each for each in tables if each.rows]


def _writer(result: Entry, measure: str, kind: str = "score") -> Callable[[float], str]:
    if kind == "spending":
        return _SPENDING[measure][1]
    summaries = [each["score_details"][measure] for each in result["variants"] if measure in each["scores"]]
    return number_text if kind == "score" and any("mean" in each for each in summaries) else percent


def _tests(result: Entry) -> Table:
    def title(change: Entry) -> str:
        return _SPENDING[change["measure"]][0] if change["kind"] == "spending" else str(change["measure"])

    def means(change: Entry) -> str:
        write = _writer(result, change["measure"], change["kind"])
        return f"{write(change['before'])} → {write(change['after'])}"

    def test(change: Entry) -> Cell:
        is_real = change["test"] == "beyond chance"
        return Cell(
            _test(change), _TONES.get(change["direction"], "") if is_real else "muted", number=change["p"]
        )

    changes = [
        change | {"variant": variant["variant"]}
        for variant in result["variants"]
        for change in variant["changes"]
        if change["test"] != "no difference"
    ]
    columns = [
        _VARIANT,
        Column("measure", title, False),
        Column("mean", means),
        droppable(figure("cases worse", "worse_cases"), 1),
        droppable(figure("better", "better_cases"), 1),
        Column("test", test, False),
    ]
    is_paired = all(change["cases"] for change in changes)
    note = f"Runs are paired by {result['case']}."
    note += "" if is_paired else " A variant with no case in common with the baseline is tested unpaired."
    return table("Against the baseline", columns, changes, [note])


def _cases(title: str, result: Entry, entries: list[Entry]) -> Table:
    writers = {name: _writer(result, name) for name in {entry["score"] for entry in entries}}

    def values(entry: Entry) -> str:
        write, words = (
            writers[entry["score"]],
            ("no", "yes") if entry["score"] == "failed" else ("fail", "pass"),
        )
        return " → ".join(
            words[int(value)] if write is percent and value in (0, 1) else write(value)
            for value in (entry["before"], entry["after"])
        )

    def run(at: int) -> Callable[[Entry], Cell]:
        def read(entry: Entry) -> Cell:
            run_id, place = entry["runs"][at], entry.get("first_difference") or {}
            return Cell(run_id, run=run_id, step=place["step_id"] if place.get("run") == run_id else None)

        return read

    columns = [
        text("case", "case", lambda case: one_line(as_text(case), 80)),
        _VARIANT,
        text("score", "score"),
        Column("change", values, False),
        droppable(Column("baseline run", run(0), False), 2),
        droppable(Column("run", run(1), False), 1),
        text("first difference", "first_difference", _difference),
    ]
    note = f"The first difference is found for the {MAX_DIFFS} largest changes; use `diff` for the rest."
    return table(title, columns, entries, [note] * (len(entries) > MAX_DIFFS))


def _difference(place: Entry) -> str:
    step = f"{place['kind']} {place['name']}"
    if "only_in" in place:
        return f"{step} is only in the {place['only_in']}"
    return f"{step}, {place['field']}: {place['before'] or '(none)'} → {place['after'] or '(none)'}"


def markdown(result: Entry) -> str:
    """For a pull request. Text from traces is set as code, so that it cannot link, mention or format."""

    def cell(text: str, is_ours: bool) -> str:
        return text if is_ours or not text else code(text, 200).replace("|", "\\|")

    blocks = ["\n".join(f"- {sentence}" for sentence, _ in conclusions(result, code))]
    scores = {name for variant in result["variants"] for name in variant["scores"]}
    for each in compare_tables(result):
        titles = [column.title for column in each.columns]
        are_ours = [
            title not in scores and (column.is_figure or title in ("verdict", "test", "change"))
            for title, column in zip(titles, each.columns, strict=True)
        ]
        lines = [
            [cell(title, title not in scores) for title in titles],
            ["--:" if column.is_figure else "---" for column in each.columns],
            *(
                [cell(one.text, ours) for one, ours in zip(row, are_ours, strict=True)]
                for row in each.rows[:_MARKDOWN_ROWS]
            ),
        ]
        more = len(each.rows) - _MARKDOWN_ROWS
        blocks += [f"### {each.title}", "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        blocks += [*[f"And {more:,} more."] * (more > 0), *each.notes]
    return "\n\n".join(blocks) + "\n"


class GridRow(NamedTuple):
    case: str
    cells: list[tuple[str, list[Cell]]]  # For each variant: "worse", "better" or "", and its runs.


def grid(result: Entry) -> list[GridRow]:
    """Cases by variants, the changed cases first."""
    marks = {
        (as_text(entry["case"]), as_text(entry["variant"])): mark
        for mark, key in (("better", "improvements"), ("worse", "regressions"))
        for entry in result[key]
    }
    names = [as_text(variant["variant"]) for variant in result["variants"]]
    rows = [
        GridRow(
            row["case"],
            [
                (marks.get((row["case"], name), ""), list(map(_trial_cell, trials)))
                for name, trials in zip(names, row["runs"], strict=True)
            ],
        )
        for row in result["cases"]
    ]
    return sorted(rows, key=lambda row: min(("worse", "better", "").index(mark) for mark, _ in row.cells))


def _trial_cell(trial: Entry) -> Cell:
    scores = trial.get("scores", {})
    words = [f"{name} " * (len(scores) > 1) + value_text(value) for name, value in scores.items()]
    verdicts = [value for value in scores.values() if isinstance(value, bool)]
    tone = "error" if trial["failed"] or not all(verdicts) else "ok" if verdicts else "neutral"
    said = ", ".join(["run failed"] * trial["failed"] + words) or "ran"
    return Cell(said, tone, trial["prompt_id"], trial.get("step_id"))
