"""Proxies for a client's stream, which report each chunk on its way to the application."""

from collections.abc import AsyncIterator, Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

OnChunk = Callable[[Any], None]
OnEnd = Callable[[Any, BaseException | None], None]  # The stream, and what reading it raised, if anything.


def is_stream(value: Any) -> bool:
    # isinstance() sees through the proxies that instrumentations put around a stream.
    return isinstance(value, Iterator | AsyncIterator) or "StreamManager" in type(value).__name__


def watch(stream: Any, on_chunk: OnChunk, on_end: OnEnd) -> Any:
    """A proxy for *stream*. It calls *on_end* when it is exhausted, fails, is closed or is collected."""
    return _proxy_type(type(stream))(stream, _Listener(stream, on_chunk, on_end))  # type: ignore[arg-type]


@dataclass
class _Listener:
    """Shared by the proxies of a stream, of its iterators and of what `with` gives for it."""

    stream: Any
    on_chunk: OnChunk
    on_end: OnEnd

    def end(self, error: BaseException | None = None) -> None:
        self.on_end(self.stream, error)

    __del__ = end

    def __enter__(self) -> None:
        """An exception in the block ends the stream."""

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            self.end(error)


class _Proxy:
    _target: Any
    _listener: _Listener

    def __init__(self, target: Any, listener: _Listener) -> None:
        vars(self).update(_target=target, _listener=listener)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._target.__class__  # type: ignore[no-any-return]  # For isinstance().

    def __getattr__(self, name: str) -> Any:
        found = getattr(object.__getattribute__(self, "_target"), name)
        if name not in ("close", "aclose"):
            return found

        def close() -> Any:
            self._listener.end()
            return found()

        return close

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._target, name, value)

    def _around(self, value: Any) -> Any:
        return self if value is self._target else _proxy_type(type(value))(value, self._listener)  # type: ignore[arg-type]


class _Protocols(_Proxy):
    """The special methods that a proxy may have. Never instantiated."""

    def __iter__(self) -> Any:
        return self._around(iter(self._target))

    def __aiter__(self) -> Any:
        return self._around(aiter(self._target))

    def __next__(self) -> Any:
        with self._listener:
            chunk = next(self._target)
        self._listener.on_chunk(chunk)
        return chunk

    async def __anext__(self) -> Any:
        with self._listener:
            chunk = await anext(self._target)
        self._listener.on_chunk(chunk)
        return chunk

    def __enter__(self) -> Any:
        with self._listener:
            self._listener.stream = entered = self._target.__enter__()
        return self._around(entered)

    async def __aenter__(self) -> Any:
        with self._listener:
            self._listener.stream = entered = await self._target.__aenter__()
        return self._around(entered)

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> Any:
        self._listener.end(error)
        return self._target.__exit__(kind, error, traceback)

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> Any:
        self._listener.end(error)
        return await self._target.__aexit__(kind, error, traceback)

    def __len__(self) -> int:
        return len(self._target)

    def __getitem__(self, key: Any) -> Any:
        return self._target[key]

    def __bool__(self) -> bool:
        return bool(self._target)

    def __repr__(self) -> str:
        return repr(self._target)


@lru_cache(maxsize=64)
def _proxy_type(kind: type) -> type[_Proxy]:
    """A proxy with just the protocols of *kind*: that may be sync, async, or an instrumentation's both."""
    methods = {
        name: each for name, each in vars(_Protocols).items() if callable(each) and hasattr(kind, name)
    }
    return type(kind.__name__, (_Proxy,), methods)
