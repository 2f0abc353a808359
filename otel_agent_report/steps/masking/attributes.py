"""Which attributes are written at all."""

import re
from typing import Any

from ..._json import maybe_json

# Claude Code adds these unasked.
_IDENTITY = frozenset(("user.email", "user.account_uuid", "user.account_id", "organization.id"))
_STRUCTURAL = frozenset(
    (
        "service.name",
        "service.version",
        "deployment.environment",
        "deployment.environment.name",
        "http.request.method",
        "http.method",
        "http.route",
        "db.system",
        "db.system.name",
        "mcp.method.name",
        "gen_ai.operation.name",
        "agent_report.replay_of",
    )
)
# ASCII, and too few digits for a date or a person's number. Three digits alone are an HTTP status.
_IDENTIFIER = re.compile(r"(?!(?:\D*+\d){4})[A-Za-z_$][\w.$:-]{0,119}|\d{3}", re.ASCII)


def allowed_attributes(attributes: dict[str, Any], content: bool) -> dict[str, Any]:
    """Without *content*, only numbers, booleans and known structural fields are kept."""
    if not content:
        kept = _without_text(attributes)
        if isinstance(metadata := maybe_json(attributes.get("metadata")), dict):  # A framework's, as meta.
            kept |= {f"metadata.{name}": value for name, value in _without_text(metadata).items()}
        return kept
    if _IDENTITY.isdisjoint(attributes):
        return attributes
    return {name: value for name, value in attributes.items() if name not in _IDENTITY}


def _without_text(attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value
        for name, value in attributes.items()
        if name in _STRUCTURAL or (_is_figure(value) and name not in _IDENTITY and is_identifier(name))
    }


def is_identifier(text: str) -> bool:
    """Whether *text* reads as a name from a program rather than as somebody's words."""
    return _IDENTIFIER.fullmatch(text) is not None


def _is_figure(value: Any) -> bool:
    if isinstance(value, list | tuple):
        # A long list of numbers is content: an embedding, or token ids.
        return len(value) <= 16 and all(isinstance(item, int | float) for item in value)
    return isinstance(value, int | float)
