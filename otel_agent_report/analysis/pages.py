"""The commands' answers as pages. `*_html` gives a page as text, and `*_page` writes it."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._format import duration, escape_control_chars, one_line, plural
from ..load.runs import StrPath
from ..model.signals import LIMIT_SIGNALS
from ..model.step import OPEN_OUTCOMES
from ..model.sums import Sum
from ..render import shell
from ..render.metrics import METRICS
from ..store.folder import PAGE
from .compare import tables as compare_tables
from .compare.variants import compare
from .diff import lines as diff_lines
from .findings.evidence import stake
from .findings.ranking import findings, findings_of
from .records.fields import Entry
from .records.selection import Selection, select
from .records.source import Source, Sources, as_source, choose_counted
from .sessions import session
from .stats import tables as stats_tables
from .stats.summary import stats_of
from .stats.timeline import charts
from .wording import as_text, moment

Link = Callable[..., str | None]  # From a run id, and maybe a step id, to the address of its page.
_MAX_ROWS = 200
_MAX_BARS = 10
_MAX_GRID_CELLS = 6_000
_MAX_DIFF_LINES = 5_000
_MAX_CONDITION_CHARS = 120


def stats_page(source: Sources, path: StrPath, **options: Any) -> Entry:
    """Write the figures of `stats`, with charts and findings, to the page *path*, and return them."""
    source = as_source(source, options.pop("prices", None))
    html, result = stats_html(source, _linker(path, _run_folders(source)), **options)
    _write(path, html)
    return result


def compare_page(source: Sources, path: StrPath, **options: Any) -> Entry:
    """Write the result of `compare`, with a grid of cases by variants, to the page *path*, and return it."""
    source = as_source(source)
    html, result = compare_html(source, _linker(path, _run_folders(source)), **options)
    _write(path, html)
    return result


def diff_page(result: Entry, path: StrPath, *, everything: bool = False) -> None:
    """Write the *result* of `diff` to the page *path*. *everything* adds noise and equal steps."""
    folders = {
        f"{side} {run_id}": os.path.join(os.path.dirname(result[side]["path"]), run_id)
        for side in "ab"
        for run_id in result[side].get("resumed_by", ())
    } | {f"{side} {result[side]['id']}": result[side]["path"] for side in "ab"}
    _write(path, diff_html(result, _linker(path, folders), everything=everything))


def stats_html(
    source: Sources,
    link: Link,
    *,
    by: str | Sequence[str] = (),
    against: Sources | Selection | None = None,
    with_findings: bool = True,
    words: Sequence[str] = (),
    **chosen: Any,
) -> tuple[str, Entry]:
    """The page, and the result of `stats`. *words* are those of a search, whose runs `where` lists."""
    source, selection = choose_counted(source, **chosen)
    result, selection = stats_of(source, selection, by, against)
    html = _render(
        "stats.html",
        link,
        result=result,
        headline=stats_tables.headline(result),
        conditions=_conditions(selection, words),
        tiles=stats_tables.tiles(result),
        gaps=Sum.of_entry(result["total"]).notes(),
        tables=stats_tables.stats_tables(result),
        charts=charts(result, source.selected(selection)),
        bars=_time_bars(result),
        findings=findings_of(source, selection)["findings"] if with_findings else None,
        metrics=METRICS,
    )
    return html, result


def findings_html(source: Source, link: Link, *, words: Sequence[str] = (), **chosen: Any) -> str:
    result = findings(source, **chosen)
    return _render("findings.html", link, result=result, conditions=_conditions(select(**chosen), words))


def compare_html(
    source: Sources, link: Link, *, words: Sequence[str] = (), **options: Any
) -> tuple[str, Entry]:
    """The page, and the result of `compare` with these *options*."""
    result = compare(source, **options)
    variants, grid = result["variants"], compare_tables.grid(result)
    counts = {"run": sum(each["runs"] for each in variants), "case": len(grid), "variant": len(variants)}
    html = _render(
        "compare.html",
        link,
        result=result,
        extent=", ".join(plural(count, noun) for noun, count in counts.items() if count),
        conditions=_conditions(select(where=options.get("where")), words),
        conclusions=list(compare_tables.conclusions(result)),
        tables=compare_tables.compare_tables(result),
        variants=[as_text(variant["variant"]) for variant in variants],
        grid=grid[: _MAX_GRID_CELLS // len(variants)],
    )
    return html, result


def diff_html(result: Entry, link: Link, *, everything: bool = False) -> str:
    """*link* gets each run's id after its side, as in "a 4bf9...", since the sides may share an id."""
    lines = list(diff_lines.lines(result, everything=everything))
    return _render(
        "diff.html",
        link,
        result=result,
        summary=diff_lines.summary(result),
        totals=diff_lines.totals(result),
        lines=lines[:_MAX_DIFF_LINES],
        more_lines=max(len(lines) - _MAX_DIFF_LINES, 0),
    )


