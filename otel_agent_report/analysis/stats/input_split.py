"""Where the input tokens of many runs went: the sum of each run's own estimate."""

from collections import Counter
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
    parts, results, unused, runs = Counter[str](), Counter[str](), Counter[str](), 0
    for split in filter(None, (row.get("inputSplit") for row in rows)):
        runs += 1
        parts.update({name: split[field] for field, name in _PARTS.items() if field in split})
        results.update(split.get("results", {}))
        unused.update(split.get("unusedTools", {}))
    entries: list[Entry] = [{"part": part, "tokens": tokens} for part, tokens in parts.items()]
    entries += [
        {"part": "results", "tool": tool, "tokens": tokens} for tool, tokens in results.items() if tokens
    ]
    if not (total := parts.total() + results.total()):
        return None
    entries.sort(key=lambda entry: (-entry["tokens"], entry["part"], entry.get("tool", "")))
    return {
        "runs": runs,
        "parts": [entry | {"share": round(entry["tokens"] / total, 4)} for entry in entries],
        "never_called": {tool: unused[tool] for tool in sorted(unused.keys() - results.keys())},
    }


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
