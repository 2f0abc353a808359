"""What it takes to trace the OpenAI Agents SDK and leave its own processors as the program has them."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any


class KeptProcessors:
    """Keeps the processors that are added next when the program replaces the SDK's, as to stop its upload."""

    def __enter__(self) -> None:
        self._provider = provider = sys.modules["agents"].tracing.get_trace_provider()
        self._ours: list[object] = []
        register, replace = provider.register_processor, provider.set_processors

        def register_ours(processor: object) -> None:
            del provider.register_processor
            self._ours.append(processor)
            register(processor)

        provider.register_processor = register_ours
        provider.set_processors = lambda given: replace([*self._others(given), *self._ours])
        if resumed := getattr(sys.modules["agents"].tracing.traces, "ReattachedTrace", None):
            self._announce(resumed, "start", "on_trace_start", is_started=False)
            self._announce(resumed, "finish", "on_trace_end", is_started=True)

    def _announce(self, resumed: type, method: str, event: str, *, is_started: bool) -> None:
        """The SDK tells no processor of a run that resumes after an approval, so its steps would be lost."""
        original = getattr(resumed, method)

        def announce(trace: Any, *args: Any, **named: Any) -> Any:
            for processor in self._ours if trace._started == is_started else ():
                with suppress(Exception):
                    getattr(processor, event)(trace)
            return original(trace, *args, **named)

        setattr(resumed, method, announce)

    def _others(self, processors: Any) -> list[object]:
        return [each for each in processors if each not in self._ours]

    def __exit__(self, *_: object) -> None:
        vars(self._provider).pop("register_processor", None)
        del self._provider.set_processors
        self._provider.set_processors(self._others(self._provider._multi_processor._processors))
        self._ours.clear()


def tell_if_tracing_is_off(tell: Callable[[str], None]) -> None:
    if getattr(sys.modules["agents"].tracing.get_trace_provider(), "_disabled", False):
        tell(
            "the program has turned off the Agents SDK's tracing, so its agents and tools are missing. "
            "To stop only the upload, call agents.set_trace_processors([]) instead."
        )