def session_html(source: Source, link: Link, session_id: str) -> str:
    """The runs of a session as one conversation."""
    result = session(source, session_id)
    turns = [source.runs[entry["prompt_id"]] | entry for entry in result["runs"]]
    total = Sum.total(map(Sum.of_entry, turns)).as_entry()
    total["duration_ms"] = sum(turn["duration_ms"] for turn in turns)
    total["outcome"] = next((turn["outcome"] for turn in turns if turn["outcome"] in OPEN_OUTCOMES), None)
    return _render(
        "session.html",
        link,
        session_id=result["session_id"],
        turns=[
            (turn, _hit_a_limit(source.rows[turn["prompt_id"]]), _figures(turn), _counted(turn["tools"]))
            for turn in turns
        ],
        figures=_figures(total),
    )


def problem_html(message: str) -> str:
    """Says why a question has no answer."""
    return _render("problem.html", lambda *_: None, message=message[:1].upper() + message[1:])


def _time_bars(result: Entry) -> list[tuple[str, Entry, float]]:
    """The groups that took longest, each with its name and its bar's length in percent."""
    timed = [(group["duration_ms"]["total"], group) for group in result["groups"] if "duration_ms" in group]
    timed = sorted(timed, key=lambda pair: -pair[0])[:_MAX_BARS]
    longest = max((ms for ms, _ in timed), default=0) or 1
    return [(stats_tables.group_name(result, each), each, round(100 * ms / longest, 2)) for ms, each in timed]


def _hit_a_limit(row: Entry) -> bool:
    return row["outcome"] == "ok" and any(name in row.get("signals", ()) for name in LIMIT_SIGNALS)


def _figures(entry: Entry) -> list[str]:
    total = Sum.of_entry(entry)
    sums = filter(None, [total.text("tokens", "{:,} tokens".format), total.text("cost_usd")])
    return ["≥" * (entry["outcome"] in OPEN_OUTCOMES) + duration(entry["duration_ms"]), *sums]


def _counted(names: list[str]) -> list[str]:
    return [name + f" ×{count:,}" * (count > 1) for name, count in Counter(names).items()]


def _conditions(selection: Selection, words: Sequence[str]) -> str:
    stated = [str(each) for each in selection.conditions if not (words and each.field == "run.prompt_id")]
    clauses = {"matching": [f"“{word}”" for word in words], "where": stated}
    return "".join(
        f", {lead} {' and '.join(one_line(text, _MAX_CONDITION_CHARS) for text in texts)}"
        for lead, texts in clauses.items()
        if texts
    )


def _render(template: str, link: Link, **values: Any) -> str:
    values |= {"link": link, "max_rows": _MAX_ROWS, "made": f"{datetime.now(UTC):%Y-%m-%d %H:%M:%S}"}
    values |= {each.__name__: each for each in (duration, moment, one_line, plural, stake)}
    return escape_control_chars(shell.render(template, ["answers.css"], "answers/main.js", **values))


def _run_folders(source: Source) -> dict[str, str]:
    return {run_id: os.path.join(row["folder"], run_id) for run_id, row in source.rows.items()}


def _linker(path: StrPath, folders: dict[str, str]) -> Link:
    """Links are relative to *path*, so that the page can travel with the report folder."""
    start = os.path.dirname(os.path.realpath(path))

    @cache
    def address_of(folder: str) -> str:
        try:
            return quote(os.path.relpath(os.path.realpath(folder), start).replace(os.sep, "/"))
        except ValueError:  # On another drive.
            return Path(folder).as_uri()

    def link(run: str | None, step: object = None) -> str | None:
        if run not in folders or not os.path.isfile(os.path.join(folders[run], PAGE)):
            return None
        parent, name = os.path.split(folders[run])
        return f"{address_of(parent)}/{quote(name)}/{PAGE}" + (f"#step={quote(str(step))}" if step else "")

    return link


def _write(path: StrPath, html: str) -> None:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(html, encoding="utf-8", newline="\n")
