"""What every helper shares: finding a tracer, and the life of one span in a `with` block."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import Any, ClassVar, ParamSpec, Self, TypeVar

from opentelemetry import context, trace
from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode, Tracer, TracerProvider

from .._log import describe, warn_once
from .frameworks import current_span
from .values import as_attribute

P = ParamSpec("P")
T = TypeVar("T")
S = TypeVar("S", bound="BaseStep")

_STEP_KEY = context.create_key("agent_report.step")
# With either variable, spans are recorded though no global provider has been set. `run` sets the second.
_PROVIDER_IN_ENVIRONMENT = bool(
    os.environ.keys() & {"OTEL_PYTHON_TRACER_PROVIDER", "OTEL_AGENT_REPORT_STARTUP"}
)
_last_tracer: tuple[TracerProvider | None, Tracer | None] = (None, None)  # The SDK's get_tracer() is slow.


def warn_of(error: Exception) -> None:
    warn_once(f"helper {type(error)}", f"part of a step could not be recorded ({describe(error)})")


def guarded(function: Callable[P, None]) -> Callable[P, None]:
    """Turn an exception in *function* into a warning, so that it never reaches the application."""

    @wraps(function)
    def guard(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            function(*args, **kwargs)
        except Exception as error:
            warn_of(error)

    return guard


def find_tracer(provider: TracerProvider | None) -> Tracer | None:
    """The tracer of *provider*, else of the enclosing step, else the global one. None if it is a no-op."""
    global _last_tracer
    if provider is None and (outer := current_step()) is not None:
        return outer._tracer
    # With no provider set, get_tracer_provider() reads the environment, which doubles an idle helper's cost.
    if provider is None and getattr(trace, "_TRACER_PROVIDER", 0) is None and not _PROVIDER_IN_ENVIRONMENT:
        return None
    try:
        provider = trace.get_tracer_provider() if provider is None else provider
        if provider is not (last := _last_tracer)[0]:
            tracer = provider.get_tracer("otel_agent_report")
            _last_tracer = last = (provider, None if isinstance(tracer, trace.NoOpTracer) else tracer)
        return last[1]
    except Exception as error:
        warn_of(error)
        return None


def current_step() -> "BaseStep | None":
    return context.get_value(_STEP_KEY)  # type: ignore[return-value]


def innermost(kind: type[S]) -> S:
    """The nearest enclosing step of this kind, or else one that records nothing."""
    step = current_step()
    while step is not None and not isinstance(step, kind):
        step = step._outer
    return kind() if step is None else step


class BaseStep:
    """A context manager for one span. One object serves one `with` block at a time."""

    _KIND: ClassVar[str]
    _OPERATION: ClassVar[str | None] = None  # Its `gen_ai.operation.name`, if the conventions have one.
    _NAME_KEY: ClassVar[str]
    _INPUT_KEY: ClassVar[str] = "agent_report.input"
    _OUTPUT_KEY: ClassVar[str] = "agent_report.output"
    _SPAN_KIND: ClassVar[SpanKind] = SpanKind.INTERNAL

    # Defaults are class attributes, so that a step which records nothing is cheap to make.
    span: Span = INVALID_SPAN
    """The step's span, for attributes and events of your own."""
    _name: str | None = None
    _provider: TracerProvider | None = None
    _input: Any = None
    _recording = False
    _tracer: Tracer | None = None
    _outer: "BaseStep | None" = None
    _inside: context.Context | None = None  # The context in which this step is current, while it is open.
    _outside: context.Context
    _held: Sequence[tuple[Span, context.Context]] = ()  # See `_release`.

    def __enter__(self) -> Self:
        if (tracer := find_tracer(self._provider)) is not None:
            self._start(tracer)
            if self._inside is not None:
                context.attach(self._inside)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._inside is not None:
            self._release(context.get_current())
            self._restore(self._outside)
            self._finish(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    @property
    def run_id(self) -> str | None:
        """The id of the run that this step is part of, for `load_run` and `score`. None if not recorded."""
        ids = self.span.get_span_context()
        return f"{ids.trace_id:032x}" if ids.is_valid else None

    def result(self, value: T) -> T:
        """Record what the step produced, and return it."""
        self._set(self._OUTPUT_KEY, value)
        return value

    def fail(self, error: str | BaseException = "failed") -> None:
        """Mark the step as failed without raising."""
        if self._accepts_values():
            self._fail(error)

    def pause(self) -> None:
        """Mark the step as paused, as when it ends to wait for a person."""
        self._set("agent_report.state", "paused")

    def meta(self, values: Mapping[str, object] | None = None, /, **more: object) -> None:
        """As `meta()`, but on this step, whichever span is current."""
        if self._accepts_values():
            _set_meta(self.span, values, more)

    def _accepts_values(self) -> bool:
        if self._inside is None and self._tracer is not None:
            warn_once("ended step", f"a value given to a {self._KIND} step after its block ended is lost")
        return self._recording

    def _start(self, tracer: Tracer) -> None:
        try:
            name = None if self._name is None else str(self._name)
            attributes: dict[str, Any] = {"agent_report.kind": self._KIND}
            if self._OPERATION is not None:
                attributes = {"gen_ai.operation.name": self._OPERATION, self._NAME_KEY: name}
            attributes |= self._start_attributes()
            self.span = span = tracer.start_span(
                " ".join(filter(None, (self._OPERATION or self._KIND, name))),
                trace.set_span_in_context(current_span()),
                kind=self._SPAN_KIND,
                attributes={key: value for key, value in attributes.items() if value is not None},
            )
            self._tracer, self._outer, self._outside = tracer, current_step(), context.get_current()
            self._inside = context.set_value(_STEP_KEY, self, trace.set_span_in_context(span))
            self._recording = span.is_recording()
            if self._recording:
                self._record_input()
        except Exception as error:
            warn_of(error)

    def _restore(self, outside: context.Context) -> None:
        """Make *outside* the current context, but only if the code is still inside this step.

        A generator can resume on another thread or be collected anywhere, and there `context.detach` would
        fail or undo an unrelated context.
        """
        step = current_step()
        while step is not None and step is not self:
            step = step._outer
        if step is self:
            context.attach(outside)

    def _release(self, last: context.Context) -> None:
        """Keep later steps out of this one, which is left with the context *last*.

        An instrumentation may keep its span current until a stream ends, and then restore the context in
        which it was called. If the stream outlives this step, that context is made the caller's.
        """
        if last is self._inside and not self._held:
            return
        held = [*self._held]
        span = trace.get_current_span(last)
        if self._inside is not None and span is not self.span and context.get_value(_STEP_KEY, last) is self:
            held.append((span, self._inside))
        held = [each for each in held if each[0].is_recording()]
        for _, restored in held:
            dict.clear(restored)
            dict.update(restored, self._outside)
        if (outer := self._outer) is not None:
            outer._held = [each for each in outer._held if each[0].is_recording()] + held

    def _finish(self, error: BaseException | None) -> None:
        if self._recording:
            self._warn_of_assignments()
            self._record_output(error)
            if isinstance(error, Exception) or (isinstance(error, SystemExit) and error.code):
                self._fail(error)
            elif not isinstance(error, SystemExit | None):  # CancelledError, KeyboardInterrupt and the like.
                self._set("agent_report.state", "cancelled")
        self._recording, self._inside = False, None
        try:
            self.span.end()
        except Exception as fault:  # Up to SDK 1.45, another processor's exception arrives here.
            warn_of(fault)

    def _warn_of_assignments(self) -> None:
        """Catch guesses such as `step.output = x`. A `__setattr__` would slow even an idle step."""
        for name in vars(self):
            if name[0] != "_" and name not in ("span", "iterations", "exhausted"):
                warn_once(
                    f"assigned {name}",
                    f"`step.{name} = ...` records nothing. Give the input to {self._KIND}(...), and call "
                    "step.result(value), step.fail(error) or step.meta(name=value).",
                )

    @guarded
    def _fail(self, error: str | BaseException) -> None:
        span = self.span
        if isinstance(error, BaseException):
            span.set_attribute("error.type", name := type(error).__qualname__)
            span.set_status(StatusCode.ERROR, name)  # In case the exception cannot be printed.
            span.set_status(StatusCode.ERROR, f"{name}: {error}".removesuffix(": "))
            span.record_exception(error)
        else:
            span.set_status(StatusCode.ERROR, str(error))

    def _set(self, key: str, value: Any) -> None:
        if value is not None and self._accepts_values():
            try:
                self.span.set_attribute(key, as_attribute(value))
            except Exception as error:
                warn_of(error)

    # Subclasses override what follows.

    def _start_attributes(self) -> dict[str, Any]:
        """What samplers and the report of an open step should see. It holds no content."""
        return {}

    def _record_input(self) -> None:
        self._set(self._INPUT_KEY, self._input)

    def _record_output(self, error: BaseException | None) -> None:
        """Called just before the span ends."""

    def _model_call_ended(self, asked_for_tool: bool) -> None:
        """Called when a chat directly inside this step has ended."""


def meta(values: Mapping[str, object] | None = None, /, **more: object) -> None:
    """Put values on the current span, for its node and for the records of it and the steps below.

    They are telemetry, not content: they are kept with `content=False`.
    """
    if (span := span_for("meta()")) is not None:
        _set_meta(span, values, more)


def span_for(caller: str, *, may_have_ended: bool = False) -> Span | None:
    """The current span if it records. If tracing is on and no span is open, warn that *caller* is lost."""
    try:
        if (span := current_span()).is_recording():
            return span
        ids = span.get_span_context()
        if may_have_ended and ids.trace_flags.sampled and not ids.is_remote:
            return span
        if (ids.trace_flags.sampled or not ids.is_valid) and find_tracer(None) is not None:
            warn_once(
                caller,
                f"{caller} was called where no span is open, and is lost. Call it inside "
                "`with workflow(...)`; on another thread, run it through step.bind().",
            )
    except Exception as error:
        warn_of(error)
    return None


@guarded
def _set_meta(span: Span, values: Mapping[str, object] | None, more: dict[str, object]) -> None:
    for name, value in {**(values or {}), **more}.items():
        if value is not None:
            span.set_attribute(f"agent_report.meta.{name}", _meta_value(value))


def _meta_value(value: Any) -> Any:
    if isinstance(value, list | tuple) and {*map(type, value)} in ({str}, {int}, {float}, {bool}, set()):
        return value  # Every SDK takes a list of one type.
    return as_attribute(value)
