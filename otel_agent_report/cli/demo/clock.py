"""A clock that the script moves, so that runs take seconds in the report and none at the terminal."""

from collections.abc import Callable
from typing import Any, TypeVar

from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import Span, Tracer

T = TypeVar("T")


class Clock:
    def __init__(self) -> None:
        self.now_ns = 0

    def wait(self, seconds: float) -> None:
        self.now_ns += round(seconds * 1e9)

    def in_parallel(self, *branches: Callable[[], T]) -> list[T]:
        """Run each branch from the same moment, and go on from when the last one ends."""
        start, ends, results = self.now_ns, [], []
        for branch in branches:
            self.now_ns = start
            results.append(branch())
            ends.append(self.now_ns)
        self.now_ns = max(ends)
        return results


class ClockedProvider(TracerProvider):
    """The SDK's provider, with spans that start and end by `clock`."""

    clock: Clock

    def get_tracer(self, *args: Any, **kwargs: Any) -> Tracer:
        return _ClockedTracer(super().get_tracer(*args, **kwargs), self.clock)


class _ClockedTracer(Tracer):
    def __init__(self, tracer: Tracer, clock: Clock) -> None:
        self._tracer, self._clock = tracer, clock

    def start_span(self, *args: Any, **kwargs: Any) -> Span:
        clock = self._clock
        clock.wait(0.0004)
        kwargs["start_time"] = clock.now_ns
        span = self._tracer.start_span(*args, **kwargs)
        end, add_event = span.end, span.add_event
        vars(span).update(
            end=lambda: end(clock.now_ns),
            add_event=lambda name, attributes, timestamp: add_event(name, attributes, clock.now_ns),
        )
        return span

    def start_as_current_span(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("the step helpers only start spans")
