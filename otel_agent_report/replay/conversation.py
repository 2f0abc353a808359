"""A prompt as a list of comparable items, the same whichever API or instrumentation it came through."""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from .._compare import PLACEHOLDER, without_noise
from .._format import escape_control_chars, one_line
from .._json import SORT_KEYS, json_of
from ..analysis.diff.alignment import matches
from ..analysis.diff.excerpts import Piece, excerpts
from ..steps.masking.masker import Masker, blob_digest
from ..steps.messages.payloads import read_payload
from .recording import hosted_ids

_ROLES = ("system", "user", "assistant")
_SENT_AS = {"tool-call": "assistant"}  # smolagents records roles that it does not send.
_WRAPPERS = ("result", "output", "return_value")  # Gemini takes a result only as an object.
_ANSWERS = ("assistant", "call", "result")
_CUT = re.compile(r"\[cut: [\d,]+ more characters]")
_DATE = re.compile(
    r"""\b(?:
      (?:mon|tues|wednes|thurs|fri|satur|sun)day
    | \d{1,4} ([-/.]) \d\d? \1 \d{1,4}
    | \d\d?:\d\d (?:[ ]?[ap]m)?
    | (?:\d\d?\w{0,2}[ ])? (?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)
      (?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)? (?:[.,]?[ ]\d{1,4}\w{0,2}){1,2}
    )\b""",
    re.IGNORECASE | re.VERBOSE,
)
_PLACES = {
    "system": "the system prompt",
    "user": "a user message",
    "assistant": "an earlier reply",
    "call": "the arguments of {}",
    "result": "the result of {}",
    "attachment": "an attachment",
    "tool": "the tool {}",
    "parameter": "the parameter {}",
    "history": "the history",
    "schema": "the response's schema",
}


class Item(NamedTuple):
    """One text, tool call, result or attachment of a prompt, or one tool that is offered."""

    kind: str  # One of _PLACES.
    id: str  # Of a tool call, or the name of a tool that is offered.
    text: str
    pieces: tuple[str, ...] = ()  # The texts that it was joined from, if several.


_END = Item("end", "", "")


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
        return f"{self.call}: {escape_control_chars(self.place)}\n  recorded: {recorded}\n  now:      {sent}"


def _shown(text: str | None, pieces: list[Piece]) -> str:
    shown = "".join(piece.text for piece in pieces).replace("\n", "\\n")
    return "(absent)" if text is None else escape_control_chars(shown) or "(empty)"


def items_of(
    role: str, parts: list[dict[str, Any]], masker: Masker, *, is_masked: bool = False
) -> Iterator[Item]:
    """Reasoning is left out, since it is not replayed, and so are the tools that the provider ran."""
    hosted = hosted_ids(parts)
    for part in parts:
        kind, call_id = part["type"], str(part.get("id", ""))
        if call_id in hosted:
            continue
        if kind == "text" and (text := masker.text("prompt", str(part.get("content", ""))).strip()):
            yield Item(role if role in _ROLES else _SENT_AS.get(role, "user"), "", _without_cut_size(text))
        elif kind == "tool_call":
            yield Item("call", call_id, f"{part.get('name')}({value_text(part.get('arguments'), masker)})")
        elif kind == "tool_call_response":
            yield Item("result", call_id, value_text(result_in(part), masker, "output"))
        elif kind in ("blob", "uri", "file"):
            if "content" in part and not is_masked:
                part = masker.message("prompt", {"role": role, "parts": [part]})["parts"][0]
            digest = part.get("digest") or (blob_digest(str(part["content"])) if "content" in part else "")
            named = part.get("uri") or part.get("file_id") or f"{part.get('bytes')} bytes {digest}".strip()
            yield Item("attachment", "", masker.text("prompt", str(named)))


def result_in(part: dict[str, Any]) -> Any:
    result = read_payload(part.get("response"))
    is_wrapped = isinstance(result, dict) and len(result) == 1 and next(iter(result)) in _WRAPPERS
    return next(iter(result.values())) if is_wrapped else result


def value_text(value: Any, masker: Masker, field: str = "prompt") -> str:
    """Frameworks differ in JSON's layout, and in whether nothing is null, {} or no text."""
    value = masker.value(field, read_payload(value))
    text = value.strip() if isinstance(value, str) else json_of(value, SORT_KEYS).decode()
    return "" if text in ("null", "{}") else _without_cut_size(text)


