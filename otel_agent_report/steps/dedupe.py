"""Putting content into a run's table, so that resent history is neither parsed nor masked again."""

from typing import Any

from .._json import compact, encode, json_of, loads_foreign, maybe_json
from ..model.contents import RESPONSE_AT, Contents
from .masking.masker import Masker
from .messages.parse import Message, as_list, is_same_reply, read_message, read_parts, read_tool_definitions
from .messages.payloads import read_payload

_RECENT_PROMPTS = 16  # Agents that run side by side each continue their own.
_SPARE_RAW_BYTES = 2**22
_PLAIN_RESPONSE = frozenset(("type", "id", "response"))
_WITHHELD = ("<REDACTED>", "__REDACTED__", "<elided>")


class ContentDeduper:
    def __init__(self, contents: Contents, masker: Masker) -> None:
        self._contents = contents
        self._masker = masker
        # These hold unmasked text, and never leave memory.
        self._known: dict[tuple[str, str | bytes], int] = {}
        self._results: dict[int, tuple[str, int]] = {}
        self._raw_bytes = 0  # Of those two.
        self._last_reply: tuple[object, int] = (object(), -1)
        self._recent: list[tuple[int, str | list[Any], int]] = []  # (system message, raw prompt, position)

    def value(self, field: str, value: Any, *, in_every_run: bool = False) -> int:
        value, encoded = encode(value)
        if (position := self._contents.positions.get(encoded)) is not None:
            return position
        if (position := self._known.get(("masked", encoded))) is not None:
            return position
        if self._masker.passes(encoded, recurs=in_every_run):
            return self._contents.add(value, encoded)
        masked = (
            self._masker.message(field, value)
            if field in ("prompt", "reply")
            else self._masker.value(field, value)
        )
        return self._remember(("masked", encoded), self._contents.add(masked))

    def _remember(self, key: tuple[str, str | bytes], position: int) -> int:
        self._make_room(len(key[1]))
        self._known[key] = position
        return position

    def _make_room(self, size: int) -> None:
        """A run's memory is judged by what it stores, and of a screenshot that is next to nothing."""
        self._raw_bytes += size
        if self._raw_bytes > _SPARE_RAW_BYTES + 4 * self._contents.total_size:
            self._known, self._results, self._raw_bytes = {}, {}, size
            del self._recent[1:]

    def result(self, raw: Any) -> int:
        """A tool's result: the tool step and the message that reports it share one copy."""
        if type(raw) is not str:
            return self.value("output", raw)
        known = self._results.get(len(raw))  # Comparing a long text is far quicker than hashing it.
        if known is None or known[0] != raw:
            known = (raw, self.value("output", read_payload(raw)))
            self._make_room(len(raw))
            self._results[len(raw)] = known
        return known[1]

    def tools(self, raw: Any) -> int:
        if (position := self._known.get(key := ("tools", _key(raw)))) is None:
            definitions = read_tool_definitions(raw)
            position = self._remember(key, self.value("toolDefinitions", definitions, in_every_run=True))
        return position

    def message(self, field: str, message: Message) -> int:
        parts = message["parts"]
        if message["role"] == "tool" and len(parts) == 1 and parts[0].keys() == _PLAIN_RESPONSE:
            part = parts[0]
            if part["type"] == "tool_call_response":  # Its id and its result have been looked at already.
                call_id, result = self._masker.name(field, part["id"]), self.result(part["response"])
                message["parts"] = [{"type": "tool_call_response", "id": call_id, RESPONSE_AT: result}]
                return self._contents.add(message)
        for index, part in enumerate(parts):
            kind = part["type"]
            if kind == "text":
                if part.get("content") in _WITHHELD:
                    parts[index] = {"type": "text"}
            elif kind == "tool_call_response":
                if "response" in part:
                    part = parts[index] = part.copy()
                    part[RESPONSE_AT] = self.result(part.pop("response"))
            elif kind == "blob":  # Only the masker knows which data may stay.
                masked = self._masker.message(field, {**message, "parts": [part]})["parts"][0]
                parts[index] = masked
        return self.value(field, message, in_every_run=message["role"] == "system")

    def reply(self, raw: Any, message: Message) -> int:
        position = self.message("reply", message)
        if self._contents.values[position] is message:  # Stored as it came, so it holds no secret.
            for part in message["parts"]:
                if part["type"] == "tool_call":
                    self._masker.mark_clean(part.get("id", ""), part.get("arguments"))
        if type(raw) is dict and raw.get("role") == "assistant":
            self._last_reply = (resent := raw.copy(), position)
            resent.pop("finish_reason", None)
        return position

    def _resent(self, raw: Any) -> int:
        # The first thing that a prompt adds is nearly always the last reply.
        reply, position = self._last_reply
        return position if raw == reply else self.message("prompt", read_message(raw))

    def prompt(self, system: Any, raw: Any) -> int:
        lead = -1 if system is None else self._system(system)
        if type(raw) is not str:
            raw = as_list(raw)
        for index, (earlier_lead, earlier, base) in enumerate(self._recent):
            if earlier_lead == lead and (items := _added(earlier, raw)) is not None:
                if not items:
                    return base
                del self._recent[index]
                more = list(map(self._resent, items))
                if self._is_one_reply(self._contents.prompts[base][-1], more[0]):
                    base, more = -1, self._contents.prompts[base] + more
                break
        else:
            base, more = -1, self._whole(raw)
            if lead >= 0 and more[:1] != [lead]:
                more.insert(0, lead)
        position = self._contents.add_prompt(base, self._join_replies(more))
        if raw and (type(raw) is not str or (raw[0] == "[" and raw[-1] == "]" and more)):
            self._recent.insert(0, (lead, raw[:-1] if type(raw) is str else raw, position))
            del self._recent[_RECENT_PROMPTS:]
        return position

    def _is_one_reply(self, position: int, next_position: int) -> bool:
        values = self._contents.values
        return is_same_reply(values[position], values[next_position])

    def _join_replies(self, positions: list[int]) -> list[int]:
        joined, values = positions[:1], self._contents.values
        for position in positions[1:]:
            if self._is_one_reply(joined[-1], position):
                reply = {
                    "role": "assistant",
                    "parts": values[joined[-1]]["parts"] + values[position]["parts"],
                }
                joined[-1] = self._contents.add(reply)
            else:
                joined.append(position)
        return joined

    def _system(self, raw: Any) -> int:
        if (position := self._known.get(key := ("system", _key(raw)))) is None:
            blocks = maybe_json(raw)
            if isinstance(blocks, dict):
                blocks = blocks.get("parts", raw)
            message = {"role": "system", "parts": read_parts(blocks)}
            position = self._remember(key, self.message("prompt", message))
        return position

    def _whole(self, raw: Any) -> list[int]:
        # A changed first message or a sliding window defeats the prefix match; each message is still known.
        positions = []
        for item in as_list(raw):
            if (position := self._known.get(key := ("message", compact(json_of(item))))) is None:
                position = self._remember(key, self.message("prompt", read_message(item)))
            positions.append(position)
        return positions


def _key(raw: Any) -> str | bytes:
    return raw if type(raw) is str else compact(json_of(raw))


def _added(earlier: str | list[Any], raw: str | list[Any]) -> list[Any] | None:
    """The messages that *raw* adds to an earlier prompt, or None if it does not continue that one."""
    length = len(earlier)
    if isinstance(raw, list):
        return raw[length:] if raw[:length] == earlier else None
    if not isinstance(earlier, str) or not raw.startswith(earlier):
        return None
    if raw[length : length + 1] != ",":
        return [] if raw[length:] == "]" else None
    try:
        items: list[Any] = loads_foreign("[" + raw[length + 1 :])
    except ValueError:
        return None
    return items
