"""The result of `compare` as sentences and tables, for the terminal, Markdown and the page."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from ..._format import dollars, one_line, plural
from ...model.sums import Sum
from ..diff.lines import action_text
from ..markdown import code
from ..records.fields import Entry
from ..scores import is_bad, repeats_table, value_text
from ..stats.tables import FAILED_RUNS, score_columns
from ..table import Cell, Column, Table, droppable, figure, table, text
from ..wording import FIGURES, as_text, number_text, percent
from .sentences import evidence, interval_text, measure_name, writer
from .trials import ORIGINAL
from .variants import MAX_DIFFS

_VERDICTS = {
    "worse": ("is worse than", "error"),
    "better": ("is better than", "ok"),
    "as good": ("is as good as", "ok"),
    "unclear": ("is not shown to be as good as", "warn"),
    "unknown": ("cannot be judged against", "warn"),
    "baseline": ("", "muted"),
}
_SPENDING = FIGURES | {"turns": FIGURES["model_calls"]}
_VARIANT = text("variant", "variant", as_text)
_MARKDOWN_ROWS = 30  # A pull request's comment holds 65,536 characters.


def conclusions(result: Entry, quote: Callable[[str], str] = str) -> Iterator[tuple[str, str]]:
    """Sentences with their tones. *quote* is applied to the names that came from traces."""
    base = quote(as_text(result["baseline"]))
    for variant in result["variants"][1:]:
        verdict = variant["verdict"]
        words, tone = _VERDICTS[verdict]
        shown = (verdict, "better") if verdict == "unclear" else (verdict,)
        reasons = [
            f"{measure_name(change, quote)} {evidence(change)}"
            for change in variant["changes"]
            if change["kind"] != "spending" and change["verdict"] in shown
        ]
        reasons += map(quote, variant["missing"])
        reasons += [f"not judged: {quote(each)}" for each in variant["unjudged"]]
        within = f" within {percent(result['margin'])}" if verdict == "as good" else ""
        yield f"{quote(as_text(variant['variant']))} {words} {base}{within}: {'; '.join(reasons)}.", tone
    yield _advice(result, base, quote)


def _advice(result: Entry, base: str, quote: Callable[[str], str]) -> tuple[str, str]:
    said = [] if result["best"] is None else [f"The best is {quote(as_text(result['best']))}."]
    cheapest = result["cheapest"]
    if cheapest and cheapest["variant"] != result["baseline"]:
        measure = cheapest["measure"]
        variant = next(each for each in result["variants"] if each["variant"] == cheapest["variant"])
        both = Sum.total(map(Sum.of_entry, (result["variants"][0], variant)))
        share = both.mark(measure, percent(cheapest["share_of_baseline"]))
        saving = [each for each in variant["changes"] if each["measure"] == measure][-1]
        doubt = ", a saving that chance can explain" * (saving["verdict"] != "better")
        said.append(
            f"The cheapest that is as good is {quote(as_text(cheapest['variant']))}, "
            f"at {share} of {base}'s {_SPENDING[measure].short}{doubt}."
        )
    if said:
        return " ".join(said), "ok"
    verdicts = {each["verdict"] for each in result["variants"]}
    if "unclear" in verdicts and result["margin"] is None:
        return (
            f"No variant is shown to be better than {base}. "
            "To ask whether one is as good, give a --margin: the loss that you would accept.",
            "",
        )
    return f"No variant is shown to be better than {base}, or as good and cheaper.", ""


def compare_tables(result: Entry) -> list[Table]:
    """The tables that have rows: the variants, the tests, and the cases that got worse and better."""
    variants = result["variants"]
    columns = [
        _VARIANT,
        figure("runs", "runs"),
        *score_columns(variants, "score_details"),
        FAILED_RUNS._replace(title="failed"),
        *(_per_run(*each) for each in (("turns", 3), ("cost_usd", 0), ("tokens", 1), ("duration_ms", 2))),
        Column("verdict", lambda entry: Cell(entry["verdict"], _VERDICTS[entry["verdict"]][1]), False),
    ]
    notes = ["Turns, cost, tokens and time are means per run, without the judging."]
    notes += Sum.total(map(Sum.of_entry, variants)).notes()
    if judging := sum(variant.get("judging_cost_usd", 0) for variant in variants):
        notes.append(f"Judging cost {dollars(judging)} in all.")
    notes += [f"Left out: {plural(count, 'run')} {reason}." for reason, count in result["left_out"].items()]
    tables = [
        table("Variants", columns, variants, [" ".join(notes)]),
        repeats_table(((as_text(each["variant"]), each["score_details"]) for each in variants), "variant"),
        _tests(result),
        _cases("Cases that got worse", result, result["regressions"]),
        _cases("Cases that got better", result, result["improvements"]),
    ]
    return [each for each in tables if each.rows]


def _per_run(measure: str, drop_rank: int) -> Column:
    _, title, write = _SPENDING[measure]
    return droppable(figure(title, f"{measure.removesuffix('_usd')}_per_run", write), drop_rank)


def _tests(result: Entry) -> Table:
    def written(change: Entry) -> tuple[str, Callable[[float], str]]:
        is_spending = change["kind"] == "spending"
        return _SPENDING[change["measure"]][1:] if is_spending else (measure_name(change), number_text)

    def means(change: Entry) -> Cell:
        write = writer(change, written(change)[1])
        texts = (
            "≈" * (change["kind"] == "spending" and Sum.of_entry(side).is_approximate(change["measure"]))
            + write(change[key])
            for side, key in ((result["variants"][0], "before"), (change["of"], "after"))
        )
        is_partial = change["cases"] < max(each["cases"] for each in change["of"]["changes"])
        extent = f" in {plural(change['cases'], 'case')}" * is_partial
        return Cell(" → ".join(texts) + extent, number=change["after"] - change["before"])

    def interval(change: Entry) -> Cell:
        return Cell(interval_text(change, written(change)[1]), number=change["interval"][0])

    def verdict(change: Entry) -> Cell:
        said = change["verdict"]
        if change["kind"] == "spending":
            said = {"better": "lower", "worse": "higher"}.get(said, said)
        return Cell(said, "muted" if said == "unclear" else _VERDICTS[change["verdict"]][1])

    changes = [
        change | {"variant": variant["variant"], "of": variant}
        for variant in result["variants"]
        for change in variant["changes"]
        if change["test"] != "no difference" or change["kind"] == "score"
    ]
    columns = [
        _VARIANT,
        Column("measure", lambda change: written(change)[0], False),
        Column("mean", means),
        Column("interval", interval),
        droppable(figure("cases worse", "worse_cases"), 1),
        droppable(figure("better", "better_cases"), 1),
        Column("verdict", verdict, False),
    ]
    paired = {bool(change["cases"]) for change in changes}
    notes = [f"Runs are paired by {result['case']}."] * (True in paired)
    if result["case"] == ORIGINAL:
        notes.append("If the originals were chosen because they failed, some replays pass by chance alone.")
    if False in paired:
        notes.append("A variant that shares no suite of cases with the baseline is judged unpaired.")
    return table("Against the baseline", columns, changes, [" ".join(notes)])


def _cases(heading: str, result: Entry, entries: list[Entry]) -> Table:
    summaries = [each for variant in result["variants"] for each in variant["score_details"].items()]
    numbers = {name for name, summary in summaries if "mean" in summary}

    def values(entry: Entry) -> Cell:
        name, sides = entry["score"], (entry["before"], entry["after"])
        texts = list(map(number_text if name in numbers else percent, sides))
        if name not in numbers and {*sides} <= {0, 1}:
            texts = [value_text(name, bool(side), ["failed", *result["lower_is_better"]]) for side in sides]
        return Cell(" → ".join(texts), number=sides[1] - sides[0])

    def run(at: int) -> Callable[[Entry], Cell | None]:
        def read(entry: Entry) -> Cell | None:
            run_id, place = entry["runs"][at], entry.get("first_difference") or {}
            steps = place.get("steps", (None, None))[at], entry.get("steps", (None, None))[at]
            return run_id and Cell(run_id, run=run_id, step=steps[0] or steps[1])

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
    return table(heading, columns, entries, [note] * (len(entries) > MAX_DIFFS))


def _difference(place: Entry) -> str:
    step = f"{place['kind']} {place['name']}"
    if "action" in place:
        crash = f"; {one_line(place['error'], 200)}" if "error" in place else ""
        return action_text(place["action"], "the baseline", "it") + crash
    if "error" in place:
        return f"{step} failed{' in the baseline' * bool(place['before'])}: {one_line(place['error'], 200)}"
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
            title not in scores and (column.is_figure or title in ("verdict", "change"))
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
                (marks.get((row["case"], name), ""), [_trial_cell(result, trial) for trial in trials])
                for name, trials in zip(names, row["runs"], strict=True)
            ],
        )
        for row in result["cases"]
    ]
    return sorted(rows, key=lambda row: min(("worse", "better", "").index(mark) for mark, _ in row.cells))


def _trial_cell(result: Entry, trial: Entry) -> Cell:
    scores, lower = trial["scores"], result["lower_is_better"]
    words = [
        f"{name} " * (len(scores) > 1 or name in lower) + value_text(name, value, lower)
        for name, value in scores.items()
    ]
    verdicts = [not is_bad(name, value, lower) for name, value in scores.items() if isinstance(value, bool)]
    tone = "error" if trial["failed"] or not all(verdicts) else "ok" if verdicts else "neutral"
    said = ", ".join(["run failed"] * trial["failed"] + words) or "ran"
    return Cell(said, tone, trial["prompt_id"], trial.get("step_id"))