def without_clocks(text: str) -> str:
    """*text* without what differs each time: dates, times and generated ids."""
    return _DATE.sub(PLACEHOLDER, without_noise(text))


def _without_cut_size(text: str) -> str:
    """A text that was cut is cut again when it is masked here, so the size in its mark differs."""
    return _CUT.sub("[cut]", text)


def tool_items(definitions: list[dict[str, Any]], masker: Masker) -> list[Item]:
    """With the names of its parameters; `parameter_changes` compares the rest."""
    items = []
    for tool in definitions:
        text = masker.name("toolDefinitions", tool.get("description", "")).strip()
        schema = tool.get("parameters")
        if isinstance(schema, dict) and isinstance(names := schema.get("properties"), dict) and names:
            text += f"\nParameters: {', '.join(sorted(names))}"
        items.append(Item("tool", str(tool.get("name")), text.strip()))
    return sorted(items)


def tidied(items: Iterable[Item]) -> list[Item]:
    """Join the texts that one side split, and put the results of parallel tools in their calls' order."""
    tidy: list[Item] = []
    kind, start = "", 0  # Of the items of one kind that `tidy` ends with.
    order: dict[str, int] = {}
    for item in (*items, _END):
        if item.kind != kind:
            if len(tidy) - start > 1:
                if kind in _ROLES:
                    pieces = tuple(each.text for each in tidy[start:])
                    tidy[start:] = [Item(kind, "", "\n".join(pieces), pieces)]
                elif kind == "call":
                    order = {each.id: at for at, each in enumerate(tidy[start:])}
                elif kind == "result":
                    tidy[start:] = sorted(tidy[start:], key=lambda each: order.get(each.id, 0))
            kind, start = item.kind, len(tidy)
        tidy.append(item)
    return tidy[:-1]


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


def question_of(items: list[Item]) -> tuple[str, int]:
    """The user's last message, and the number of answers since."""
    answers = 0
    for item in reversed(items):
        if item.kind == "user":
            return item.text, answers
        answers += item.kind in _ANSWERS
    return "", answers


def is_same_question(one: str, other: str) -> bool:
    """Whether they differ only in clocks, or in words that one of them adds. A changed word is no match."""
    shorter, longer = sorted((_words(one), _words(other)), key=len)
    rest = iter(longer)
    return all(word in rest for word in shorter) if shorter else one == other


@lru_cache(maxsize=1024)
def _words(text: str) -> list[str]:
    return re.findall(r"\w+", without_clocks(text))


def changes(recorded: list[Item], sent: list[Item]) -> list[tuple[Item | None, Item | None]]:
    """The items that differ, in pairs. None stands for an item that one side lacks."""
    if recorded == sent:
        return []
    found: list[tuple[Item | None, Item | None]] = []
    start = int(bool(recorded) and recorded[0].kind == "system")
    resumes = int(bool(sent) and sent[0].kind == "system")
    end = len(recorded) - len(sent) + resumes
    if start < end < len(recorded) and _kinds(recorded[end:]) == _kinds(sent[resumes:]):
        history = recorded[start:end]
        if any(item.kind in _ANSWERS for item in history):
            found.append((Item("history", "", f"from {one_line(history[0].text, 60)!r} on"), None))
            recorded = recorded[:start] + recorded[end:]
    # Instrumentations rename call ids, so these count only where the two sides must be aligned.
    if _kinds(recorded) == _kinds(sent) and not (recorded and recorded[0].kind == "tool"):
        same_places = [(at, at) for at in range(len(sent))]
    else:
        same_places = matches(*([(item.kind, item.id) for item in side] for side in (recorded, sent)))
    a = b = 0
    for next_a, next_b in (*same_places, (len(recorded), len(sent))):
        if (a, b) != (next_a, next_b):
            found += [(item, None) for item in recorded[a:next_a]] + [(None, item) for item in sent[b:next_b]]
        if next_a < len(recorded) and recorded[next_a].text != sent[next_b].text:
            found.append((recorded[next_a], sent[next_b]))
        a, b = next_a + 1, next_b + 1
    return found


def _kinds(items: list[Item]) -> list[str]:
    return [item.kind for item in items]


def place_of(item: Item, tool_names: dict[str, str]) -> str:
    name = tool_names.get(item.id)
    return _PLACES[item.kind].format(f"{name} ({item.id})" if name else item.id or "a tool")
