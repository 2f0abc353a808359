"""What it takes to trace the OpenAI Agents SDK and leave its own processors as the program has them."""

import sys
from collections.abc import Callable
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

    def _others(self, processors: Any) -> list[object]:
        return [each for each in processors if each not in self._ours]

    def __exit__(self, *_: object) -> None:
        vars(self._provider).pop("register_processor", None)
        del self._provider.set_processors
        self._provider.set_processors(self._others(self._provider._multi_processor._processors))


def tell_if_tracing_is_off(tell: Callable[[str], None]) -> None:
    if getattr(sys.modules["agents"].tracing.get_trace_provider(), "_disabled", False):
        tell(
            "the program has turned off the Agents SDK's tracing, so its agents and tools are missing. "
            "To stop only the upload, call agents.set_trace_processors([]) instead."
        )
