"""What a run's totals leave out. *totals* is a workflow's `data` or an index row, or several added up."""

from collections.abc import Callable, Mapping
from typing import Any

from .._format import at_least, plural

Totals = Mapping[str, Any]
# For each sum, the field that counts the calls that it lacks.
LACKING = {"tokens": "callsWithoutUsage", "costUsd": "callsWithoutCost"}


def is_lower_bound(totals: Totals, field: str) -> bool:
    """Whether the sum of `costUsd`, or of a kind of tokens, lacks some calls."""
    return bool(totals.get(LACKING.get(field, "callsWithoutUsage")) or totals.get("lostSpans"))


def marked_sum(totals: Totals, field: str, write: Callable[[Any], str] = "{:,}".format) -> str:
    """The sum as text, after `≥` if it lacks calls. Empty if it is unknown."""
    if totals.get(field) is None:
        return ""
    text = write(totals[field])
    return at_least(text) if is_lower_bound(totals, field) else text


def why_incomplete(totals: Totals) -> list[str]:
    """A sentence for each reason why calls are missing from the sums."""
    no_usage, over_limit = totals.get("callsWithoutUsage") or 0, totals.get("callsOverLimit") or 0
    unpriced = (totals.get("callsWithoutCost") or 0) - no_usage
    reasons = {
        "The sums leave out {} whose usage the SDK's attribute limit dropped. "
        "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=100000 in the traced program.": over_limit,
        "The sums leave out {} with no usage.": no_usage - over_limit,
        "The cost leaves out {} with no price. `otel-agent-report prices` starts a price file.": unpriced,
    }
    return [text.format(plural(count, "model call")) for text, count in reasons.items() if count > 0]


def without_judging(totals: Totals) -> dict[str, Any]:
    """The agent's own share of *totals*."""
    own = dict(totals)
    for field, judging in totals.get("judging", {}).items():
        if field in own:
            own[field] = round(own[field] - judging, 12)
    for field, lacking in LACKING.items():
        if own.get(field) == 0 and own.get(lacking, 0) == own.get("chatCalls"):
            del own[field]  # Only the judge's figure was known.
    return own
