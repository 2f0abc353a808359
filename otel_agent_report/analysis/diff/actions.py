"""A run's actions, which are its successful tool calls that change something, and the first that differs.

Two runs of a case nearly always differ in wording and in what they look up. What they do decides the outcome.
"""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..._compare import NOISE, PLACEHOLDER
from ...load.nodes import ChatNode, Node, ToolNode
from ..records.fields import Entry
from ..tool_names import only_reads
from ..wording import as_text

_READ_ONLY_HINT = re.compile(r"""read_?only_?hint[\\"']*: ?[\\"']*(true|false)""", re.IGNORECASE)
_PROSE_NAME = re.compile(r"reason|summary|note|comment|message|thought|description|explanation|body|subject")
_CODE_NAME = re.compile(r"command|cmd|sql|query|statement|code|script|path")
_RETRY_KEY = re.compile(r"idempotency[_-]?(key|token)|nonce|(tool_)?call_?id")
_PROSE_WORDS = 6
_MAX_CANDIDATES = 50


class Action(NamedTuple):
    step: Node  # The tool call or, in a run that traces none, the model call that asked for it.
    tool: str
    arguments: dict[str, Any]
    settings: dict[str, str]  # The arguments that decide what it does, as they are compared.

    @property
    def key(self) -> tuple[Any, ...]:
        return self.tool, *sorted(self.settings.items())


class ActionChange(NamedTuple):
    old: Action | None
    new: Action | None

    def as_entry(self) -> Entry:
        action = self.new or self.old
        assert action is not None
        entry: Entry = {"tool": action.tool, "turn": action.step.turn}
        if self.old is None or self.new is None:
            return entry | {"how": "extra" if self.new else "missing", "input": action.arguments}
        old, new = self.old.arguments, self.new.arguments
        changes = [
            {
                "field": f"argument {name}",
                "before": argument_text(old, name),
                "after": argument_text(new, name),
            }
            for name in self.old.settings | self.new.settings
            if self.old.settings.get(name) != self.new.settings.get(name)
        ]
        return entry | {"how": "other arguments", "changes": changes}


def argument_text(arguments: dict[str, Any], name: str) -> str | None:
    """As JSON, so that "1" is not 1."""
    return as_text([arguments[name]])[1:-1] if name in arguments else None


def actions_of(roots: Iterable[Node], *, with_content: bool = True) -> list[Action]:
    """In the order in which they were taken."""
    actions = []
    made: set[str] = set()  # Ids that earlier actions made, which are new in every run.
    calls = sorted((call for root in roots for call in _calls(root)), key=lambda call: call[0].start_ms)
    for step, tool, given, is_read_only in calls:
        if is_read_only or (is_read_only is None and only_reads(tool)):
            continue  # An unknown name is taken to change something.
        arguments = given if isinstance(given, dict) else {"input": given}
        if given is None or not with_content:
            arguments = {}
        settings = {
            name: as_text([setting])
            for name, value in arguments.items()
            if (setting := _setting(name, value, made)) is not None
        }
        actions.append(Action(step, tool, arguments, settings))
        made |= {*NOISE.findall(as_text(step.output))} - {*NOISE.findall(as_text(given))}
    return actions


def changed_actions(olds: list[Action], news: list[Action]) -> list[ActionChange]:
    """What is left when equal actions are taken out, whatever their order; the earliest first."""
    waiting: defaultdict[tuple[Any, ...], deque[int]] = defaultdict(deque)
    for at, action in enumerate(olds):
        waiting[action.key].append(at)
    extra = []
    for at, action in enumerate(news):
        if equal := waiting[action.key]:
            equal.popleft()
        else:
            extra.append(at)
    missing: defaultdict[str, list[int]] = defaultdict(list)
    for at in sorted(at for places in waiting.values() for at in places):
        missing[olds[at].tool].append(at)
    ranked = []
    for at in extra:
        new = news[at]
        alike = {
            place: len(olds[place].settings.items() & new.settings.items())
            for place in missing[new.tool][:_MAX_CANDIDATES]
        }
        if alike:
            missing[new.tool].remove(closest := max(alike, key=alike.__getitem__))
            ranked.append(((False, min(at, closest), 0), ActionChange(olds[closest], new)))
        else:
            ranked.append(((not new.settings, at, 1), ActionChange(None, new)))
    for at in (at for places in missing.values() for at in places):
        ranked.append(((not olds[at].settings, at, 2), ActionChange(olds[at], None)))
    # An action with no settings, such as handing over to a person, mostly follows from another difference.
    return [change for _, change in sorted(ranked, key=lambda pair: pair[0])]


def _calls(root: Node) -> Iterator[tuple[Node, str, Any, bool | None]]:
    """Each call that succeeded: its step, tool, arguments and read-only hint."""
    nodes = [node for node in root.walk() if not node.is_judging and node.error is None and not node.state]
    has_tools = any(node.kind == "tool" for node in root.walk())
    for node in nodes:
        if isinstance(node, ToolNode) and "errorResult" not in node.data and not node.find("chat"):
            yield node, node.name, node.input, _hint(node.attributes, *_definitions(node.asked_by, node.name))
        elif isinstance(node, ChatNode) and not has_tools:
            for call in (call for message in node.reply for call in message.tool_calls):
                tool = str(call.get("name"))
                yield node, tool, call.get("arguments"), _hint(*_definitions(node, tool))


def _definitions(chat: Node | None, tool: str) -> list[Any]:
    definitions = chat.tool_definitions if isinstance(chat, ChatNode) else []
    return [each | {"parameters": None} for each in definitions if each.get("name") == tool]


def _hint(*places: Any) -> bool | None:
    """MCP's `readOnlyHint`. No convention names the attribute, so it is looked for under any."""
    match = _READ_ONLY_HINT.search(as_text(places))
    return match and match[1].lower() == "true"


def _setting(name: str, value: Any, made: set[str]) -> Any:
    """*value* without what differs in every run: prose, and generated keys and ids. None if that is all."""
    if isinstance(value, dict):
        kept = ((key, _setting(key, each, made)) for key, each in value.items())
        return {key: each for key, each in kept if each is not None}
    if isinstance(value, list):
        return [_setting(name, each, made) for each in value]
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, str):
        return value
    if _RETRY_KEY.fullmatch(name := name.lower()) or _is_prose(name, value):
        return None
    return NOISE.sub(lambda match: PLACEHOLDER if match[0] in made else match[0], value)


def _is_prose(name: str, text: str) -> bool:
    words = text.split()
    if _PROSE_NAME.search(name) and (len(words) > 1 or not text.isascii()):
        return True
    if len(words) < _PROSE_WORDS or _CODE_NAME.search(name) or re.search("[={}|]", text):
        return False
    return 2 * sum(word.islower() and word.rstrip(".,;:!?").isalpha() for word in words) >= len(words)
