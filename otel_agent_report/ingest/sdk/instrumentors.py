"""Turning on one instrumentor for each library, when the program imports that library.

Not sooner: a process then pays only for what it uses, and libraries see the variables that it sets first.
"""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache, partial
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from ..._imports import after_import
from ..._patches import around
from .libraries import LIBRARIES, Library, allows_content, set_content_switches, withdraw_content_switches
from .untraced import tell_untraced

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

# Where a library has several, the first of these. OpenLLMetry's have no common prefix, and come between.
_FAMILIES = {"openinference.": 0, "opentelemetry.instrumentation.genai.": 1, ".openai_v2": 3}
_INSTRUMENTORS = ("openinference", "opentelemetry.instrumentation")
_BASE = "opentelemetry.instrumentation.instrumentor"
_HIDING_SETTINGS = ("hide_inputs", "hide_outputs", "hide_input_messages", "hide_output_messages")
_DISABLED = "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS"
_started: list["_Instrumentation"] = []


def instrument_libraries(
    content: Callable[[], bool], tell: Callable[[str], None], *, private: bool = False
) -> None:
    """*tell* gets a sentence on each library that the program imports. A second call changes nothing.

    With *private*, the program did not ask for these spans, so its own exporters do not get them.
    """
    if not _started:
        _started.append(instrumentation := _Instrumentation(content, tell, private))
        after_import(_BASE, instrumentation.yield_to_program)
        for library in LIBRARIES:
            turn_on = partial(instrumentation.turn_on, library)
            after_import(library.module, turn_on, related=(*library.packages, *_INSTRUMENTORS))


class _Instrumentation:
    def __init__(self, content: Callable[[], bool], tell: Callable[[str], None], private: bool) -> None:
        self._is_private = private
        self._wants_content = content
        self._tell = tell
        self._undo: dict[str, ExitStack] = {}  # By library, for the instrumentors that we turned on.
        self._programs: set[str] = set()  # The libraries that the program instruments itself.
        self._starting: list[object] = []

    def turn_on(self, library: Library) -> None:
        if library.name in os.environ.get(_DISABLED, "").replace(",", " ").split():
            return
        try:
            self._turn_on(library)
        except Exception as error:
            self._tell(f"{library.name} is not traced ({type(error).__name__}: {error})")

    def _turn_on(self, library: Library) -> None:
        library.prepare(self._tell)
        candidates = _candidates(library)
        if library.content_setting:
            self._obey(*library.content_setting)
        if library.name in self._programs or any(map(_is_on, candidates)):
            return
        set_content_switches(content := self._wants_content() and allows_content())
        failures = []
        # OpenInference only rewrites a framework's own spans. A client's own lack some streamed replies.
        switch = library.switch if library.packages or not candidates else None
        if switch and switch(content, self._provider()):
            self._tell(f"tracing {library.name} with its own spans")
            return
        for entry in candidates:
            package = entry.dist.name if entry.dist else entry.module
            try:
                self._start(library, entry)
            except Exception as error:
                failures.append(f"{package} failed ({' '.join(str(error).split()) or type(error).__name__})")
            else:
                self._tell(f"tracing {library.name} with {package}")
                if library.switch_off:
                    os.environ.setdefault(library.switch_off, "false")
                if library.needs and not _candidates(library.needs):
                    self._tell(library.needs.advice)
                return
        if failures:
            self._tell(f"{library.name} is not traced: {'; '.join(failures)}")
        else:
            tell_untraced(library, self._tell)

    def _provider(self) -> object:
        from .private import PrivateProvider

        return PrivateProvider() if self._is_private else None

    def _start(self, library: Library, entry: "EntryPoint") -> None:
        if entry.module.endswith(".openai_v2"):  # Otherwise its content comes only in log records.
            os.environ.setdefault("OTEL_SEMCONV_STABILITY_OPT_IN", "gen_ai_latest_experimental")
        instrumentor = entry.load()()
        self._starting.append(instrumentor)
        with ExitStack() as undo:
            undo.callback(self._undo.pop, library.name, None)
            undo.enter_context(library.while_on())
            try:
                # Otherwise OpenInference replaces the Agents SDK's processors, and a conflict is only logged.
                instrumentor.instrument(
                    tracer_provider=self._provider(),
                    exclusive_processor=False,
                    raise_exception_on_conflict=True,
                )
            finally:
                self._starting.remove(instrumentor)
            if not instrumentor.is_instrumented_by_opentelemetry:
                raise ValueError("it does not support this release")
            undo.callback(instrumentor.uninstrument)
            self._undo[library.name] = undo.pop_all()

    def _obey(self, class_name: str, keyword: str) -> None:
        @around(resolve_name(class_name), "__init__")
        def note_choice(initialize: Any, *args: Any, **named: Any) -> None:
            initialize(*args, **named)
            if named.get(keyword) is False:
                self._withhold_content()

    def _withhold_content(self) -> None:
        """The program keeps content out of a framework's spans, so our clients' spans must not have it."""
        if self._wants_content() and allows_content():
            set_content_switches(False)
            for client in (each for each in LIBRARIES if each.name in self._undo and not each.packages):
                self._undo[client.name].close()
                self.turn_on(client)

    def yield_to_program(self) -> None:
        """If the program turns on an instrumentor later, that replaces ours, with its settings."""

        @around(sys.modules[_BASE].BaseInstrumentor, "instrument")
        def instead_of_ours(instrument: Any, instrumentor: object, **options: Any) -> Any:
            module = type(instrumentor).__module__ + "."
            for library in () if instrumentor in self._starting else LIBRARIES:
                if any(module.startswith(entry.module + ".") for entry in _candidates(library)):
                    self._programs.add(library.name)
                    self._undo.get(library.name, ExitStack()).close()
                    if self._is_private:
                        withdraw_content_switches()
            if any(getattr(options.get("config"), name, False) for name in _HIDING_SETTINGS):
                self._withhold_content()
            return instrument(instrumentor, **options)


@cache
def _entry_points() -> list["EntryPoint"]:
    from importlib.metadata import entry_points

    def rank(entry: "EntryPoint") -> int:
        return next((rank for mark, rank in _FAMILIES.items() if mark in entry.module), 2)

    return sorted(entry_points(group="opentelemetry_instrumentor"), key=rank)


def _candidates(library: Library) -> list["EntryPoint"]:
    names = (library.name, *library.aliases)
    return [entry for entry in _entry_points() if entry.name.replace("-", "_") in names]


def _is_on(entry: "EntryPoint") -> bool:
    # Instrumentors are singletons, but calling the class would reset OpenLLMetry's settings.
    instance = getattr(getattr(sys.modules.get(entry.module), entry.attr, None), "_instance", None)
    return bool(instance and instance.is_instrumented_by_opentelemetry)
