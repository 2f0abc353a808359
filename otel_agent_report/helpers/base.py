"""What every helper shares: the life of one span, and its place in the context."""

from collections.abc import Callable, Collection, Mapping
from functools import wraps
from typing import Any, ClassVar, Self, TypeVar

from opentelemetry import context, trace
from opentelemetry.trace import INVALID_SPAN, Span, SpanKind, StatusCode, TracerProvider

from ..limits import MAX_TEXT_CHARS
from .decorators import decorate
from .tracing import STEP_KEY, current_step, find_tracer, guarded, note_fault
from .values import as_attribute, plain

F = TypeVar("F", bound=Callable[..., Any])
T = TypeVar("T")


class BaseStep:
    """A context manager and a decorator. One object is one `with` block at a time."""

    _KIND: ClassVar[str]
    _OPERATION: ClassVar[str | None] = None  # In the GenAI conventions, with the attribute for its name.
    _NAME_KEY: ClassVar[str]
    _INPUT_KEY: ClassVar[str] = "agent_report.input"
    _OUTPUT_KEY: ClassVar[str] = "agent_report.output"
    _SPAN_KIND: ClassVar[SpanKind] = SpanKind.INTERNAL
    _READS_DEFAULTS: ClassVar[bool] = False  # Of a decorated function's parameters.

    # Defaults sit on the class, which makes a step that records nothing nearly free.
    span: Span = INVALID_SPAN
    """The step's span, for attributes and events of your own."""
    _name: str | None = None
    _provider: TracerProvider | None = None
    _input: Any = None
    _omit: Collection[str] = ()
    _recording = False
    _tracer: trace.Tracer | None = None
    _outer: "BaseStep | None" = None
    _inside: context.Context | None = None
    _outside: context.Context
    _yields: list[Any] | None = None
    _yielded_chars = 0

    def __enter__(self) -> Self:
        if (tracer := find_tracer(self._provider)) is not None:
            self._start(tracer)
            if self._inside is not None:
                context.attach(self._inside)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self._inside is not None:
            self._leave(self._outside)
            self._finish(error)

    async def __aenter__(self) -> Self:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self.__exit__(kind, error, traceback)

    def __call__(self, function: F) -> F:
        """Make each call of *function* a step like this one."""
        decorated: F = decorate(self, function)
        return decorated

    def result(self, value: T) -> T:
        """Record what the step produced, and return it."""
        if self._recording and value is not None:
            self._set(self._OUTPUT_KEY, value)
        return value

    def fail(self, error: str | BaseException = "failed") -> None:
        """Mark the step as failed without raising."""
        if self._recording:
            self._fail(error)

    def pause(self) -> None:
        """Mark the step as paused, as when it ends to wait for a person."""
        if self._recording:
            self._set("agent_report.state", "paused")

    def meta(self, values: Mapping[str, object] | None = None, /, **more: object) -> None:
        """As `meta()`, on this step whichever is current."""
        if self._recording:
            _set_meta(self.span, values, more)

    def bind(self, function: F) -> F:
        """*function*, made to run inside this step on any thread: `pool.submit(step.bind(work))`."""
        if (inside := self._inside) is None:
            return function

        @wraps(function)
        def bound(*args: Any, **kwargs: Any) -> Any:
            token = context.attach(inside)
            try:
                return function(*args, **kwargs)
            finally:
                context.detach(token)

        return bound  # type: ignore[return-value]

    def _start(self, tracer: trace.Tracer) -> None:
        try:
            name = None if self._name is None else str(self._name)
            attributes: dict[str, Any] = {"agent_report.kind": self._KIND}
            if self._OPERATION is not None:
                attributes = {"gen_ai.operation.name": self._OPERATION, self._NAME_KEY: name}
            attributes |= self._first_attributes()
            self.span = span = tracer.start_span(
                " ".join(filter(None, (self._OPERATION or self._KIND, name))),
                kind=self._SPAN_KIND,
                attributes={key: value for key, value in attributes.items() if value is not None},
            )
            self._tracer, self._outer, self._outside = tracer, current_step(), context.get_current()
            self._inside = context.set_value(STEP_KEY, self, trace.set_span_in_context(span))
            self._recording = span.is_recording()
            if self._recording:
                self._record_input()
        except Exception as error:
            note_fault(error)

    def _leave(self, outside: context.Context) -> None:
        # A generator can be resumed on another thread, or collected anywhere, where detach() would fail
        # or undo somebody else's context.
        step = current_step()
        while step is not None and step is not self:
            step = step._outer
        if step is self:
            context.attach(outside)

    def _finish(self, error: BaseException | None) -> None:
        if self._recording:
            self._record_output(error)
            if error is not None:
                self._record_ending(error)
        self._recording, self._inside = False, None
        try:
            self.span.end()
        except Exception as fault:  # Up to SDK 1.45, another processor's.
            note_fault(fault)

    @guarded
    def _record_ending(self, error: BaseException) -> None:
        if isinstance(error, SystemExit):
            if error.code:
                self._fail(error)
        elif isinstance(error, Exception):
            self._fail(error)
        else:  # CancelledError, KeyboardInterrupt, GeneratorExit, and their like in other event loops.
            self.span.set_attribute("agent_report.state", "cancelled")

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

    @guarded
    def _set(self, key: str, value: Any) -> None:
        self.span.set_attribute(key, as_attribute(value))

    # What follows is for each kind of step to change.

    def _first_attributes(self) -> dict[str, Any]:
        """What samplers and a report of the open step should see. It holds no content."""
        return {}

    def _record_input(self) -> None:
        if self._input is not None:
            self._set(self._INPUT_KEY, self._input)

    @guarded
    def _record_output(self, error: BaseException | None) -> None:
        if yields := self._yields:
            self.result("".join(yields) if all(type(item) is str for item in yields) else yields)

    def _called(self, name: str, arguments: dict[str, Any]) -> None:
        """The decorated function is about to run."""
        self._name = self._name or name
        omit = (self._omit,) if isinstance(self._omit, str) else self._omit
        if self._input is None:
            self._input = {key: value for key, value in arguments.items() if key not in omit}
            if not self._input and self._KIND != "tool":
                self._input = None

    def _returned(self, value: Any) -> Any:
        """End the step of a decorated function, and give what its caller gets."""
        self.result(value)
        self._finish(None)
        return value

    @guarded
    def _yielded(self, item: Any) -> None:
        if self._yields is None:
            self._yields = []
        if self._yielded_chars <= MAX_TEXT_CHARS:  # A generator may never end.
            self._yields.append(item := plain(item))
            self._yielded_chars += len(str(item)) or 1
            if self._yielded_chars > MAX_TEXT_CHARS:
                self._yields.append("[cut: the rest was not recorded]")

    def _model_call_ended(self, asked_for_tool: bool) -> None:
        """A chat directly inside this step has ended."""


