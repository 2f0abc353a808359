"""A stand-in for a client's stream that shows each chunk to a chat step on its way to the application."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .chats import Chat


def watched(stream: Any, chat: "Chat") -> Any:
    is_async = hasattr(stream, "__aiter__") or (
        hasattr(stream, "__aenter__") and not hasattr(stream, "__iter__")
    )
    return (_AsyncStream if is_async else _SyncStream)(stream, chat)


def is_stream(value: Any) -> bool:
    kind = type(value)
    return hasattr(kind, "__next__") or hasattr(kind, "__anext__") or kind.__name__.endswith("StreamManager")


class _Stream:
    def __init__(self, source: Any, chat: "Chat") -> None:
        self._source = self._manager = source  # They differ once a manager has been entered.
        self._chat = chat
        self._gatherer = chat._gatherer  # After a retry the chat has another, and this stream no say.
        self._chunks: Any = None

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "_source"), name)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self._source)  # So that isinstance() answers as it would without us.

    def _ended(self, error: BaseException | None, *, complete: bool = False) -> None:
        self._chat._stream_ended(self._source, self._gatherer, error, complete)

    def __del__(self) -> None:
        self._ended(None)


class _SyncStream(_Stream):
    def __iter__(self) -> "_SyncStream":
        return self

    def __next__(self) -> Any:
        try:
            if self._chunks is None:
                self._chunks = iter(self._source)
            chunk = next(self._chunks)
        except StopIteration:
            self._ended(None, complete=True)
            raise
        except BaseException as error:
            self._ended(error)
            raise
        self._chat._chunk_arrived(chunk)
        return chunk

    def __enter__(self) -> "_SyncStream":
        try:
            self._source = self._manager.__enter__()
        except BaseException as error:
            self._ended(error)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> Any:
        self._ended(error)
        return self._manager.__exit__(kind, error, traceback)

    def close(self) -> Any:
        self._ended(None)
        return self._source.close()


class _AsyncStream(_Stream):
    def __aiter__(self) -> "_AsyncStream":
        return self

    async def __anext__(self) -> Any:
        try:
            if self._chunks is None:
                self._chunks = aiter(self._source)
            chunk = await anext(self._chunks)
        except StopAsyncIteration:
            self._ended(None, complete=True)
            raise
        except BaseException as error:
            self._ended(error)
            raise
        self._chat._chunk_arrived(chunk)
        return chunk

    async def __aenter__(self) -> "_AsyncStream":
        try:
            self._source = await self._manager.__aenter__()
        except BaseException as error:
            self._ended(error)
            raise
        return self

    async def __aexit__(self, kind: object, error: BaseException | None, traceback: object) -> Any:
        self._ended(error)
        return await self._manager.__aexit__(kind, error, traceback)

    def close(self) -> Any:
        self._ended(None)
        return self._source.close()

    def aclose(self) -> Any:
        self._ended(None)
        return self._source.aclose()
