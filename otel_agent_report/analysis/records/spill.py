"""Lists buffered for a second pass: in memory while they are small, then in a private temporary file."""

import marshal
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import Any


class Spill:
    def __init__(self, memory_bytes: int) -> None:
        self._file = SpooledTemporaryFile(memory_bytes)  # noqa: SIM115
        self._sizes: list[int] = []

    def __bool__(self) -> bool:
        return bool(self._sizes)

    def add(self, items: list[Any]) -> None:
        # Version 2 does not look for shared objects, which halves its time.
        self._sizes.append(self._file.write(marshal.dumps(items, 2)))

    def __iter__(self) -> Iterator[list[Any]]:
        self._file.seek(0)
        return (marshal.loads(self._file.read(size)) for size in self._sizes)

    def close(self) -> None:
        self._file.close()
