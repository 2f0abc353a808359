"""LiveKit Agents. Its model calls follow GenAI; later releases put `pii.` in the names of content."""

from .base import Dialect, ParsedSpan, is_true

_FIELDS = {
    "lk.function_tool.name": "tool",
    "lk.function_tool.id": "call_id",
    **{
        f"lk.{pii}{name}": field
        for pii in ("", "pii.")
        for name, field in (
            ("function_tool.arguments", "input"),
            ("function_tool.output", "output"),
            ("chat_ctx", None),  # The whole history, which the model call beneath has too.
        )
    },
}


def _read(parsed: ParsedSpan) -> None:
    if "lk.function_tool.name" in parsed.attributes:
        parsed.kind = "tool"
        parsed.failed = is_true(parsed.attributes.pop("lk.function_tool.is_error", False))
    parsed.take(_FIELDS)


DIALECT = Dialect(20, _read, attribute_prefixes=("lk.",))
