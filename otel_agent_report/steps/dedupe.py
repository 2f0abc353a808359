"""Storing messages and results in a run's Contents, so that resent history is parsed and masked once."""

from collections import deque
from typing import Any

from .._json import compact, encode, json_of, loads_foreign, maybe_json
from ..model.contents import RESPONSE_AT, Contents
from ..model.json_text import describe_text
from .masking.masker import Masker
from .messages.parse import (
    Message,
    Part,
    as_list,
    is_same_reply,
    read_message,
    read_parts,
    read_tool_definitions,
)
from .messages.payloads import read_payload, without_history

_RECENT_PROMPTS = 16  # Parallel agents each extend a prompt of their own.
_RECENT_STATES = 8
_MIN_CACHE_BYTES = 2**22
_RESPONSE = frozenset(("type", "id", RESPONSE_AT, "sentAs"))
_WITHHELD = ("<REDACTED>", "__REDACTED__", "<elided>")


class ContentDeduper:
    def __init__(self, contents: Contents, masker: Masker) -> None:
        self._contents = contents
        self._masker = masker
        # The caches below hold unmasked text, and are never written.
        self._positions: dict[tuple[str, str | bytes], int] = {}  # By kind of value and raw text.
        self._result_layouts: dict[str, str | None] = {}  # The `sentAs` of a result, by its raw text.
        self._cached_bytes = 0
        self._last_reply: tuple[object, int] = (object(), -1)
        self._recent: list[tuple[int, str | list[Any], int]] = []  # (system message, raw prompt, position)
        self._recent_states: deque[tuple[object, Any]] = deque(maxlen=_RECENT_STATES)
        self._markers: list[tuple[int, int, Any]] = []  # The last prompt's: (message, part, cache_control)

    def value(self, field: str, value: Any, *, in_every_run: bool = False) -> int:
        value, encoded = encode(value)
        if (position := self._contents.positions.get(encoded)) is not None:
            return position
        if (position := self._positions.get(("masked", encoded))) is not None:
            return position
        if self._masker.passes(encoded, recurs=in_every_run):
            return self._contents.add(value, encoded)
        mask = self._mask_message if field in ("prompt", "reply") else self._masker.value
        return self._remember(("masked", encoded), self._contents.add(mask(field, value)))

    def _mask_message(self, field: str, message: Message) -> Message:
        masked = message | self._masker.message(field, message)
        if "name" in message:
            masked["name"] = self._masker.name(field, message["name"])
        for part, original in zip(masked["parts"], message["parts"], strict=True):
            if "sentAs" in original and original["type"] in ("tool_call", "tool_call_response"):
                part["sentAs"] = original["sentAs"]  # `_sent_as` has checked it.
        return masked

    def _remember(self, key: tuple[str, str | bytes], position: int) -> int:
        # Cap the cache separately from the run's size: a large image is cached here but not stored.
        self._cached_bytes += len(key[1])
        if self._cached_bytes > _MIN_CACHE_BYTES + 4 * self._contents.total_size:
            self._positions, self._cached_bytes = {}, len(key[1])
            self._result_layouts.clear()
            del self._recent[1:]
        self._positions[key] = position
        return position

    def result(self, raw: Any) -> int:
        """A tool's result: the tool step and the message that reports it share one copy."""
        if type(raw) is not str:
            return self.value("output", raw)
        if (position := self._positions.get(key := ("result", raw))) is None:
            position = self._remember(key, self.value("output", read_payload(raw)))
        return position

    def state(self, field: str, raw: Any, *, is_plumbing: bool) -> Any:
        """A container's masked input or output. A graph hands one state to several nodes in a row."""
        key = (field, is_plumbing, raw)
        for earlier, state in self._recent_states:
            if type(raw) is str and earlier == key:
                return state
        state = self._masker.value(field, without_history(read_payload(raw), any_list=is_plumbing))
        self._recent_states.appendleft((key, state))
        return state

    def result_layout(self, raw: Any, position: int) -> str | None:
        """The `sentAs` of the result *raw*, which is stored at *position*."""
        if type(raw) is not str:
            return None
        if raw not in self._result_layouts:
            self._result_layouts[raw] = self._sent_as("output", raw, self._contents.values[position])
        return self._result_layouts[raw]

    def tools(self, raw: Any) -> int:
        if (position := self._positions.get(key := ("tools", _key(raw)))) is None:
            definitions = read_tool_definitions(raw)
            position = self._remember(key, self.value("toolDefinitions", definitions, in_every_run=True))
        return position

    def message(self, field: str, message: Message) -> int:
        # An application moves its cache markers on at every call. Kept in the messages, they would make
        # resent history look new.
        markers, parts = [], []
        for at, part in enumerate(message["parts"]):
            if "cache_control" in part:
                markers.append((at, (part := part.copy()).pop("cache_control")))
            parts.append(self._part(field, part))
        message = {**message, "parts": parts}
        if message["role"] == "tool" and len(parts) == 1 and _is_bare_response(parts[0]):
            parts[0]["id"] = self._masker.name(field, parts[0]["id"])
            position = self._contents.add(message)  # All of it is masked already: skip a second scan.
        else:
            position = self.value(field, message, in_every_run=message["role"] == "system")
        for at, marker in markers:
            self._markers.append((position, at, marker))
        return position

    def _part(self, field: str, part: Part) -> Part:
        if (kind := part["type"]) == "text":
            return {"type": "text"} if part.get("content") in _WITHHELD else part
        part = part.copy()
        if kind == "tool_call" and type(text := part.get("arguments")) is str:
            part["arguments"] = encode(maybe_json(text))[0]
            if sent_as := self._sent_as(field, text, part["arguments"]):
                part["sentAs"] = sent_as
        elif kind == "tool_call_response" and "response" in part:
            part[RESPONSE_AT] = position = self.result(text := part.pop("response"))
            if sent_as := self.result_layout(text, position):
                part["sentAs"] = sent_as
        elif kind == "blob":  # Only the masker knows which data may stay.
            part = self._masker.message(field, {"role": "user", "parts": [part]})["parts"][0]
        return part

    def _sent_as(self, field: str, text: str, value: Any) -> str | None:
        """The `sentAs` that gives *text* back from *value*. Text that masking would change is not kept."""
        if not text.startswith(("{", "[", '"')) or (sent_as := describe_text(text, value)) is None:
            return None
        if sent_as is text:
            parsed, _ = encode(read_payload(text))
            if self._masker.text(field, text) != text or self._masker.value(field, parsed) != parsed:
                return None
        return sent_as

    def cache_markers(self, prompt: int) -> list[dict[str, Any]]:
        """Where *prompt*, the one just stored, had a `cache_control`."""
        if not self._markers:
            return []
        indexes = {position: index for index, position in enumerate(self._contents.prompts[prompt])}
        return [
            {"message": indexes[position], "part": part, "value": self._masker.value("prompt", marker)}
            for position, part, marker in self._markers
            if position in indexes
        ]

    def reply(self, raw: Any, message: Message) -> int:
        position = self.message("reply", message)
        if type(raw) is dict and raw.get("role") == "assistant":
            self._last_reply = (resent := raw.copy(), position)
            resent.pop("finish_reason", None)
        return position

    def _added_message(self, raw: Any) -> int:
        # The first thing that a prompt adds is nearly always the last reply.
        reply, position = self._last_reply
        return position if raw == reply else self.message("prompt", read_message(raw))

    def prompt(self, system: Any, raw: Any) -> int:
        self._markers = []
        system_at = -1 if system is None else self._system(system)
        system_markers = len(self._markers)
        if type(raw) is not str:
            raw = as_list(raw)
        for index, (earlier_system, earlier, base) in enumerate(self._recent):
            if earlier_system == system_at and (items := _added(earlier, raw)) is not None:
                if not items:
                    return base
                del self._recent[index]
                more = list(map(self._added_message, items))
                if self._is_one_reply(self._contents.prompts[base][-1], more[0]):
                    base, more = -1, self._contents.prompts[base] + more
                break
        else:
            base, more = -1, self._all_messages(raw)
            if system_at >= 0 and more[:1] != [system_at]:
                more.insert(0, system_at)
        position = self._contents.add_prompt(base, self._join_replies(more))
        is_list = raw and (type(raw) is not str or (raw[0] == "[" and raw[-1] == "]" and more))
        if is_list and len(self._markers) == system_markers:  # A prefix match would miss the markers.
            self._recent.insert(0, (system_at, raw, position))
            del self._recent[_RECENT_PROMPTS:]
        return position

    def _is_one_reply(self, position: int, next_position: int) -> bool:
        values = self._contents.values
        return is_same_reply(values[position], values[next_position])

    def _join_replies(self, positions: list[int]) -> list[int]:
        joined, values = positions[:1], self._contents.values
        for position in positions[1:]:
            if self._is_one_reply(joined[-1], position):
                reply = values[joined[-1]]
                joined[-1] = self._contents.add(
                    {**reply, "parts": reply["parts"] + values[position]["parts"]}
                )
            else:
                joined.append(position)
        return joined

    def _system(self, raw: Any) -> int:
        if (position := self._positions.get(key := ("system", _key(raw)))) is None:
            blocks = maybe_json(raw)
            if isinstance(blocks, dict):
                blocks = blocks.get("parts", raw)
            position = self._new_message(key, {"role": "system", "parts": read_parts(blocks)})
        return position

    def _new_message(self, key: tuple[str, str | bytes], message: Message) -> int:
        markers = len(self._markers)
        position = self.message("prompt", message)
        return self._remember(key, position) if len(self._markers) == markers else position

    def _all_messages(self, raw: Any) -> list[int]:
        # A changed first message or a sliding window defeats the prefix match, so look up each message.
        positions = []
        for item in as_list(raw):
            if (position := self._positions.get(key := ("message", compact(json_of(item))))) is None:
                position = self._new_message(key, read_message(item))
            positions.append(position)
        return positions


def _is_bare_response(part: Part) -> bool:
    return part["type"] == "tool_call_response" and "id" in part and part.keys() <= _RESPONSE


def _key(raw: Any) -> str | bytes:
    return raw if type(raw) is str else compact(json_of(raw))


def _added(earlier: str | list[Any], raw: str | list[Any]) -> list[Any] | None:
    """The messages that *raw* adds to an earlier prompt, or None if it does not continue that one."""
    if raw == earlier:
        return []
    length = len(earlier)
    if isinstance(raw, list):
        return raw[length:] if raw[:length] == earlier else None
    # As text, the comma stands where the earlier prompt had its closing bracket.
    if not (isinstance(earlier, str) and raw.startswith(",", length - 1) and raw.startswith(earlier[:-1])):
        return None
    try:
        items: list[Any] = loads_foreign("[" + raw[length:])
    except ValueError:
        return None
    return items
