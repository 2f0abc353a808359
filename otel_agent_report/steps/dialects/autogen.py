"""AutoGen's runtime, which traces every message that passes between its agents."""

from .base import Dialect, ParsedSpan

_RESENT = dict.fromkeys(("message", "message_context", "messaging.destination"))


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    if "messaging.operation" not in attributes:
        return
    parsed.plumbing = True
    # The rest of the span's name is a topic and two UUIDs.
    words = [*parsed.span.name.split()[:2], attributes.get("recipient_agent_class")]
    parsed.name = " ".join(str(word) for word in words if word)
    parsed.take(_RESENT)


DIALECT = Dialect(20, _read, name_prefixes=("autogen ",))
