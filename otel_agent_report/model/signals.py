"""The signals of a run, by their keys in a report."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Signal:
    name: str  # As users type it, and as `list` shows it.
    one: str
    many: str
    meaning: str

    def label(self, steps: int) -> str:
        return f"{steps:,} {self.one if steps == 1 else self.many}"


SIGNALS = {
    "errors": Signal(
        "errors", "error", "errors", "Steps that failed; an error that was passed upwards counts once."
    ),
    "errorResults": Signal(
        "error_result", "error result", "error results", "A tool returned an error and raised none."
    ),
    "unanswered": Signal(
        "unanswered",
        "unanswered call",
        "unanswered calls",
        "The model asked for a tool that never ran, or with arguments that did not parse.",
    ),
    "emptyReplies": Signal(
        "empty_reply", "empty reply", "empty replies", "The model replied with no text and no tool call."
    ),
    "cycles": Signal(
        "cycle", "cycle", "cycles", "The same few tool calls gave the same results, three times or more."
    ),
    "cacheBreaks": Signal(
        "cache_break",
        "cache break",
        "cache breaks",
        "Less was read from the prompt cache than could have been.",
    ),
    "retries": Signal(
        "retries", "retried call", "retried calls", "Model calls that took more than one attempt."
    ),
    "rescued": Signal("rescued", "rescued call", "rescued calls", "The model wrote a tool call as text."),
    "truncated": Signal(
        "truncated", "reply cut off", "replies cut off", "The output was cut by the token limit."
    ),
    "repeated": Signal(
        "repeated", "repeated call", "repeated calls", "A tool was called again with the same input."
    ),
    "exhausted": Signal(
        "exhausted", "loop ran out", "loops ran out", "A loop reached its limit of iterations."
    ),
    "overBudget": Signal(
        "over_budget", "budget exceeded", "budgets exceeded", "A workflow passed a limit of its budget."
    ),
}
# A run with one of these reached a limit that its author set. It raised no error, but is not called ok.
LIMIT_SIGNALS = ("exhausted", "overBudget")
