"""A run's content, each piece stored once. Steps refer to it by position."""

from typing import Any

from .._json import compact, dumps

RESPONSE_AT = "responseAt"  # In a stored tool response part: the position of the response itself.


class Contents:
    def __init__(self) -> None:
        self.values: list[Any] = []  # Messages, tool results, tool definitions and origins.
        self.encoded: list[bytes] = []  # The JSON of each.
        self.total_size = 0
        self.positions: dict[bytes, int] = {}
        self.prompts: list[list[int]] = []
        self.stored_prompts: list[list[int]] = []  # [the prompt that it extends or -1, *more messages]
        # Caches for the search for cycles, which runs each time that the tree is assembled.
        self.punctuation: dict[int, bytes] = {}
        self.alike: dict[tuple[int, int], bool] = {}

    def add(self, value: Any, encoded: bytes | None = None) -> int:
        """*encoded* is the JSON of *value*, if the caller has it."""
        encoded = encoded or compact(dumps(value))
        position = self.positions.setdefault(encoded, count := len(self.values))
        if position == count:
            self.values.append(value)
            self.encoded.append(encoded)
            self.total_size += len(encoded)
        return position

    def message_size(self, position: int) -> int:
        """In bytes, without its results or the positions of those, which depend on the order of arrival."""
        size = len(self.encoded[position])
        for part in self.values[position]["parts"]:
            if RESPONSE_AT in part:
                size -= len(str(part[RESPONSE_AT]))
        return size

    def add_prompt(self, base: int, more: list[int]) -> int:
        self.prompts.append(self.prompts[base] + more if base >= 0 else more)
        self.stored_prompts.append([base, *more])
        return len(self.prompts) - 1

    def restore(self, values: list[Any], stored_prompts: list[list[int]]) -> None:
        """Append what a journal entry added."""
        for value in values:
            encoded = compact(dumps(value))
            self.positions[encoded] = len(self.values)
            self.values.append(value)
            self.encoded.append(encoded)
            self.total_size += len(encoded)
        for base, *more in stored_prompts:
            self.add_prompt(base, more)
