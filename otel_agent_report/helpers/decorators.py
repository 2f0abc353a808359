"""Helpers as decorators: each call of a function, coroutine or generator is a step of its own."""

import inspect
from collections.abc import Callable, Collection
from enum import Enum
from functools import partial
from os import PathLike
from typing import Any, ClassVar, Protocol, Self, TypeVar, overload
from uuid import UUID

from opentelemetry import context

from .base import BaseStep, P, find_tracer, guarded, warn_of
from .frameworks import is_context, is_injected, is_tool_object
from .values import CUT, Copier
from .wrappers import Call, Function, wrap

F = TypeVar("F", bound=Function)
H = TypeVar("H", bound="Helper", covariant=True)
_NAME_TYPES = (str, type(None), int, float, Enum, UUID, PathLike)


class Helper(BaseStep):
    """A step that is also a decorator."""

    _READS_DEFAULTS: ClassVar[bool] = False  # Whether a parameter's default counts as an argument.
    _stand_in: ClassVar[Function | None] = None  # A replay sets a method that takes the function's place.
    _omit: Collection[str] = ()
    _yields: list[Any] | None = None
    _copier: Copier

    def __call__(self, function: F) -> F:
        """Make each call of *function* a step like this one."""
        decorated: F = _decorate(self, function)
        return decorated

    def bind(self, function: F) -> F:
        """*function*, made to run inside this step on any thread: `pool.submit(step.bind(work))`."""
        if (inside := self._inside) is None:
            return function
        return wrap(function, lambda *_: Call(self, inside))  # type: ignore[return-value]

    def _take_arguments(self, first: Any, omit: Collection[str], provider: Any, input: object = None) -> Self:
        """A helper's *first* argument is the step's name or, for a bare decorator, the function."""
        self._omit, self._provider, self._input = omit, provider, input
        if not isinstance(first, _NAME_TYPES):
            return self(first)  # type: ignore[no-any-return]
        self._name = first  # type: ignore[assignment]
        return self

    def _called(self, name: str, arguments: dict[str, Any]) -> None:
        """Called before the decorated function runs."""
        self._name = self._name or name
        omit = (self._omit,) if isinstance(self._omit, str) else self._omit
        if self._input is None:
            given = {key: value for key, value in arguments.items() if key not in omit}
            self._input = given if given or self._KIND == "tool" else None

    @guarded
    def _yielded(self, item: Any) -> None:
        if self._yields is None:
            self._yields, self._copier = [], Copier()
        if self._copier.size_left >= 0:  # A generator may never end.
            self._yields.append(self._copier.copy(item))
            if self._copier.size_left < 0:
                self._yields.append(CUT)

    def _record_output(self, error: BaseException | None) -> None:
        if yields := self._yields:
            self.result("".join(yields) if all(type(item) is str for item in yields) else yields)


class HelperFunction(Protocol[P, H]):
    """A function such as `tool`, which gives a step, or else decorates its only argument: `@tool`."""

    @overload
    def __call__(self, function: F, /) -> F: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> H: ...


def helper_function(function: Callable[P, H]) -> HelperFunction[P, H]:
    """Only tells type checkers of the bare decorator, which `Helper._take_arguments` provides."""
    return function  # type: ignore[return-value]


class _StepCall(Call):
    """A call that is a step."""

    _step: Helper
    _open = True

    def yielded(self, item: Any) -> None:
        if self._step._recording:
            self._step._yielded(item)

    def returned(self, value: Any) -> Any:
        value = self._step.result(value)
        self.ended(None)
        return value

    def ended(self, error: BaseException | None) -> None:
        self._open = False
        self._step._release(self._own)
        self._step._finish(error)

    def __del__(self) -> None:
        if self._open:  # The function returned a generator or a coroutine that nobody started.
            self.ended(GeneratorExit())


def _decorate(template: Helper, function: Any) -> Any:
    if isinstance(function, classmethod | staticmethod):
        return type(function)(_decorate(template, function.__func__))
    helper = "@" + type(template).__name__.lower()
    if isinstance(function, type):
        raise TypeError(f"{helper} cannot decorate the class {function.__name__}; decorate its methods")
    if not callable(function) or is_tool_object(function):
        raise TypeError(
            f"{helper} takes a function or a name, not a {type(function).__name__}. Put {helper} directly on "
            "the function, below the other decorator."
        )
    return wrap(function, Decorated(template, function).begin)


class Decorated:
    """A function under a helper. A replay looks among these for the tools that it can stand in for."""

    def __init__(self, template: Helper, function: Function) -> None:
        self.template, self.function = template, function
        self.name = getattr(getattr(function, "func", function), "__name__", type(function).__name__)
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):  # Some built-in functions have no signature.
            parameters = []
        self._positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
        self._rest = next((each.name for each in parameters if each.kind is each.VAR_POSITIONAL), "args")
        defaults = {each.name: each.default for each in parameters if each.default is not each.empty}
        self._defaults = defaults if template._READS_DEFAULTS else {}
        self._left_out = {each.name for each in parameters if is_injected(each.annotation)}
        self._left_out |= {"self", "cls"}.intersection(self._positional[:1])

    def begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Call | None:
        template = self.template
        if (tracer := find_tracer(template._provider)) is None and template._stand_in is None:
            return None
        step = object.__new__(type(template))
        vars(step).update(vars(template))
        try:
            step._called(self.name, self._arguments(args, kwargs))
        except Exception as error:
            warn_of(error)
        if tracer is not None:
            step._start(tracer)
        call: Call | None = None if step._inside is None else _StepCall(step, step._inside)
        if step._stand_in is not None:
            call = call or Call(step, context.get_current())
            call.instead = partial(step._stand_in, self.function)
        return call

    def _arguments(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """By name, without `self`, `cls` or a framework's own."""
        given = dict(zip(self._positional, args, strict=False))
        if len(args) > len(self._positional):
            given[self._rest] = args[len(self._positional) :]
        given |= kwargs
        if self._defaults:
            given = given | self._defaults | given  # The given ones stay first.
        return {
            key: value for key, value in given.items() if not (key in self._left_out or is_context(value))
        }
