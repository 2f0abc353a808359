"""Copying the application's values as JSON, within a budget, without consuming or changing them."""

import dataclasses
import datetime
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MappingView
from enum import Enum
from numbers import Number
from os import PathLike
from time import monotonic
from types import SimpleNamespace
from typing import Any
from uuid import UUID

from .._json import dumps, valid_text, writable
from ..limits import MAX_VALUE_DEPTH
from .frameworks import is_context

CUT = "[cut: the rest was not recorded]"
_MAX_SIZE = 2_000_000  # In characters, where each item counts for _ITEM_SIZE more than its text.
_ITEM_SIZE = 8
_LONG_TEXT_SIZE = 250_000  # The most that one text counts for, so that a screenshot leaves room for the rest.
_MAX_SECONDS = 0.2
_SEQUENCES = (list, tuple, deque, set, frozenset)


def simplify(value: Any) -> Any:
    """Replace an object that JSON does not know by its fields or by text. Nested values stay as they are."""
    kind = type(value)
    if isinstance(value, MappingView) and kind.__module__ == "builtins":  # A dict's keys, values or items.
        return list(value)  # type: ignore[call-overload]
    # Any mapping but a dict may be a database or the environment, and its repr would read it too.
    if is_context(value) or isinstance(value, Mapping | MappingView | Iterator):
        return f"<{kind.__name__}>"
    if hasattr(kind, "model_fields"):
        return _model_fields(value)
    if hasattr(kind, "model_dump"):
        return value.model_dump(warnings=False)
    if dataclasses.is_dataclass(kind):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.repr}
    if hasattr(kind, "__attrs_attrs__"):
        return {field.name: getattr(value, field.name) for field in value.__attrs_attrs__ if field.repr}
    if isinstance(value, SimpleNamespace):
        return vars(value)
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return writable(value)
    if isinstance(value, PathLike | Number | UUID):
        return str(value)
    # An address in memory would make equal inputs differ.
    return f"<{kind.__name__}>" if " at 0x" in (text := repr(value)) else text


def _model_fields(model: Any) -> Any:
    """One level of a pydantic model. `model_dump` has no budget, and ignores `repr=False`."""
    kind = type(model)
    if kind.__pydantic_root_model__:
        return model.root
    fields = kind.model_fields | kind.model_computed_fields
    names = [name for name, field in fields.items() if field.repr and not getattr(field, "exclude", False)]
    decorators = kind.__pydantic_decorators__
    if decorators.field_serializers or decorators.model_serializers:  # A serializer may hide a value.
        return model.model_dump(include=set(names), warnings=False)
    return {name: getattr(model, name, None) for name in names} | (model.model_extra or {})


class Copier:
    """Copies values as JSON's types until its budget of size and time is spent. *scale* multiplies both."""

    def __init__(self, convert: Callable[[Any], Any] = simplify, scale: int = 1) -> None:
        self._convert = convert
        self.size_left = _MAX_SIZE * scale
        self._seconds = _MAX_SECONDS * scale

    def copy(self, value: Any) -> Any:
        self._deadline = monotonic() + self._seconds
        self._seen: dict[int, tuple[Any, Any, int]] = {}  # By id: the object, its copy or None, and its size.
        self._cycles = 0
        return self._copy(value, 0)

    def _copy(self, value: Any, depth: int) -> Any:
        self.size_left -= _ITEM_SIZE
        if type(value) is str:  # Never cut here: half of a secret would get past masking.
            self.size_left -= min(len(value), _LONG_TEXT_SIZE)
            return valid_text(value)
        if value is None or issubclass(type(value), (int, float, str)):
            return writable(value)
        _, copy, size = self._seen.get(id(value), (None, None, -1))
        if copy is not None:
            self.size_left -= size
            return copy
        if size >= 0 or depth >= MAX_VALUE_DEPTH:
            self._cycles += 1
            return f"<{type(value).__name__} ...>"
        self._seen[id(value)] = (value, None, 0)
        size_left, cycles = self.size_left, self._cycles
        try:
            copy = self._copy_parts(value, depth + 1)
        except Exception:  # Raised by the application's own code, or another thread changed the value.
            copy = f"<{type(value).__name__}>"
        if cycles == self._cycles:  # Repeating the members of a cycle would grow exponentially.
            self._seen[id(value)] = (value, copy, size_left - self.size_left)
        return copy

    def _copy_parts(self, value: Any, depth: int) -> Any:
        if isinstance(value, tuple) and hasattr(value, "_asdict"):  # Masking needs the fields' names.
            value = value._asdict()
        if isinstance(value, dict):
            fields: dict[str, Any] = {}
            for key, item in dict.items(value):  # A subclass's own items() could do anything.
                if self.size_left < 0:
                    return fields | {"...": CUT}
                fields[self._copy(key if type(key) is str else str(key), depth)] = self._copy(item, depth)
            return fields
        if isinstance(value, _SEQUENCES):
            items: list[Any] = []
            for item in value:
                if self.size_left < 0:
                    return [*items, CUT]
                items.append(self._copy(item, depth))
            return sorted(items, key=repr) if isinstance(value, set | frozenset) else items
        if monotonic() > self._deadline:
            self.size_left = -1
            return CUT
        return self._copy(self._convert(value), depth - 1)


def as_attribute(value: Any) -> str | int | float:
    """Text, a number or a boolean as it is, and anything else as JSON text."""
    if type(value) is not float:  # A copy would spell NaN as text.
        value = valid_text(value) if type(value) is str else Copier().copy(value)
    if isinstance(value, str | float) or (isinstance(value, int) and value < 2**63):
        return value
    return dumps(value).decode()
