"""The offline pages of `stats` and `diff`. They need no script."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from .._format import duration, inert, one_line
from ..load.runs import StrPath
from ..render import shell
from ..render.metrics import METRICS
from ..store.folder import PAGE
from .diff import lines as diff_lines
from .findings.ranking import diagnose
from .records.selection import When, Where, select
from .records.source import Sources, as_source
from .stats import tables as stats_tables
from .stats.summary import figure_out
from .stats.timeline import Timeline
from .table import Entry

_MAX_ROWS = 200
_MAX_BARS = 10
_MAX_DIFF_LINES = 5_000


def stats_page(
    source: Sources,
    path: StrPath,
    *,
    by: str | Sequence[str] = (),
    since: When = None,
    until: When = None,
    where: Where = None,
    against: Sources | None = None,
) -> dict[str, Any]:
    """Write the figures of `stats`, with charts and findings, to the page *path*, and return them."""
    source, selection = as_source(source), select(since, until, where)
    timeline, found = Timeline(), dict[str, Any]()
    result = figure_out(
        source,
        selection,
        by,
        against,
        lambda batches: found.update(diagnose(source, map(timeline.add, batches))),
    )
    timed = sorted(
        (group for group in result["groups"] if "duration_ms" in group),
        key=lambda group: -group["duration_ms"]["total"],
    )[:_MAX_BARS]
    longest = max((group["duration_ms"]["total"] for group in timed), default=0) or 1
    bars = [
        (
            stats_tables.group_name(result, group),
            group,
            round(100 * group["duration_ms"]["total"] / longest, 2),
        )
        for group in timed
    ]
    folders = {run_id: os.path.join(row["folder"], run_id) for run_id, row in source.rows.items()}
    conditions = [
        f"{each.field}{'!' * each.negated}={' or '.join(sorted(each.values))}"
        for each in selection.conditions
    ]
    _write(
        path,
        "stats.html",
        result=result,
        headline=stats_tables.headline(result),
        conditions=conditions,
        tiles=stats_tables.tiles(result),
        tables=stats_tables.stats_tables(result),
        charts=timeline.charts(),
        bars=bars,
        findings=found["findings"],
        stake=stats_tables.stake,
        metrics=METRICS,
        link=_linker(path, folders),
    )
    return result


def diff_page(result: Entry, path: StrPath, *, everything: bool = False) -> None:
    """Write the *result* of `diff` to the page *path*. *everything* adds noise and equal steps."""
    lines = list(diff_lines.lines(result, everything=everything))
    folders = {
        f"{side} {run_id}": os.path.join(os.path.dirname(result[side]["path"]), run_id)
        for side in "ab"
        for run_id in result[side].get("resumed_by", ())
    } | {f"{side} {result[side]['id']}": result[side]["path"] for side in "ab"}
    _write(
        path,
        "diff.html",
        result=result,
        summary=diff_lines.summary(result),
        totals=diff_lines.totals(result),
        lines=lines[:_MAX_DIFF_LINES],
        more_lines=max(len(lines) - _MAX_DIFF_LINES, 0),
        link=_linker(path, folders),
    )


def _linker(path: StrPath, folders: dict[str, str]) -> Callable[..., str | None]:
    def link(run: str | None, step: object = None) -> str | None:
        """Relative, so that the page can travel with the report folder."""
        if run not in folders or not os.path.isfile(page := os.path.join(folders[run], PAGE)):
            return None
        try:
            start = os.path.dirname(os.path.realpath(path))
            address = quote(os.path.relpath(os.path.realpath(page), start).replace(os.sep, "/"))
        except ValueError:  # On another drive.
            address = Path(page).as_uri()
        return f"{address}#step={quote(str(step))}" if step else address

    return link


def _write(path: StrPath, template: str, **values: Any) -> None:
    values |= {"duration": duration, "one_line": one_line, "max_rows": _MAX_ROWS}
    text = inert(shell.render(template, ["answers.css"], **values))
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text, encoding="utf-8", newline="\n")
