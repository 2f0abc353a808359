"""Running a function, coroutine or generator inside a context, from its call to its real end."""

import inspect
import sys
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import nullcontext
from functools import wraps
from types import AsyncGeneratorType, CoroutineType, GeneratorType
from typing import Any

from opentelemetry import context

from .base import BaseStep

Function = Callable[..., Any]
_FUTURE_PACKAGES = ("asyncio", "concurrent")


class Call:
    """One call of a wrapped function. Inside `with`, the context is the function's; outside, its caller's.

    A subclass overrides the last three methods to record the call.
    """

    instead: Function | None = None  # What a replay runs in place of the function.

    def __init__(self, step: BaseStep, inside: context.Context) -> None:
        self._step = step
        self._own = inside

    def __enter__(self) -> None:
        self._callers = context.get_current()
        context.attach(self._own)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._own = context.get_current()  # A generator may yield from within steps of its own.
        if kind is GeneratorExit:  # Perhaps from the garbage collector, in the middle of unrelated work.
            self._step._restore(self._callers)
        else:
            context.attach(self._callers)
        if error is not None:
            self.ended(error)

    def yielded(self, item: Any) -> None:
        pass

    def returned(self, value: Any) -> Any:
        """End the call, and return what its caller gets."""
        return value

    def ended(self, error: BaseException | None) -> None:
        pass


Begin = Callable[[tuple[Any, ...], dict[str, Any]], Call | None]  # None leaves the call alone.


def wrap(function: Function, begin: Begin) -> Function:
    """A function of the same kind and signature, which asks *begin* for a Call each time that it runs."""
    fitting = (make for is_kind, make in _WRAPPERS if is_kind(function) or is_kind(type(function).__call__))
    make = next(fitting, _wrap_function)
    wrapper = wraps(function)(make(function, begin))
    for name in dir(type(function)):  # A callable object's methods, such as lru_cache's cache_clear().
        if name[0] != "_" and inspect.isroutine(getattr(type(function), name, None)):
            setattr(wrapper, name, getattr(function, name))
    return wrapper


def _follow(call: Call, value: Any) -> Any:
    """End *call* with *value* or, if that is work still to be done, when the work ends.

    An async or generator function behind an ordinary decorator looks like a function that returns such work.
    """
    kind = type(value)
    if kind is CoroutineType:
        return _awaited(call, value)
    if kind is GeneratorType and inspect.getgeneratorstate(value) == inspect.GEN_CREATED:
        return _wrap_generator(lambda: value, lambda *_: call)()
    if kind is AsyncGeneratorType:
        return _wrap_async_generator(lambda: value, lambda *_: call)()
    if hasattr(kind, "add_done_callback") and kind.__module__.lstrip("_").startswith(_FUTURE_PACKAGES):
        value.add_done_callback(lambda future: _future_done(call, future))
        return value
    return call.returned(value)


def _future_done(call: Call, future: Any) -> None:
    if future.cancelled():
        call.ended(GeneratorExit())
    elif (error := future.exception()) is not None:
        call.ended(error)
    else:
        call.returned(future.result())


async def _awaited(call: Call, awaitable: Awaitable[Any]) -> Any:
    with call:
        value = await awaitable
    return _follow(call, value)


def _wrap_function(function: Function, begin: Begin) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return function(*args, **kwargs)
        with call:
            value = (call.instead or function)(*args, **kwargs)
        return _follow(call, value)

    return wrapper


def _wrap_coroutine(function: Function, begin: Begin) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> Any:
        if (call := begin(args, kwargs)) is None:
            return await function(*args, **kwargs)
        with call:
            value = await (call.instead or function)(*args, **kwargs)
        return _follow(call, value)

    return wrapper


def _wrap_generator(function: Function, begin: Begin) -> Function:
    def wrapper(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        if (call := begin(args, kwargs)) is None:
            return (yield from function(*args, **kwargs))
        with call:
            generator = (call.instead or function)(*args, **kwargs)
        resume, given = generator.send, None
        while True:
            with call:
                try:
                    item = resume(given)
                except StopIteration as stop:
                    value = stop.value
                    break
            call.yielded(item)
            try:
                resume, given = generator.send, (yield item)
            except BaseException as error:  # GeneratorExit too: the generator cleans up inside its step.
                resume, given = generator.throw, error
        if isinstance(given, GeneratorExit):
            call.ended(given)
            return value
        return call.returned(value)

    return wrapper


def _wrap_async_generator(function: Function, begin: Begin) -> Function:
    async def wrapper(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        call = begin(args, kwargs)
        inside = call or nullcontext()
        with inside:
            generator = ((call and call.instead) or function)(*args, **kwargs)
        given: Any = None
        resuming = _first_resumption(generator)
        while True:
            with inside:
                try:
                    item = await resuming
                except StopAsyncIteration:
                    break
            if call is not None:
                call.yielded(item)
            try:
                given = yield item
                resuming = generator.asend(given)
            except BaseException as error:
                given, resuming = error, generator.athrow(error)
        if call is not None:
            call.ended(given if isinstance(given, GeneratorExit) else None)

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
