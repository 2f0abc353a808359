"""What a page says where its script is blocked: plain HTML that reads well with no styles either."""

import time
from html import escape
from typing import Any

from .._format import dollars, duration, one_line, plural

# For each signal: its label for one step and for several, and what it means.
SIGNALS = {
    "errors": ("error", "errors", "Steps that failed; an error that was passed upwards counts once."),
    "retries": ("retried call", "retried calls", "Model calls that took more than one attempt."),
    "rescued": ("rescued call", "rescued calls", "The model wrote a tool call as text."),
    "truncated": ("reply cut off", "replies cut off", "The output was cut by the token limit."),
    "repeated": ("repeated call", "repeated calls", "A tool was called again with the same input."),
    "exhausted": ("loop ran out", "loops ran out", "A loop reached its limit of iterations."),
    "overBudget": ("budget exceeded", "budgets exceeded", "A workflow passed a limit of its budget."),
}
_OUTLINE_STEPS = 200
_LISTED_RUNS = 50


def plain_run(report: dict[str, Any]) -> str:
    data = report["data"]
    counts = {name: len(ids) for name, ids in data["signals"].items()}
    summary = f"{_time(report['startedAt'])}, {duration(data['elapsedMs'])}. {_figures(data, counts)}"
    said = [summary, *data.get("notes", ())]
    for label, text in (
        ("Error", report.get("error")),
        ("Request", data.get("firstMessage")),
        ("Answer", data.get("lastReply")),
    ):
        if text:
            said.append(f"{label}: {text[:500]}")
    paragraphs = "".join([f"<p>{escape(text, False)}</p>" for text in said])
    title = escape(report["name"][:200], False)
    return f"<h1>{title}: {data['outcome']}</h1>{paragraphs}<pre>{escape(_outline(report), False)}</pre>"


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


def plain_index(rows: list[dict[str, Any]], lost_spans: int) -> str:
    items = []
    for row in rows[: -_LISTED_RUNS - 1 : -1]:
        link = f"{row['id']}/{'report.json' if row.get('format') == 'json' else 'index.html'}"
        words = (row.get("error") or row.get("firstMessage", ""))[:100]
        figures = _figures(row, row.get("signals", {}))
        items.append(
            f'<li>{_time(row["startedAt"])} <a href="{link}">{escape(row["name"][:80], False)}</a>: '
            f"{row['outcome']}, {duration(row['durationMs'])}. {figures} {escape(words, False)}</li>"
        )
    lost = f" {plural(lost_spans, 'span')} could not be written." if lost_spans else ""
    return (
        f"<h1>Agent runs</h1><p>The newest {len(items)} of {plural(len(rows), 'run')} when this list was "
        f"made. With scripts allowed, the page shows every run.{lost}</p><ul>{''.join(items)}</ul>"
    )


def _figures(data: dict[str, Any], signals: dict[str, int]) -> str:
    tokens = f"{data['tokens']:,} tokens" if "tokens" in data else "tokens unknown"
    cost = f"estimated cost {dollars(data['costUsd'])}" if "costUsd" in data else "cost unknown"
    if "tokens" in data and "callsWithoutUsage" in data:
        tokens += f" (lacks {plural(data['callsWithoutUsage'], 'call')})"
    if "costUsd" in data and "callsWithoutCost" in data:
        cost += f" (lacks {plural(data['callsWithoutCost'], 'call')})"
    calls = f"{plural(data['chatCalls'], 'model call')}, {plural(data['toolCalls'], 'tool call')}"
    found = "".join([f", {count:,} {SIGNALS[name][count != 1]}" for name, count in signals.items()])
    return f"{calls}, {tokens}, {cost}{found}."


def _time(epoch_ms: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime(epoch_ms / 1000))
