"""Telling apart, by their times, two runs that have the same ids, as after `random.seed(0)`."""

from collections.abc import Mapping

from ..model.step import Step
from ..steps.dialects.base import ParsedSpan

_SAME_START_NS = 2_000  # One span, read from files that round its times to the microsecond.


def split_off_other_run(
    spans: list[ParsedSpan], steps: Mapping[str, Step]
) -> tuple[list[ParsedSpan], list[ParsedSpan]]:
    """The spans that belong with *steps*, and those that belong to another run."""
    starts: dict[str, int] = {}
    clashes = []
    for parsed in spans:
        span = parsed.span
        ours = steps[span.id].start_ns if span.id in steps else starts.setdefault(span.id, span.start_ns)
        if ours != span.start_ns and span.id and abs(ours - span.start_ns) >= _SAME_START_NS:
            clashes.append((ours, span.start_ns))
    if not clashes:
        return spans, []
    our_start, their_start = min(ours for ours, _ in clashes), min(theirs for _, theirs in clashes)

    def is_ours(parsed: ParsedSpan) -> bool:
        span = parsed.span
        if span.id in steps:
            return abs(steps[span.id].start_ns - span.start_ns) < _SAME_START_NS
        return span.start_ns < their_start if our_start < their_start else span.start_ns >= our_start

    return [each for each in spans if is_ours(each)], [each for each in spans if not is_ours(each)]


def next_run_id(run_id: str) -> str:
    trace_id, _, number = run_id.partition("-")
    return f"{trace_id}-{int(number or 1) + 1}"


def trace_of(run_id: str) -> str:
    return run_id.partition("-")[0]
