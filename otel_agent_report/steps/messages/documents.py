"""What an embedding was given, and what a retrieval asked and found. Vectors are left out."""

from typing import Any

from ..._json import maybe_json
from .parse import as_list, first, text_of
from .payloads import call_arguments, read_payload, without_history
from .reprs import read_repr

_MAX_TEXTS = 20  # Indexing embeds whole collections.
_QUERY_KEYS = ("query", "query_str", "query_bundle")
_TEXT_KEYS = ("input", "inputs", "text", "texts", "prompt", "content", "contents", "parts", "documents")
_DOCUMENT_FIELDS = {
    "id": ("id", "id_"),
    "score": ("score", "relevance_score", "distance"),
    "content": ("content", "page_content", "pageContent", "text"),
    "metadata": ("metadata", "meta"),
}


def read_texts(raw: Any) -> str | list[str] | None:
    """The query or the embedded texts in a call's arguments: one text, or a list of several."""
    texts, stack = [], [call_arguments(raw)]
    while stack:
        value = stack.pop()
        if isinstance(value, dict):
            stack.append(first(value, *_QUERY_KEYS, *_TEXT_KEYS))
        elif isinstance(value, list | tuple):
            stack += reversed(value)
        elif isinstance(value, str):
            texts.append(value)
    if len(texts) > _MAX_TEXTS:
        texts[_MAX_TEXTS:] = [f"[{len(texts) - _MAX_TEXTS:,} more]"]
    return texts[0] if len(texts) == 1 else texts or None


def read_documents(raw: Any) -> list[dict[str, Any]]:
    """A retrieval's result as a list of {id?, score?, content?, metadata?}."""
    found = read_payload(raw)
    if isinstance(found, dict):
        lists = (found.get(key) for key in ("documents", "results", "result", "output", "nodes"))
        found = next((each for each in lists if isinstance(each, list)), found)
    return [_document(read_repr(maybe_json(item))) for item in as_list(found)]


def _document(item: Any) -> dict[str, Any]:
    if not isinstance(item, dict):
        return {"content": text_of(item)}
    if isinstance(inner := first(item, "document", "node", "kwargs"), dict):
        item = item | inner
    document = {field: first(item, *names) for field, names in _DOCUMENT_FIELDS.items()}
    if isinstance(document["content"], list):
        document["content"] = text_of(document["content"])
    metadata = document["metadata"] = maybe_json(document["metadata"]) or None
    if document["score"] is None and isinstance(metadata, dict):
        document["score"] = first(metadata, *_DOCUMENT_FIELDS["score"])
    known = {field: value for field, value in document.items() if value is not None}
    trimmed: dict[str, Any] = without_history(known or {"content": item}, any_list=False)
    return trimmed
