"""A tool call's recorded result, as the server gives it."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .link import Link


class Result(NamedTuple):
    value: Any  # What the tool returned, parsed if it was JSON.
    value_text: str  # The same as it was recorded.
    text: str  # What the model was sent, or else `value_text`.
    was_sent: bool
    error: str | None  # The message, without the type.
    error_type: str | None

    def exception(self) -> Exception:
        """The recorded error, of its own class if the program has that. No constructor is called."""
        from ast import literal_eval

        message, (module, _, name) = self.error or "", (self.error_type or "RuntimeError").rpartition(".")
        named = [kind for kind in _subclasses(Exception) if kind.__name__ == name]
        kind = next((kind for kind in named if kind.__module__ == module), named[0] if named else None)
        if kind is not None:
            with suppress(Exception):
                error = kind.__new__(kind)
                error.args = (literal_eval(message) if isinstance(error, KeyError) else message,)
                if str(error) == message:
                    return error
        fields = {"__str__": lambda _: message, "__module__": kind.__module__ if kind else module}
        try:  # Its text comes from attributes that were not recorded.
            subclass: type[Exception] = type(name, (kind or Exception,), fields)
            error = subclass.__new__(subclass)
        except TypeError:
            error = type(name, (Exception,), fields)()
        error.args = (message,)
        return error


def _subclasses(kind: type[Exception]) -> Iterator[type[Exception]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _subclasses(subclass)


def recorded_result(server: Link, name: str, call_id: str | None, arguments: object) -> Result:
    """If the recording has no such call, the program is stopped."""
    return Result(**server.ask("tool", name=name, id=call_id, arguments=arguments))
