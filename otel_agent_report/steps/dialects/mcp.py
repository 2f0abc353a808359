"""The Model Context Protocol's client and server spans."""

from ...model.step import LAYER
from .base import Dialect, ParsedSpan

_TOOL_CALL = "tools/call"
_PROTOCOL_METHODS = ("initialize", "server/discover", "ping", "logging/setLevel")


def _read(parsed: ParsedSpan) -> None:
    method = str(parsed.attributes.get("mcp.method.name"))
    parsed.take({"mcp.tool.name": "tool"})
    if method == _TOOL_CALL:
        # A framework's tool span, the client's and the server's are one call.
        parsed.kind, parsed.role = "tool", LAYER
        parsed.name = parsed.span.name.rpartition(_TOOL_CALL + " ")[2]
    elif method in _PROTOCOL_METHODS or method.endswith("/list") or method.startswith("notifications/"):
        parsed.plumbing = True


DIALECT = Dialect(20, _read, attribute_prefixes=("mcp.method.name", "mcp.tool.name"))
