"""Wrapping another library's function in place."""

from collections.abc import Callable
from functools import wraps
from typing import Any


def around(owner: Any, name: str) -> Callable[[Callable[..., Any]], Any]:
    """A decorator that puts a function in place of *owner*'s. It gets the original as its first argument."""

    def replace(wrapper: Callable[..., Any]) -> Any:
        original = getattr(owner, name)

        def call(*args: Any, **named: Any) -> Any:
            return wrapper(original, *args, **named)

        async def call_and_wait(*args: Any, **named: Any) -> Any:
            return await wrapper(original, *args, **named)

        # As inspect.iscoroutinefunction, whose import would slow the start of every launched process.
        is_async = hasattr(original, "__code__") and original.__code__.co_flags & 0x80
        setattr(owner, name, patched := wraps(original)(call_and_wait if is_async else call))
        return patched

    return replace
