"""Finding the dialects, and running those that match a span."""

import pkgutil
from collections.abc import Callable, Collection
from functools import lru_cache
from importlib import import_module

from ..._log import describe, warn_once
from ...model.span import Log, Span
from .. import dialects
from .base import Dialect, ParsedSpan
from .common import apply_common_rules
from .evaluations import take_score_events


def _discover() -> list[Dialect]:
    names = (module.name for module in pkgutil.iter_modules(dialects.__path__) if module.name != "registry")
    modules = (import_module(f"{dialects.__name__}.{name}") for name in names)
    return sorted((module.DIALECT for module in modules if hasattr(module, "DIALECT")), key=lambda d: d.order)


_Reader = Callable[[ParsedSpan], None]
_DIALECTS = _discover()
_MAX_CACHED_KEYS = 128  # A flattened history has more keys at every turn; caching by them all is quadratic.
_NAME_PREFIXES = tuple(prefix for dialect in _DIALECTS for prefix in dialect.name_prefixes)


def readers_of(name: str, scope: str, attributes: Collection[str]) -> list[_Reader]:
    """The functions that read such a span, in order. Empty if no dialect knows it."""
    keys = attributes if len(attributes) <= _MAX_CACHED_KEYS else set(map(_longest_prefix, attributes))
    return _matching(name if name.startswith(_NAME_PREFIXES) else "", scope, tuple(keys))


@lru_cache(maxsize=16_384)
def _longest_prefix(key: str) -> str:
    prefixes = (prefix for dialect in _DIALECTS for prefix in dialect.attribute_prefixes)
    return max(filter(key.startswith, prefixes), key=len, default="")


@lru_cache(maxsize=1024)
def _matching(name: str, scope: str, keys: tuple[str, ...]) -> list[_Reader]:
    prefixes = set(map(_longest_prefix, keys))
    readers = [
        dialect.read
        for dialect in _DIALECTS
        if scope in dialect.scopes
        or name.startswith(dialect.name_prefixes)
        or any(key.startswith(dialect.attribute_prefixes) for key in prefixes)
    ]
    return [*readers, apply_common_rules] if readers else []


def read_span(span: Span) -> ParsedSpan:
    """Read *span*, consuming its attributes. A span that no dialect understands is a generic step."""
    parsed = ParsedSpan(span, span.attributes, span.events, tuple(span.attributes.values()))
    for read in readers_of(span.name, span.scope, span.attributes):
        try:
            read(parsed)
        except Exception as error:
            warn_once("dialect", f"a span could be read only in part ({describe(error)})")
            parsed.set_data("notes", ["This span could be read only in part."])
    if parsed.events:  # A span of any dialect, or of none, may have been scored.
        take_score_events(parsed)
    return parsed


def read_log(log: Log) -> ParsedSpan | None:
    """Read *log* as an addition to the span that it points at, if any dialect knows it."""
    span = Span(log.trace_id, "", log.span_id, log.name, log.time_ns, log.time_ns, dict(log.attributes))
    parsed = ParsedSpan(span, span.attributes)
    try:
        if [dialect for dialect in _DIALECTS if dialect.read_log and dialect.read_log(log, parsed)]:
            apply_common_rules(parsed)
            return parsed
    except Exception as error:
        warn_once("dialect", f"a log record could not be read ({describe(error)})")
    return None
