"""Adding up calls: the figures, what they lack, and whether the cost is approximate."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from .._format import dollars, plural
from .error_kinds import REFUSED
from .step import EMBEDDING, OPEN_OUTCOMES

# Each figure's name in the commands and records, and in a report or an index row.
NAMES = {
    "model_calls": "chatCalls",
    "tool_calls": "toolCalls",
    "tool_errors": "toolErrors",
    "embedding_calls": "embeddingCalls",
    "retrievals": "retrievals",
    "tokens": "tokens",
    "input_tokens": "promptTokens",
    "output_tokens": "completionTokens",
    "cached_tokens": "cachedTokens",
    "cache_write_tokens": "cacheWriteTokens",
    "reasoning_tokens": "reasoningTokens",
    "embedding_tokens": "embeddingTokens",
    "cost_usd": "costUsd",
    "cost_approximate": "costApproximate",
    "calls_without_usage": "callsWithoutUsage",
    "calls_without_cost": "callsWithoutCost",
    "calls_refused": "callsRefused",  # Of those two, the calls that spent nothing.
    "calls_over_limit": "callsOverLimit",
    "lost_spans": "lostSpans",
    "unfinished_runs": "unfinishedRuns",
}
_REPORT_NAMES = {name: name for name in NAMES.values()}
_OF_MODEL_CALL = [name for field, name in NAMES.items() if field.endswith("tokens")]
_COUNTS = {
    "model_call": "chatCalls",
    "tool_call": "toolCalls",
    "embedding_call": "embeddingCalls",
    "retrieval": "retrievals",
}
_IN_RECORDS = {
    "model_call": "input_tokens output_tokens cached_tokens cost_usd cost_approximate".split(),
    "embedding_call": ("embedding_tokens", "cost_usd", "cost_approximate"),
}


def _gaps_of_model_call(
    input_tokens: int | None,
    output_tokens: int | None,
    cost: float | None,
    error: str | None,
    timeouts: int | None = None,
) -> tuple[str, ...]:
    """The counts of calls that lack something, of which this call is one."""
    if timeouts:
        return "callsWithoutUsage", "callsWithoutCost"
    if input_tokens is not None and output_tokens is not None:
        return ("callsWithoutCost",) if cost is None else ()
    if input_tokens is None and output_tokens is None and cost is not None:
        return ("callsWithoutUsage",)
    if not (input_tokens or output_tokens) and error is not None and REFUSED.search(error[:300]):
        return "callsWithoutUsage", "callsWithoutCost", "callsRefused"
    return "callsWithoutUsage", "callsWithoutCost"


def _gaps_of_embedding(tokens: int | None, cost: float | None, error: str | None) -> tuple[str, ...]:
    """Its tokens are in no sum of `tokens`."""
    is_known = cost is not None or "callsRefused" in _gaps_of_model_call(tokens, tokens, cost, error)
    return () if is_known else ("callsWithoutCost",)


class Sum:
    """Calls added up. Fields are named as in the commands: `tokens`, `input_tokens`, `cost_usd`."""

    __slots__ = ("figures",)

    def __init__(self, figures: dict[str, Any] | None = None) -> None:
        self.figures = {} if figures is None else figures  # By their names in a report. Unknown is absent.

    @classmethod
    def of_report(cls, data: Mapping[str, Any], *, judging: bool = True) -> "Sum":
        """The totals of a workflow's `data` or an index row. Without *judging*, the agent's own share."""
        return cls._read(data, _REPORT_NAMES, judging)

    @classmethod
    def of_entry(cls, entry: Mapping[str, Any], *, judging: bool = True) -> "Sum":
        """The same, of a run or a group in a command's result."""
        return cls._read(entry, NAMES, judging)

    @classmethod
    def _read(cls, source: Mapping[str, Any], names: dict[str, str], judging: bool) -> "Sum":
        figures = {names[key]: value for key, value in source.items() if key in names and value is not None}
        if source.get("outcome") in OPEN_OUTCOMES or source.get("state") in OPEN_OUTCOMES:
            figures["unfinishedRuns"] = 1
        if not judging and (share := source.get("judging")):
            for name, figure in cls._read(share, names, True).figures.items():
                if name in figures and name != "costApproximate":
                    figures[name] = round(figures[name] - figure, 12)
            for name, lacking in (("tokens", "callsWithoutUsage"), ("costUsd", "callsWithoutCost")):
                if figures.get(name) == 0 and figures.get(lacking):
                    del figures[name]  # Only the judge's figure was known.
        return cls(figures)

    @classmethod
    def total(cls, parts: Iterable["Sum"]) -> "Sum":
        whole = cls()
        for part in parts:
            whole.add(part)
        return whole

    def add(self, other: "Sum") -> None:
        figures = self.figures
        for name, figure in other.figures.items():
            figures[name] = figures.get(name, 0) + figure

    def count(self, name: str, number: float = 1) -> None:
        """Add to a figure, by its name in a report."""
        self.figures[name] = self.figures.get(name, 0) + number

    def add_call(self, kind: str, data: Mapping[str, Any], error: str | None) -> tuple[str, ...]:
        """Count a report's node that has ended, if it is a call. Returns the gaps that it adds."""
        figures = self.figures
        names: Iterable[str] = ()
        gaps: tuple[str, ...] = ()
        if kind == "chat" or (kind == "agent" and "reportedByAgent" in data):
            counts, names = ["chatCalls"], _OF_MODEL_CALL
            tokens = data.get("promptTokens"), data.get("completionTokens")
            gaps = _gaps_of_model_call(*tokens, data.get("costUsd"), error, data.get("timeouts"))
        elif kind == "tool":
            counts = ["toolCalls"] if error is None else ["toolCalls", "toolErrors"]
        elif kind == "step" and data.get("operation") == EMBEDDING:
            counts, names = ["embeddingCalls"], ("embeddingTokens",)
            gaps = _gaps_of_embedding(data.get("embeddingTokens"), data.get("costUsd"), error)
        elif kind == "step" and "operation" in data:
            counts = ["retrievals"]
        else:
            return ()
        for name in (*counts, *gaps):
            figures[name] = figures.get(name, 0) + 1
        for name in (*names, "costUsd", "costApproximate"):
            if name in data:
                figures[name] = figures.get(name, 0) + data[name]
        return gaps

    def add_records(self, kind: str, column: Callable[[str], Sequence[Any]]) -> None:
        """Count records whose `type` is *kind*. *column* gives the value of a field in each, or None."""
        errors = column("error")
        columns = {field: column(field) for field in _IN_RECORDS.get(kind, ("cost_usd",))}
        self.count(_COUNTS[kind], len(errors))
        for field, values in columns.items():
            if any(values) or 0 in values:
                self.count(NAMES[field], figure := sum(filter(None, values)))
                if field == "input_tokens" or field == "output_tokens":
                    self.count("tokens", figure)
        costs = columns["cost_usd"]
        gaps: Iterable[tuple[str, ...]] = ()
        if kind == "model_call":
            tokens = columns["input_tokens"], columns["output_tokens"]
            gaps = map(_gaps_of_model_call, *tokens, costs, errors, column("timeouts"))
            if any(dropped := column("dropped_attributes")):
                self.count("callsOverLimit", sum(map(bool, dropped)))
        elif kind == "embedding_call":
            gaps = map(_gaps_of_embedding, columns["embedding_tokens"], costs, errors)
        for name in set(lacking := list(chain.from_iterable(gaps))):
            self.count(name, lacking.count(name))

    def get(self, field: str) -> Any:
        """None if no call stated it."""
        figure = self.figures.get(NAMES[field])
        return round(figure, 12) if field == "cost_usd" and figure else figure

    def lacking(self, field: str) -> int:
        """How many calls the sum of `cost_usd`, or of a kind of tokens, lacks."""
        count: int = self.figures.get("callsWithoutCost" if field == "cost_usd" else "callsWithoutUsage", 0)
        return max(count - int(self.figures.get("callsRefused", 0)), 0)

    def is_lower_bound(self, field: str) -> bool:
        return bool(self.lacking(field) or self.get("lost_spans") or self.get("unfinished_runs"))

    def is_approximate(self, field: str) -> bool:
        return field == "cost_usd" and bool(self.figures.get("costApproximate"))

    def mark(self, field: str, text: str) -> str:
        """*text*, which follows from *field*, after `≥` if that lacks calls and `≈` if approximate."""
        if self.is_lower_bound(field):
            return "≥" + "≈" * self.is_approximate(field) + text.replace("<$0.0001", "$0.0000")
        return "≈" * self.is_approximate(field) + text

    def text(self, field: str, write: Callable[[Any], str] | None = None) -> str:
        """The figure with its marks. Empty if it is unknown."""
        if (figure := self.get(field)) is None:
            return ""
        return self.mark(field, (write or (dollars if field == "cost_usd" else "{:,}".format))(figure))

    def notes(self) -> list[str]:
        """A sentence for each reason why the figures are marked."""
        no_usage, no_cost = self.lacking("tokens"), self.lacking("cost_usd")
        over_limit, lost, unfinished = (
            self.get(field) or 0 for field in ("calls_over_limit", "lost_spans", "unfinished_runs")
        )
        reasons = (
            (
                "The sums leave out {} whose usage the SDK's attribute limit dropped. "
                "Set OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT=100000 in the traced program.",
                over_limit,
                "model call",
            ),
            ("The sums leave out {} with no usage.", no_usage - over_limit, "model call"),
            (
                "The cost leaves out {} with no price. Try `--prices auto`; "
                "`otel-agent-report prices` starts a price file.",
                no_cost - no_usage,
                "model call",
            ),
            ("The sums leave out {} that could not be written.", lost, "span"),
            ("The sums cover only the calls that ended, in {}.", unfinished, "unfinished run"),
        )
        notes = [text.format(plural(count, noun)) for text, count, noun in reasons if count > 0]
        approximate = "≈ marks a cost for which a rate or a count that applies is missing."
        return notes + [approximate] * self.is_approximate("cost_usd")

    def as_report(self) -> dict[str, Any]:
        figures = self.figures.copy()
        if "costUsd" in figures:
            figures["costUsd"] = round(figures["costUsd"], 12)
        if "costApproximate" in figures:
            figures["costApproximate"] = True
        return figures

    def as_entry(self) -> dict[str, Any]:
        figures = self.as_report()
        return {field: figures[name] for field, name in NAMES.items() if name in figures}
