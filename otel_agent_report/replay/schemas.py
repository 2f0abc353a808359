"""How the fields of a JSON Schema have changed, apart from what frameworks rewrite after it is recorded."""

import re
from collections.abc import Iterator
from typing import Any

from .._json import to_text
from ..steps.masking.masker import Masker
from .conversation import Item
from .wire import Json

_TYPES = {"string", "integer", "number", "boolean", "array", "object"}
# What a provider does not support is moved into the description, as in "(minLength=1)".
_MOVED_KEYWORDS = re.compile(r"\s*(?:\(\w+=.*\)|\{\w+: .*\})$", re.DOTALL)
_MAX_DEPTH = 4  # A schema may refer to itself.


def parameter_changes(
    name: str, recorded: Any, sent: Any, maskers: tuple[Masker, Masker]
) -> Iterator[tuple[Item, Item]]:
    """Each description, type, choice of values or set of fields that differs, where both have the field.

    *maskers* are for the recorded side, which a redact function has seen already, and for the sent one.
    """
    if recorded == sent or not (isinstance(recorded, dict) and isinstance(sent, dict)):
        return
    old, new = (dict(_facts(name, schema, schema, 0)) for schema in (recorded, sent))
    for key in filter(new.__contains__, old):
        before, now = (
            masker.name("toolDefinitions", side[key])
            for masker, side in zip(maskers, (old, new), strict=True)
        )
        if before != now:
            yield Item("parameter", key[0], before), Item("parameter", key[0], now)


def _facts(path: str, schema: Any, whole: Json, depth: int) -> Iterator[tuple[tuple[str, str], str]]:
    """Each under its field's path and its kind. What the schema does not state is left out."""
    forms = list(_forms(schema, whole, _MAX_DEPTH))
    fields = {name: each for form in forms for name, each in _part(form, "properties", {}).items()}
    if depth and forms:
        said = next(filter(None, (_part(form, "description", "") for form in forms)), "")
        yield (path, "description"), _MOVED_KEYWORDS.sub("", said).strip()
        values = {to_text(each) for form in forms for each in _part(form, "enum", [form.get("const")])}
        types = {str(each).lower() for form in forms for each in _part(form, "type", [form.get("type")])}
        if values := values - {"null"}:
            yield (path, "values"), f"one of {', '.join(sorted(values))}"
        elif types := types & _TYPES:
            yield (path, "values"), " or ".join(sorted(types))
        if fields:
            yield (path, "fields"), f"with the fields {', '.join(sorted(fields))}"
    if depth < _MAX_DEPTH:
        for name, field in fields.items():
            yield from _facts(f"{path}.{name}", field, whole, depth + 1)
        for items in (form["items"] for form in forms if "items" in form):
            yield from _facts(f"{path}[]", items, whole, depth + 1)


def _forms(schema: Any, whole: Json, depth: int) -> Iterator[Json]:
    """The schema, its alternatives, and those that it refers to."""
    if isinstance(schema, dict) and depth:
        yield schema
        *_, group, name = f"/{schema.get('$ref')}".split("/")
        others = [each for key in ("anyOf", "oneOf", "allOf") for each in _part(schema, key, [])]
        for other in (*others, _part(whole, group, {}).get(name)):
            yield from _forms(other, whole, depth - 1)


def _part(schema: Json, key: str, default: Any) -> Any:
    return value if isinstance(value := schema.get(key), type(default)) else default
