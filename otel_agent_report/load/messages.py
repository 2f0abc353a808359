"""A run's messages, and each chat's prompt put back together from the pieces that the report stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .nodes import Node

_REMEMBERED_PROMPTS = 32  # Keeping them all would take memory with the square of a run's turns.


@dataclass(frozen=True, slots=True)
class Message:
    """One message. *role* is `system`, `user`, `assistant` or `tool`; docs/formats.md lists the parts."""

    role: str
    parts: list[dict[str, Any]]

    @property
    def text(self) -> str:
        """Its text parts, one a line."""
        texts = (part.get("content") for part in self.parts if part["type"] == "text")
        return "\n".join(text for text in texts if isinstance(text, str))


_Piece = Message | tuple[str, int, int]  # Or a slice of a chat's prompt plus reply: id, start, count.


class Conversations:
    """The prompts and replies of one run's model calls."""

    def __init__(self, nodes: Mapping[str, "Node"]) -> None:
        self._nodes = nodes
        self._pieces: dict[str, list[_Piece]] = {}
        self._recent: dict[str, list[Message]] = {}

    def reply(self, chat_id: str) -> list[Message]:
        return [self._message(stored) for stored in self._nodes[chat_id].data.get("reply", ())]

    def new_messages(self, chat_id: str) -> list[Message]:
        pieces = self._pieces_of(chat_id)[: len(self._nodes[chat_id].data.get("promptDelta", ()))]
        return [piece for piece in pieces if isinstance(piece, Message)]

    def prompt(self, chat_id: str) -> list[Message]:
        messages: list[Message] = []
        stack = self._pieces_of(chat_id)[::-1]  # A chain of pointers is as long as the conversation.
        while stack:
            piece = stack.pop()
            if isinstance(piece, Message):
                messages.append(piece)
            elif (known := self._recent.get(piece[0])) is not None:
                messages += known[piece[1] : piece[1] + piece[2]]
            else:
                stack += reversed(self._slice(*piece))
        self._recent[chat_id] = messages
        if len(self._recent) > _REMEMBERED_PROMPTS:
            del self._recent[next(iter(self._recent))]
        return messages[: len(messages) - len(self._nodes[chat_id].data.get("reply", ()))]

    def _slice(self, chat_id: str, start: int, count: int) -> list[_Piece]:
        found: list[_Piece] = []
        at = 0
        for piece in self._pieces_of(chat_id):
            length = 1 if isinstance(piece, Message) else piece[2]
            first, last = max(start, at), min(start + count, at + length)
            if first < last and isinstance(piece, Message):
                found.append(piece)
            elif first < last and isinstance(piece, tuple):
                found.append((piece[0], piece[1] + first - at, last - first))
            at += length
        return found

    def _pieces_of(self, chat_id: str) -> list[_Piece]:
        if chat_id not in self._pieces:
            pieces: list[_Piece] = [
                (item["from"], item["start"], item["count"]) if "from" in item else self._message(item)
                for item in self._nodes[chat_id].data.get("promptDelta", ())
            ]
            self._pieces[chat_id] = [*pieces, *self.reply(chat_id)]
        return self._pieces[chat_id]

    def _message(self, stored: dict[str, Any]) -> Message:
        return Message(stored["role"], [self._part(part) for part in stored["parts"]])

    def _part(self, part: dict[str, Any]) -> dict[str, Any]:
        if part["type"] != "tool_call_response" or "responseFrom" not in part:
            return part
        whole = part.copy()
        whole["response"] = self._nodes[whole.pop("responseFrom")].data.get("output")
        return whole
