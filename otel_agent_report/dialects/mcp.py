"""The Model Context Protocol's client and server spans."""

from ..model.step import LAYER
from .reading import Dialect, Reading

_TOOL_CALL = "tools/call"


def _read(reading: Reading) -> None:
    if reading.attributes.get("mcp.method.name") == _TOOL_CALL:
        # A framework's tool span, the client's and the server's are one call.
        reading.kind, reading.role = "tool", LAYER
        reading.name = reading.span.name.removeprefix(_TOOL_CALL + " ")


DIALECT = Dialect(20, _read, attribute_prefixes=("mcp.method.name",))
