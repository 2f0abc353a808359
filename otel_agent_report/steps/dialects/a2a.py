"""The A2A SDK, which traces every method of its event queues and names each span by its whole module path."""

from .base import Dialect, ParsedSpan


def _read(parsed: ParsedSpan) -> None:
    module, *names = parsed.span.name.rsplit(".", 2)
    if module.startswith("a2a.") and parsed.kind == "step":
        parsed.name = ".".join(names)
        parsed.plumbing = module.startswith("a2a.server")


DIALECT = Dialect(20, _read, scopes=("a2a-python-sdk",))
