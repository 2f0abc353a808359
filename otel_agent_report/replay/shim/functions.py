"""Keeping a tool's own function from running when the program calls it past its framework or decorator.

The program may hold the function anywhere, so it is the function's code that is replaced during a replay.
"""

import gc
import sys
from collections.abc import Callable
from functools import cache
from types import CodeType, FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from ..._imports import is_installed
from ..._patches import around
from . import link

_declared: WeakKeyDictionary[FunctionType, set[str]] = WeakKeyDictionary()  # With the names of their tools.
_own_code: WeakKeyDictionary[FunctionType, CodeType] = WeakKeyDictionary()  # Of those that are blocked.
_watched: set[type] = set()


def watch(kind: type, on_tool: Callable[[Any], None]) -> None:
    """Call *on_tool* with each object of a class of tools. They may be made before or between replays."""
    if kind in _watched:
        return
    _watched.add(kind)

    @around(kind, "__init__")
    def create(initialize: Any, tool: Any, /, *args: Any, **named: Any) -> None:
        initialize(tool, *args, **named)
        on_tool(tool)

    for each in gc.get_objects():
        if kind in type(each).__mro__:  # isinstance() would wake lazy proxies.
            on_tool(each)


def declare(tool: str, function: Any) -> None:
    from inspect import unwrap

    function = unwrap(function)
    if _is_programs(function := getattr(function, "__func__", function)):
        _declared.setdefault(function, set()).add(tool)
        _update(function, _declared[function])


@cache  # Once in a replay, since it looks at every object.
def block_named(_: link.Link, tool: str) -> None:
    """Block the functions that have this tool's name, except one that is itself calling the model."""
    from traceback import walk_stack

    running = [frame.f_code for frame, _line in walk_stack(sys._getframe())]
    for each in gc.get_objects():
        is_named = type(each) is FunctionType and each.__code__.co_name == tool
        if is_named and _is_programs(each) and each.__code__ not in running:
            _update(each, {tool})


def update_all() -> None:
    """Call when a replay begins or ends."""
    for function in {*_own_code, *_declared}:
        _update(function, _declared.get(function, set()))


def _is_programs(function: object) -> bool:
    """A library's function may have other callers, such as the model's client."""
    if type(function) is not FunctionType or is_installed(function.__code__.co_filename):
        return False
    return str(function.__module__).partition(".")[0] not in sys.stdlib_module_names


def _update(function: FunctionType, tools: set[str]) -> None:
    if tools and link.current is not None and not any(map(link.current.is_live, tools)):
        if function not in _own_code:
            _own_code[function] = function.__code__
            function.__code__ = _blocking_code(function, min(tools))
    elif function in _own_code:
        function.__code__ = _own_code.pop(function)


def _blocking_code(function: FunctionType, tool: str) -> CodeType:
    """Code that calls `stop`. Frameworks inspect a tool, so it has the same kind, parameters and place."""
    import inspect

    code, free = function.__code__, ", ".join(function.__code__.co_freevars)
    parameters = inspect.signature(FunctionType(code, {}, closure=function.__closure__))
    is_async = code.co_flags & (inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR)
    is_generator = code.co_flags & (inspect.CO_GENERATOR | inspect.CO_ASYNC_GENERATOR)
    source = f"""def outer({free}):
        {"async def" if is_async else "def"} inner{parameters}:
            __import__("sys").modules[{__name__!r}].stop({tool!r}); {"yield" if is_generator else ""} ({free})
        return inner"""
    exec(compile(source, code.co_filename, "exec"), made := dict[str, Any]())
    blocking: CodeType = made["outer"](*code.co_freevars).__code__
    return blocking.replace(co_name=code.co_name, co_firstlineno=code.co_firstlineno)


def stop(tool: str) -> None:
    if link.current is not None:
        link.current.ask("block", name=tool, reason="the program called its function directly")