S = TypeVar("S", bound=BaseStep)


def applied(step: S, first: Any) -> Any:
    """*step* named *first*, or, as a bare decorator gets a function there, the function decorated."""
    if first is None or isinstance(first, str) or not (callable(first) or isinstance(first, classmethod)):
        step._name = first
        return step
    return decorate(step, first)


def innermost(kind: type[S]) -> S:
    step = current_step()
    while step is not None and not isinstance(step, kind):
        step = step._outer
    return kind() if step is None else step


def meta(values: Mapping[str, object] | None = None, /, **more: object) -> None:
    """Put values on the current span, for its node and for the records of it and the steps below.

    They are telemetry, not content: they are kept with `content=False`.
    """
    if (span := trace.get_current_span()).is_recording():
        _set_meta(span, values, more)


@guarded
def _set_meta(span: Span, values: Mapping[str, object] | None, more: dict[str, object]) -> None:
    for name, value in {**(values or {}), **more}.items():
        if value is not None:
            span.set_attribute(f"agent_report.meta.{name}", _typed(value))


def _typed(value: Any) -> Any:
    if isinstance(value, list | tuple) and {*map(type, value)} in ({str}, {int}, {float}, {bool}, set()):
        return value  # Every SDK takes a list of one type.
    return as_attribute(value)
