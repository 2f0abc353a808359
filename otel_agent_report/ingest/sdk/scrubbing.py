"""Telling whether a processor of the application's may scrub spans before ours gets them.

Such a processor acts when a span ends, so it has not seen an open span, nor attributes that the SDK dropped.
"""

from collections.abc import Iterator
from typing import Any

from opentelemetry.sdk.trace import ConcurrentMultiSpanProcessor

_TRUSTED_PACKAGES = ("opentelemetry.sdk.", "otel_agent_report.")


def may_be_scrubbed(group: Any, ours: object) -> bool:
    """*group* is the provider's processor. Every `_on_ending` runs before any `on_end`."""
    processors = list(_members(group))
    if ours not in processors:  # Something that we do not know hands us the spans.
        return True
    is_ordered = not any(isinstance(each, ConcurrentMultiSpanProcessor) for each in processors)
    up_to_ours = processors[: processors.index(ours) + 1] if is_ordered else processors
    return any(_has_own(each, "_on_ending") for each in processors) or any(
        _has_own(each, "on_end") for each in up_to_ours
    )


def move_behind_scrubbers(group: Any, ours: object) -> None:
    """If a processor that may scrub was added after *ours*, make ours the last."""
    processors = getattr(group, "_span_processors", ())
    later = processors[processors.index(ours) + 1 :] if ours in processors else ()
    has_scrubber = any(_has_own(each, "on_end") for one in later for each in _members(one))
    # Not waited for: garbage collection can start a span while this thread holds the lock.
    if has_scrubber and group._lock.acquire(blocking=False):
        group._span_processors = (*(each for each in group._span_processors if each is not ours), ours)
        group._lock.release()


def _members(processor: Any) -> Iterator[Any]:
    yield processor
    for member in getattr(processor, "_span_processors", ()):
        yield from _members(member)


def _has_own(processor: Any, name: str) -> bool:
    """Whether it has this hook, from outside the SDK, with more in it than `pass`."""
    if (code := getattr(hook := getattr(processor, name, None), "__code__", None)) is None:
        return hook is not None
    module = getattr(hook, "__globals__", {}).get("__name__", "")  # A wrapper may have copied `__module__`.
    return not module.startswith(_TRUSTED_PACKAGES) and bool(code.co_names or code.co_freevars)
