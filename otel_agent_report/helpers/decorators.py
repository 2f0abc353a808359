"""Helpers as decorators: each call of a function, coroutine or generator is a step of its own."""

import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Collection, Generator
from contextlib import nullcontext
from functools import wraps
from types import CoroutineType
from typing import Any, ClassVar, TypeVar

from opentelemetry import context

from ..limits import MAX_TEXT_CHARS
from .base import BaseStep, find_tracer, guarded, warn_of
from .values import json_copy

Function = Callable[..., Any]
F = TypeVar("F", bound=Function)


class Helper(BaseStep):
    """A step that is also a decorator."""

    _READS_DEFAULTS: ClassVar[bool] = False  # Whether a parameter's default counts as an argument.
    _omit: Collection[str] = ()
    _yields: list[Any] | None = None
    _yielded_chars = 0

    def __call__(self, function: F) -> F:
        """Make each call of *function* a step like this one."""
        decorated: F = _decorate(self, function)
        return decorated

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

    def _name_or_decorate(self, first: Any) -> Any:
        """Take a helper's first argument: the step's name or, for a bare decorator, the function."""
        if callable(first) or isinstance(first, classmethod):
            return _decorate(self, first)
        self._name = first
        return self

    def _called(self, name: str, arguments: dict[str, Any]) -> None:
        """Called before the decorated function runs."""
        self._name = self._name or name
        omit = (self._omit,) if isinstance(self._omit, str) else self._omit
        if self._input is None:
            given = {key: value for key, value in arguments.items() if key not in omit}
            self._input = given if given or self._KIND == "tool" else None

    def _returned(self, value: Any) -> Any:
        """End the step of a decorated function, and return what its caller gets."""
        value = self.result(value)
        self._finish(None)
        return value

    @guarded
    def _yielded(self, item: Any) -> None:
        if self._yields is None:
            self._yields = []
        if self._yielded_chars <= MAX_TEXT_CHARS:  # A generator may never end.
            self._yields.append(item := json_copy(item))
            self._yielded_chars += len(str(item)) or 1
            if self._yielded_chars > MAX_TEXT_CHARS:
                self._yields.append("[cut: the rest was not recorded]")

    def _record_output(self, error: BaseException | None) -> None:
        if yields := self._yields:
            self.result("".join(yields) if all(type(item) is str for item in yields) else yields)


class _Call:
    """One call's step. Inside `with`, the context is the function's own; outside, its caller's."""

    def __init__(self, step: Helper, inside: context.Context) -> None:
        self.step = step
        self._own = inside

    def __enter__(self) -> None:
        self._callers = context.get_current()
        context.attach(self._own)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._own = context.get_current()  # A generator may yield from within steps of its own.
        if kind is GeneratorExit:  # Perhaps from the garbage collector, in the middle of unrelated work.
            self.step._restore(self._callers)
        else:
            context.attach(self._callers)
        if error is not None:
            self.step._finish(error)


Begin = Callable[[tuple[Any, ...], dict[str, Any]], _Call | None]


def _decorate(template: Helper, function: Any) -> Any:
    if isinstance(function, classmethod | staticmethod):
        return type(function)(_decorate(template, function.__func__))
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    read_arguments = _argument_reader(function, template._READS_DEFAULTS)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call | None:
        if (tracer := find_tracer(template._provider)) is None:
            return None
        step = object.__new__(type(template))
        vars(step).update(vars(template))
        try:
            step._called(name, read_arguments(args, kwargs))
        except Exception as error:
            warn_of(error)
        step._start(tracer)
        return None if step._inside is None else _Call(step, step._inside)

    for is_its_kind, wrap in _WRAPPERS:
        if is_its_kind(function) or is_its_kind(type(function).__call__):
            return wraps(function)(wrap(function, begin))
    return wraps(function)(_wrap_function(function, begin))


def _argument_reader(
    function: Function, with_defaults: bool
) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """A function that gives a call's arguments by name, without `self` or `cls`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):  # Some built-in functions have no signature.
        parameters = []
    names = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
    defaults = {
        each.name: each.default for each in parameters if with_defaults and each.default is not each.empty
    }
    skipped = 1 if names[:1] in (["self"], ["cls"]) else 0

    def read(args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        arguments = dict(zip(names[skipped:], args[skipped:], strict=False))
        if len(args) > len(names):
            arguments[rest] = args[len(names) :]
        arguments |= kwargs
        return arguments | defaults | arguments if defaults else arguments  # The given ones stay first.

    return read


def _wrap_function(function: Function, begin: Begin) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return function(*args, **kwargs)
        with call:
            value = function(*args, **kwargs)
        # An async function behind an ordinary decorator, as the clients' own methods are.
        return _awaited(call, value) if isinstance(value, CoroutineType) else call.step._returned(value)

    return wrapper


async def _awaited(call: _Call, awaitable: Awaitable[Any]) -> Any:
    with call:
        value = await awaitable
    return call.step._returned(value)


def _wrap_coroutine(function: Function, begin: Begin) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return await function(*args, **kwargs)
        with call:
            value = await function(*args, **kwargs)
        return call.step._returned(value)

    return wrapper


def _wrap_generator(function: Function, begin: Begin) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if (call := begin(args, kwargs)) is None:
            return (yield from function(*args, **kwargs))
        with call:
            generator = function(*args, **kwargs)
        resume, given = generator.send, None
        while True:
            with call:
                try:
                    item = resume(given)
                except StopIteration as stop:
                    value = stop.value
                    break
            if call.step._recording:
                call.step._yielded(item)
            try:
                resume, given = generator.send, (yield item)
            except BaseException as error:  # GeneratorExit too: the generator cleans up inside its step.
                resume, given = generator.throw, error
        call.step.result(value)
        call.step._finish(given if isinstance(given, GeneratorExit) else None)
        return value

    return wrapper


def _wrap_async_generator(function: Function, begin: Begin) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call = begin(args, kwargs)
        inside = call or nullcontext()
        with inside:
            generator = function(*args, **kwargs)
        given: Any = None
        resuming = _first_resumption(generator)
        while True:
            with inside:
                try:
                    item = await resuming
                except StopAsyncIteration:
                    break
            if call is not None and call.step._recording:
                call.step._yielded(item)
            try:
                given = yield item
                resuming = generator.asend(given)
            except BaseException as error:
                given, resuming = error, generator.athrow(error)
        if call is not None:
            call.step._finish(given if isinstance(given, GeneratorExit) else None)

    return wrapper


def _first_resumption(generator: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    # Hide the generator from the event loop, which would close it and its wrapper at once, and fail.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


_WRAPPERS: tuple[tuple[Callable[[Any], bool], Callable[[Function, Begin], Function]], ...] = (
    (inspect.iscoroutinefunction, _wrap_coroutine),
    (inspect.isgeneratorfunction, _wrap_generator),
    (inspect.isasyncgenfunction, _wrap_async_generator),
)
