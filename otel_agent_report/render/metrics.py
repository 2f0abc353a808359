"""What each metric and signal means, in one sentence. The commands, the pages and the docs show these."""

METRICS: dict[str, str] = {
    "calls": "Model calls and tool calls that ended; a retried call, or one that was traced twice, is one.",
    "errors": "Calls whose final outcome was a failure; a failed attempt that was retried is not an error.",
    "error rate": "Errors divided by calls.",
    "retries": (
        "Attempts after the first, as far as the trace shows them; many clients retry without saying so."
    ),
    "duration": "The time from a step's start to its end, with all its retries and the waits between them.",
    "total time": "The durations of the calls added up, so calls that overlap in time each count in full.",
    "model time": "The time in which at least one model call was going on.",
    "tool time": "The time in which a tool was running and no model call was.",
    "p50": "The median duration, failed calls included: half of the calls were quicker.",
    "p95": "The duration that 95% of the calls stayed within, interpolated between the two nearest calls.",
    "p99": "The duration that 99% of the calls stayed within, interpolated between the two nearest calls.",
    "max": "The duration of the slowest call.",
    "tokens": (
        "Input tokens, cached ones included, plus output tokens, as the provider counted them and never "
        "estimated."
    ),
    "tokens per call": "Tokens divided by the number of model calls that reported their usage.",
    "cached tokens": "The input tokens that the provider read from its prompt cache.",
    "cache share": "Cached tokens divided by input tokens; a call that states no cached count has none.",
    "bytes returned": "The size of the tools' results, which later model calls of the run pay for as input.",
    "cost": (
        "An estimate in US dollars, from your prices or else the span's own figure; calls with neither are "
        "left out."
    ),
}

# For each signal: its label for one step and for several, and what it means.
SIGNALS = {
    "errors": ("error", "errors", "Steps that failed; an error that was passed upwards counts once."),
    "errorResults": ("error result", "error results", "A tool returned an error and raised none."),
    "unanswered": (
        "unanswered call",
        "unanswered calls",
        "The model asked for a tool that never ran, or with arguments that did not parse.",
    ),
    "emptyReplies": ("empty reply", "empty replies", "The model replied with no text and no tool call."),
    "cycles": ("cycle", "cycles", "The same few tool calls gave the same results, three times or more."),
    "cacheBreaks": (
        "cache break",
        "cache breaks",
        "Less was read from the prompt cache than could have been.",
    ),
    "retries": ("retried call", "retried calls", "Model calls that took more than one attempt."),
    "rescued": ("rescued call", "rescued calls", "The model wrote a tool call as text."),
    "truncated": ("reply cut off", "replies cut off", "The output was cut by the token limit."),
    "repeated": ("repeated call", "repeated calls", "A tool was called again with the same input."),
    "exhausted": ("loop ran out", "loops ran out", "A loop reached its limit of iterations."),
    "overBudget": ("budget exceeded", "budgets exceeded", "A workflow passed a limit of its budget."),
}
