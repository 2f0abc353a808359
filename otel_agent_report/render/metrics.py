"""What each metric means, in one sentence. The commands and the pages show these."""

METRICS: dict[str, str] = {
    "calls": "Model calls and tool calls that ended; a retried call, or one that was traced twice, is one.",
    "errors": "Steps of any kind that failed; an error that was passed upwards counts once.",
    "failed calls": "Calls whose final outcome was a failure, which leaves out an attempt that was retried.",
    "error rate": "Failed calls divided by calls.",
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
