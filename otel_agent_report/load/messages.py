"""Messages, and each model call's whole prompt rebuilt from the deltas that a report stores."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

_CACHED_PROMPTS = 32  # Caching all prompts would take memory quadratic in a run's turns.


@dataclass(frozen=True, slots=True)
class Message:
    """One message. *role* is `system`, `user`, `assistant` or `tool`; the report schema lists the parts."""

    role: str
    parts: list[dict[str, Any]]
    name: str | None = None
    sent_role: str | None = None  # `developer`, for a system message that was sent under that role.

    @property
    def text(self) -> str:
        """The text parts, one a line."""
        return self._joined("text")

    @property
    def reasoning(self) -> str:
        """What the model thought before it replied, where that was recorded."""
        return self._joined("reasoning")

    @property
    def tool_calls(self) -> list[dict[str, Any]]:
        return [part for part in self.parts if part["type"] == "tool_call"]

    def _joined(self, kind: str) -> str:
        texts = (part.get("content") for part in self.parts if part["type"] == kind)
        return "\n".join(text for text in texts if isinstance(text, str))


class _Pointer(NamedTuple):
    """A slice of an earlier chat's prompt followed by its reply."""

    chat_id: str
    start: int
    length: int


_Item = Message | _Pointer


class Conversations:
    """The prompts and replies of one run's model calls. *data* has each node's `data` by node id."""

    def __init__(self, data: Mapping[str, dict[str, Any]]) -> None:
        self._data = data
        self._items: dict[str, list[_Item]] = {}
        self._cache: dict[str, list[Message]] = {}

    def reply(self, chat_id: str) -> list[Message]:
        return [self._message(stored) for stored in self._data[chat_id].get("reply", ())]

    def new_messages(self, chat_id: str) -> list[Message]:
        items = self._items_of(chat_id)[: len(self._data[chat_id].get("promptDelta", ()))]
        return [item for item in items if isinstance(item, Message)]

    def heard(self, chat_id: str) -> list[Message]:
        """The messages that the chat adds to the run's transcript, without history from elsewhere."""
        return self._resolve([_Pointer(chat_id, at, 1) for at in self._data[chat_id].get("newMessages", ())])

    def prompt(self, chat_id: str) -> list[Message]:
        messages = self._cache[chat_id] = self._resolve(self._items_of(chat_id))
        if len(self._cache) > _CACHED_PROMPTS:
            del self._cache[next(iter(self._cache))]
        return messages[: len(messages) - len(self._data[chat_id].get("reply", ()))]

    def _resolve(self, items: list[_Item]) -> list[Message]:
        messages: list[Message] = []
        stack = items[::-1]  # Not recursion: pointers chain as deep as the conversation.
        while stack:
            item = stack.pop()
            if isinstance(item, Message):
                messages.append(item)
            elif (cached := self._cache.get(item.chat_id)) is not None:
                messages += cached[item.start : item.start + item.length]
            else:
                stack += reversed(self._follow(item))
        return messages

    def _follow(self, pointer: _Pointer) -> list[_Item]:
        """Resolve *pointer* by one level; the result may hold further pointers."""
        found: list[_Item] = []
        at = 0
        for item in self._items_of(pointer.chat_id):
            length = 1 if isinstance(item, Message) else item.length
            first, last = max(pointer.start, at), min(pointer.start + pointer.length, at + length)
            if first < last and isinstance(item, Message):
                found.append(item)
            elif first < last and isinstance(item, _Pointer):
                found.append(_Pointer(item.chat_id, item.start + first - at, last - first))
            at += length
        return found

    def _items_of(self, chat_id: str) -> list[_Item]:
        """The chat's prompt delta followed by its reply."""
        if chat_id not in self._items:
            delta: list[_Item] = [
                _Pointer(item["from"], item["start"], item["count"])
                if "from" in item
                else self._message(item)
                for item in self._data[chat_id].get("promptDelta", ())
            ]
            self._items[chat_id] = [*delta, *self.reply(chat_id)]
        return self._items[chat_id]

    def _message(self, stored: dict[str, Any]) -> Message:
        parts = [self._part(part) for part in stored["parts"]]
        return Message(stored["role"], parts, stored.get("name"), stored.get("sentRole"))

    def _part(self, part: dict[str, Any]) -> dict[str, Any]:
        if part["type"] != "tool_call_response" or "responseFrom" not in part:
            return part
        whole = part.copy()
        whole["response"] = self._data[whole.pop("responseFrom")].get("output")
        return whole
