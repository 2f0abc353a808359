"""Searches of vector databases, as OpenLLMetry traces them. Each result is an event."""

from typing import Any

from ...model.step import RETRIEVAL
from ..messages.reprs import read_repr
from .base import Dialect, ParsedSpan

_STORES = ("chroma", "lancedb", "marqo", "milvus", "pinecone", "qdrant")
_SEARCHES = tuple(f"{store}.{verb}" for store in _STORES for verb in ("query", "search", "hybrid_search"))
_RESULT_EVENTS = ("db.query.result", "db.search.result")
_FIELDS = {"document": "content", "entity": "metadata"}


def _read(parsed: ParsedSpan) -> None:
    if "db.system" not in parsed.attributes or ".segment." in parsed.span.name:
        return
    parsed.kind = RETRIEVAL
    parsed.output = [_document(event.attributes) for event in parsed.take_events(*_RESULT_EVENTS)] or None


def _document(result: dict[str, Any]) -> dict[str, Any]:
    document = {_FIELDS.get(name := key.rpartition(".")[2], name): value for key, value in result.items()}
    return document | {"metadata": read_repr(document.get("metadata"))}


DIALECT = Dialect(20, _read, name_prefixes=_SEARCHES)
