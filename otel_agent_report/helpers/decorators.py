"""Wrapping a function, coroutine or generator so that each call is a step of its own."""

import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import nullcontext
from functools import wraps
from types import CoroutineType
from typing import TYPE_CHECKING, Any

from opentelemetry import context
from opentelemetry.trace import Tracer

from .tracing import find_tracer, note_fault

if TYPE_CHECKING:
    from .base import BaseStep

Function = Callable[..., Any]


class _Call:
    """One call's step. Inside `with`, the context is the function's own; outside, its caller's."""

    def __init__(self, step: "BaseStep") -> None:
        self.step = step
        self._own = context.get_current() if step._inside is None else step._inside

    def __enter__(self) -> None:
        self._callers = context.get_current()
        context.attach(self._own)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._own = context.get_current()  # A generator may yield from within steps of its own.
        if kind is GeneratorExit:  # Perhaps by the collector, in the middle of somebody else's work.
            self.step._leave(self._callers)
        else:
            context.attach(self._callers)
        if error is not None:
            self.step._finish(error)


Begin = Callable[[tuple[Any, ...], dict[str, Any]], _Call | None]


def decorate(template: "BaseStep", function: Any) -> Any:
    if isinstance(function, classmethod | staticmethod):
        return type(function)(decorate(template, function.__func__))
    name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
    read_arguments = _argument_reader(function, template._READS_DEFAULTS)
    provider = template._provider

    def start(tracer: Tracer, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call | None:
        step = object.__new__(type(template))
        vars(step).update(vars(template))
        try:
            step._called(name, read_arguments(args, kwargs))
        except Exception as error:
            note_fault(error)
        step._start(tracer)
        return None if step._inside is None else _Call(step)

    def begin(args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call | None:
        return None if (tracer := find_tracer(provider)) is None else start(tracer, args, kwargs)

    for is_its_kind, wrap in _KINDS:
        if is_its_kind(function) or is_its_kind(type(function).__call__):
            return wraps(function)(wrap(function, begin))
    return wraps(function)(_wrap_function(function, begin))


def _argument_reader(
    function: Function, with_defaults: bool
) -> Callable[[tuple[Any, ...], dict[str, Any]], dict[str, Any]]:
    """Names the arguments that a call was given, without `self` or `cls`."""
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
        # An async function behind a plain decorator, as the clients' own methods are.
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
        inside = call or _NOWHERE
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
    # The wrapper closes the generator. An event loop that knew of both would close them at once, and fail.
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(None, lambda _: None)
    try:
        return generator.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


_NOWHERE = nullcontext()
_KINDS: tuple[tuple[Callable[[Any], bool], Callable[[Function, Begin], Function]], ...] = (
    (inspect.iscoroutinefunction, _wrap_coroutine),
    (inspect.isgeneratorfunction, _wrap_generator),
    (inspect.isasyncgenfunction, _wrap_async_generator),
)
