"""A prompt as a list of comparable items, the same whichever API or instrumentation it came through."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from .._format import inert
from .._json import SORT_KEYS, json_of
from ..analysis.diff.alignment import matches
from ..analysis.diff.excerpts import Piece, excerpts
from ..steps.masking.masker import Masker
from ..steps.messages.payloads import read_payload

_ROLES = ("system", "user", "assistant")
_ANSWERS = ("assistant", "call", "result")
_CUT = re.compile(r"\[cut: [\d,]+ more characters]")
_PLACES = {
    "system": "the system prompt",
    "user": "a user message",
    "assistant": "an earlier reply",
    "call": "the arguments of {}",
    "result": "the result of {}",
    "attachment": "an attachment",
    "tool": "the tool {}",
}


class Item(NamedTuple):
    """One text, tool call, result or attachment of a prompt, or one tool that is offered."""

    kind: str  # One of _PLACES.
    id: str  # Of a tool call, or the name of a tool that is offered.
    text: str
    pieces: tuple[str, ...] = ()  # The texts that it was joined from, if several.


@dataclass(frozen=True)
class Difference:
    """A place where a request differs from the recording. A side that lacks it is None."""

    call: str  # The first model call that showed it.
    place: str
    recorded: str | None
    sent: str | None

    def __str__(self) -> str:
        sides = excerpts(self.recorded or "", self.sent or "", ignore_noise=False)
        recorded, sent = map(_shown, (self.recorded, self.sent), sides)
        return f"{self.call}: {inert(self.place)}\n  recorded: {recorded}\n  now:      {sent}"


def _shown(text: str | None, pieces: list[Piece]) -> str:
    shown = "".join(piece.text for piece in pieces).replace("\n", "\\n")
    return "(absent)" if text is None else inert(shown) or "(empty)"


def items_of(role: str, parts: list[dict[str, Any]], masker: Masker) -> Iterator[Item]:
    """Reasoning is left out, since it is not replayed."""
    for part in parts:
        kind, call_id = part["type"], str(part.get("id", ""))
        if kind == "text" and (text := masker.text("prompt", str(part.get("content", ""))).strip()):
            yield Item(role if role in _ROLES else "user", "", _without_cut_size(text))
        elif kind == "tool_call":
            arguments = _value_text(part.get("arguments"), "prompt", masker)
            yield Item("call", call_id, f"{part.get('name')}({arguments})")
        elif kind == "tool_call_response":
            yield Item("result", call_id, _value_text(part.get("response"), "output", masker))
        elif kind in ("blob", "uri", "file"):
            named = part.get("uri") or part.get("file_id") or f"{part.get('bytes')} bytes"
            yield Item("attachment", "", masker.text("prompt", str(named)))


def _value_text(value: Any, field: str, masker: Masker) -> str:
    """Frameworks differ in JSON's layout, and in whether nothing is null, {} or no text."""
    value = masker.value(field, read_payload(value))
    text = value.strip() if isinstance(value, str) else json_of(value, SORT_KEYS).decode()
    return "" if text in ("null", "{}") else _without_cut_size(text)


def _without_cut_size(text: str) -> str:
    """A text that was cut is cut again when it is masked here, so the size in its mark differs."""
    return _CUT.sub("[cut]", text)


def tool_items(definitions: list[dict[str, Any]], masker: Masker) -> list[Item]:
    """Of a tool's schema only the names count, since frameworks rewrite it after it has been recorded."""
    items = []
    for tool in definitions:
        text, schema = (
            masker.name("toolDefinitions", tool.get("description", "")).strip(),
            tool.get("parameters"),
        )
        if isinstance(schema, dict) and isinstance(names := schema.get("properties"), dict) and names:
            text += f"\nParameters: {', '.join(sorted(names))}"
        items.append(Item("tool", str(tool.get("name")), text.strip()))
    return sorted(items)


def tidied(items: Iterable[Item]) -> list[Item]:
    """Join the texts that one side split, and sort the results that parallel tools gave in any order."""
    tidy: list[Item] = []
    for kind, group in groupby(items, attrgetter("kind")):
        members = list(group)
        if len(members) > 1 and kind in _ROLES:
            pieces = tuple(member.text for member in members)
            members = [Item(kind, "", "\n".join(pieces), pieces)]
        tidy += sorted(members) if kind == "result" else members
    return tidy


def is_made_of(text: str, pieces: tuple[str, ...]) -> bool:
    """Frameworks join the pieces of a system prompt in their own order, and with their own spacing."""
    for piece in sorted(pieces, key=len, reverse=True):
        if piece not in text:
            return False
        text = text.replace(piece, "", 1)
    return not text.strip()


def position_of(items: list[Item]) -> tuple[Hashable, Hashable]:
    """Two keys for where a conversation stands. Either finds the call if the other has changed.

    1. The model's last text or call id, and the user's messages since. It survives a trimmed history.
    2. All the user's messages, and the number of answers. It survives call ids that were not kept.
    """
    since: list[str] = []
    last = None
    for item in reversed(items):
        if item.kind in _ANSWERS:
            last = item.text if item.kind == "assistant" else item.id or len(items)
            break
        if item.kind == "user":
            since.append(item.text)
    asked = tuple([item.text for item in items if item.kind == "user"])
    answers = len([item for item in items if item.kind in _ANSWERS])
    return ("last", last, *since), ("count", answers, hash(asked))


def changes(recorded: list[Item], sent: list[Item]) -> list[tuple[Item | None, Item | None]]:
    """The items that differ, in pairs. None stands for an item that one side lacks."""
    if recorded == sent:
        return []
    keys = [[(item.kind, item.id) for item in side] for side in (recorded, sent)]
    same_places = [(at, at) for at in range(len(sent))] if _are_alike(*keys) else matches(*keys)
    found: list[tuple[Item | None, Item | None]] = []
    a = b = 0
    for next_a, next_b in (*same_places, (len(recorded), len(sent))):
        found += [(item, None) for item in recorded[a:next_a]] + [(None, item) for item in sent[b:next_b]]
        if next_a < len(recorded) and recorded[next_a].text != sent[next_b].text:
            found.append((recorded[next_a], sent[next_b]))
        a, b = next_a + 1, next_b + 1
    return found


def _are_alike(recorded: list[tuple[str, str]], sent: list[tuple[str, str]]) -> bool:
    return len(recorded) == len(sent) and all(
        old == new or old == (new[0], "") for old, new in zip(recorded, sent, strict=True)
    )


def place_of(item: Item, tool_names: dict[str, str]) -> str:
    name = tool_names.get(item.id)
    return _PLACES[item.kind].format(f"{name} ({item.id})" if name else item.id or "a tool")
