"""Where the input tokens of many runs went: the sum of each run's own estimate."""

from collections import defaultdict
from collections.abc import Iterable

from ..._format import plural
from ...store.index_rows import Row
from ..records.fields import Entry
from ..table import Column, Table, figure, table
from ..wording import percent

_PARTS = {
    "system": "system prompt",
    "toolDefinitions": "tool definitions",
    "user": "user messages",
    "replies": "the model's replies",
    "unknown": "prompts that were not recorded",
}
_NAMED_TOOLS = 10


def input_split(rows: Iterable[Row]) -> Entry | None:
    """None if no run has an estimate, as without content."""
    splits = [row["inputSplit"] for row in rows if row.get("inputSplit")]
    stated = {name: [split[field] for split in splits if field in split] for field, name in _PARTS.items()}
    parts = {name: sum(tokens) for name, tokens in stated.items() if tokens}
    results, unused = _by_tool(splits, "results"), _by_tool(splits, "unusedTools")
    entries: list[Entry] = [{"part": part, "tokens": tokens} for part, tokens in parts.items()]
    entries += [
        {"part": "results", "tool": tool, "tokens": tokens} for tool, tokens in results.items() if tokens
    ]
    if not (total := sum(parts.values()) + sum(results.values())):
        return None
    entries.sort(key=lambda entry: (-entry["tokens"], entry["part"], entry.get("tool", "")))
    return {
        "runs": len(splits),
        "parts": [entry | {"share": round(entry["tokens"] / total, 4)} for entry in entries],
        "never_called": {tool: unused[tool] for tool in sorted(unused.keys() - results.keys())},
    }


def _by_tool(splits: list[Entry], field: str) -> dict[str, int]:
    totals: defaultdict[str, int] = defaultdict(int)
    for split in splits:
        for tool, tokens in split.get(field, {}).items():
            totals[tool] += tokens
    return totals


def input_table(split: Entry) -> Table:
    notes = [
        f"An estimate, of {plural(split['runs'], 'whole run')}: each call's input is shared out by size."
    ]
    if unused := split["never_called"]:
        more = f" and {len(unused) - _NAMED_TOOLS:,} more" * (len(unused) > _NAMED_TOOLS)
        names = ", ".join(list(unused)[:_NAMED_TOOLS]) + more
        notes.append(f"Offered and never called, at {plural(sum(unused.values()), 'token')}: {names}.")
    part = Column(
        "part", lambda each: f"results of {each['tool']}" if "tool" in each else each["part"], False
    )
    columns = [part, figure("tokens", "tokens"), figure("share", "share", percent)]
    return table("Where the input went (estimate)", columns, split["parts"], notes)
