"""Proxies for a client's stream, which report each chunk on its way to the application."""

from collections.abc import Callable
from typing import Any, Self

OnChunk = Callable[[Any], None]
OnEnd = Callable[[Any, BaseException | None], None]  # The stream, and what reading it raised, if anything.


def is_stream(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "__next__") or hasattr(kind, "__anext__") or kind.__name__.endswith("StreamManager")


def watch(stream: Any, on_chunk: OnChunk, on_end: OnEnd) -> Any:
    """A proxy for *stream*. It calls *on_end* when it is exhausted, fails, is closed or is collected."""
    is_async = hasattr(stream, "__aiter__") or (
        hasattr(stream, "__aenter__") and not hasattr(stream, "__iter__")
    )
    return (_AsyncProxy if is_async else _SyncProxy)(stream, on_chunk, on_end)


class _Proxy:
    def __init__(self, stream: Any, on_chunk: OnChunk, on_end: OnEnd) -> None:
        self._stream = self._manager = stream  # They differ once a context manager has been entered.
        self._on_chunk, self._on_end = on_chunk, on_end
        self._chunks: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_stream"), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._stream)  # So that isinstance() answers as it would without the proxy.

    def _end(self, error: BaseException | None = None) -> None:
        self._on_end(self._stream, error)

    __del__ = _end

    def close(self) -> Any:
        self._end()
        return self._stream.close()


class _SyncProxy(_Proxy):
    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        try:
            if self._chunks is None:
                self._chunks = iter(self._stream)
            chunk = next(self._chunks)
        except BaseException as error:
            self._end(error)
            raise
        self._on_chunk(chunk)
        return chunk

    def __enter__(self) -> Self:
        try:
            self._stream = self._manager.__enter__()
        except BaseException as error:
            self._end(error)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> Any:
        self._end(error)
        return self._manager.__exit__(kind, error, traceback)


class _AsyncProxy(_Proxy):
    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        try:
            if self._chunks is None:
                self._chunks = aiter(self._stream)
            chunk = await anext(self._chunks)
        except BaseException as error:
            self._end(error)
            raise
        self._on_chunk(chunk)
        return chunk

    async def __aenter__(self) -> Self:
        try:
            self._stream = await self._manager.__aenter__()
        except BaseException as error:
            self._end(error)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> Any:
        self._end(error)
        return await self._manager.__aexit__(kind, error, traceback)

    def aclose(self) -> Any:
        self._end()
        return self._stream.aclose()
