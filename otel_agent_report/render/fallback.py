"""The text of templates/fallback.html, which a page shows where its script is blocked."""

import time
from typing import Any

from .._format import dollars, duration, one_line, plural
from ..model.sums import marked_sum
from .metrics import SIGNALS as SIGNALS
from .shell import template

_OUTLINE_STEPS = 200
_LISTED_RUNS = 50


def run_fallback(report: dict[str, Any]) -> bytes:
    data = report["data"]
    counts = {name: len(ids) for name, ids in data["signals"].items()}
    summary = f"{_time(report['startedAt'])}, {duration(data['elapsedMs'])}. {_figures(data, counts)}"
    texts = {
        "Error": report.get("error"),
        "Request": data.get("firstMessage"),
        "Answer": data.get("lastReply"),
    }
    quotes = [f"{label}: {text[:500]}" for label, text in texts.items() if text]
    title = f"{report['name'][:200]}: {data['outcome']}"
    return _render("run", title, [summary, *data.get("notes", ()), *quotes], _outline(report))


def index_fallback(rows: list[dict[str, Any]], lost_spans: int) -> bytes:
    runs = []
    for row in rows[: -_LISTED_RUNS - 1 : -1]:
        link = f"{row['id']}/{'report.json' if row.get('format') == 'json' else 'index.html'}"
        quote = (row.get("error") or row.get("firstMessage", ""))[:100]
        summary = f"{row['outcome']}, {duration(row['durationMs'])}. {_figures(row, row.get('signals', {}))}"
        runs.append((_time(row["startedAt"]), link, row["name"][:80], f"{summary} {quote}"))
    lost = f" {plural(lost_spans, 'span')} could not be written." if lost_spans else ""
    return _render("index", f"The newest runs. With scripts allowed, the page shows every run.{lost}", runs)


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
    tokens = marked_sum(data, "tokens", "{:,} tokens".format) or "tokens unknown"
    cost = f"estimated cost {marked_sum(data, 'costUsd', dollars)}" if "costUsd" in data else "cost unknown"
    calls = f"{plural(data['chatCalls'], 'model call')}, {plural(data['toolCalls'], 'tool call')}"
    found = "".join([f", {count:,} {SIGNALS[name][count != 1]}" for name, count in signals.items()])
    scores = "".join([f", {name}: {value}" for name, value in data.get("scores", {}).items()])
    return f"{calls}, {tokens}, {cost}{found}{scores}."


def _time(epoch_ms: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(epoch_ms / 1000))
