"""The text of templates/fallback.html, which a page shows where its script is blocked."""

import re
import time
from functools import lru_cache
from typing import Any

from .._format import duration, one_line, plural
from .._json import dumps, loads
from ..model.duplicate_runs import DUPLICATE
from ..model.signals import SIGNALS
from ..model.sums import Sum
from ..model.turns import has_answered
from .shell import template

_OUTLINE_STEPS = 200
_LISTED_RUNS = 50
_ITEM = re.compile(rb'<li>[^<]*<a href="([\w-]+)/.*</li>\n')
_LOST_SPANS = re.compile(rb'data-lost="(\d+)"')


def run_fallback(report: dict[str, Any]) -> bytes:
    data = report["data"]
    counts = {name: len(ids) for name, ids in data["signals"].items()}
    summary = f"{_time(report['startedAt'])}, {duration(data['elapsedMs'])}. {_figures(data, counts)}"
    texts = {
        "Error": report.get("error"),
        "Request": data.get("firstMessage"),
        "Answer" if has_answered(data) else "Last reply": data.get("lastReply"),
    }
    quotes = [f"{label}: {text[:500]}" for label, text in texts.items() if text]
    title = f"{report['name'][:200]}: {data['outcome']}"
    return _render("run", title, [summary, *data.get("notes", ()), *quotes], _outline(report))


def index_fallback(rows: list[dict[str, Any]], lost_spans: int, earlier: bytes = b"") -> bytes:
    """List the newest of *rows* and of the runs in an *earlier* fallback."""
    items = {match[1].decode(): match[0] for match in _ITEM.finditer(earlier)}
    items |= {row["id"]: _index_item(dumps(row)) for row in rows[-_LISTED_RUNS:]}
    for row in rows:
        if row["outcome"] == DUPLICATE:
            items.pop(row["id"], None)
    lost_spans += sum(map(int, _LOST_SPANS.findall(earlier)))
    newest = sorted(items.values(), reverse=True)[:_LISTED_RUNS]  # An item starts with its time.
    return _render("index", b"".join(newest).decode(errors="replace"), lost_spans)


@lru_cache(2 * _LISTED_RUNS)  # A small index is written anew for every run.
def _index_item(row_json: bytes) -> bytes:
    row = loads(row_json)
    file = "report.json" if row.get("format") == "json" else "index.html"
    quote = row.get("error") or row.get("firstMessage", "")
    figures = _figures(row, row.get("signals", {}))
    summary = one_line(f"{row['outcome']}, {duration(row['durationMs'])}. {figures} {quote[:100]}", 300)
    return _render("index_item", _time(row["startedAt"]), row["id"], file, one_line(row["name"], 80), summary)


def _render(macro: str, *values: Any) -> bytes:
    html: str = getattr(template("fallback.html").module, macro)(*values)
    return html.encode()


def _outline(report: dict[str, Any]) -> str:
    lines: list[str] = []
    stack = [("", iter((report,)))]
    while stack:
        indent, siblings = stack[-1]
        for node in siblings:
            if len(lines) == _OUTLINE_STEPS:
                return "\n".join([*lines, f"… Only the first {_OUTLINE_STEPS} steps are listed."])
            took = duration(node["durationMs"]) if "durationMs" in node else "unfinished"
            failure = f"  ERROR {one_line(node['error'], 200)}" if "error" in node else ""
            lines.append(f"{indent}{node['kind']} {node['name'][:80]}  {took}{failure}")
            if children := node["children"]:
                stack.append((indent + "  ", iter(children)))
                break
        else:
            stack.pop()
    return "\n".join(lines)


def _figures(data: dict[str, Any], signals: dict[str, int]) -> str:
    total = Sum.of_report(data)
    tokens = total.text("tokens", "{:,} tokens".format) or "tokens unknown"
    cost = f"estimated cost {total.text('cost_usd')}" if "costUsd" in data else "cost unknown"
    calls = f"{plural(data['chatCalls'], 'model call')}, {plural(data['toolCalls'], 'tool call')}"
    found = "".join([f", {SIGNALS[name].label(count)}" for name, count in signals.items()])
    scores = "".join([f", {name}: {value}" for name, value in data.get("scores", {}).items()])
    return f"{calls}, {tokens}, {cost}{found}{scores}."


def _time(epoch_ms: float) -> str:
    return "{}-{:02}-{:02} {:02}:{:02}:{:02} UTC".format(*time.gmtime(epoch_ms / 1000))
