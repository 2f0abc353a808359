"""Linking each tool call to the model's request for it, and to the result that the model was sent.

An application may rewrite the arguments before it runs the tool, and cut or replace the result afterwards.
"""

from typing import Any

from .._json import json_of
from ..model.contents import RESPONSE_AT
from .node import TreeNode


class Exchanges:
    """Takes the calls of one run in start order."""

    def __init__(self, values: list[Any]) -> None:
        self._values = values
        self._requests: dict[str, dict[int, dict[str, Any]]] = {}  # By chat id: its unmatched tool calls.
        self._by_call_id: dict[str, TreeNode] = {}  # Tools whose result has not been sent yet.
        self._by_asker: dict[str, list[TreeNode]] = {}

    def add_reply(self, chat: TreeNode) -> None:
        parts = (part for position in chat.facts.get("reply", ()) for part in self._values[position]["parts"])
        self._requests[chat.id] = dict(enumerate([part for part in parts if part["type"] == "tool_call"]))

    def add_tool(self, tool: TreeNode) -> None:
        data = tool.data
        if "callId" in data:
            self._by_call_id[data["callId"]] = tool
        if "askedBy" not in data:
            return
        self._by_asker.setdefault(data["askedBy"], []).append(tool)
        requests = self._requests.get(data["askedBy"], {})
        fitting = [at for at, part in requests.items() if _is_about(part, tool)]
        same = [at for at in fitting if _is_same(requests[at].get("arguments"), data.get("input"))]
        if fitting:
            data["callAt"] = at = (same or fitting)[0]
            if requests.pop(at).get("arguments") is not None and not same and "input" in data:
                data["argumentsDiffer"] = True

    def add_message(self, chat: TreeNode, index: int, position: int) -> None:
        """Take the message at *index* of *chat*'s prompt, where it is new."""
        for at, part in enumerate(self._values[position]["parts"]):
            if part["type"] == "tool_call_response" and (tool := self._answered_tool(chat, part)):
                tool.data["answeredIn"], tool.data["answerAt"] = chat.id, [index, at]
                told, returned = part.get(RESPONSE_AT), tool.facts.get("output")
                if told is None or returned is None or told == returned:
                    continue
                if not _is_same(self._values[told], self._values[returned]):
                    tool.data["resultDiffers"] = True

    def _answered_tool(self, chat: TreeNode, part: dict[str, Any]) -> TreeNode | None:
        if (tool := self._by_call_id.pop(part.get("id", ""), None)) is not None:
            return tool
        asked = self._by_asker.get(chat.data.get("continues", ""), ())
        return next((tool for tool in asked if "answeredIn" not in tool.data and _is_about(part, tool)), None)


def _is_about(part: dict[str, Any], tool: TreeNode) -> bool:
    if "id" in part and "callId" in tool.data:
        return bool(part["id"] == tool.data["callId"])
    return bool(part.get("name", tool.name) == tool.name)


def _is_same(one: Any, other: Any) -> bool:
    """Frameworks wrap a value, as in {"result": ...}, or turn it into text. Neither changes it."""
    if one == other:
        return True
    one, other = unwrapped(one), unwrapped(other)
    if isinstance(other, str):
        one, other = other, one
    return bool(one == other or one in (str(other), json_of(other).decode()))


def unwrapped(value: Any) -> Any:
    """*value* without the objects of one key, and the text block, around it."""
    while isinstance(value, dict) and len(value) == 1:
        (value,) = value.values()
    block = value[0] if isinstance(value, list) and len(value) == 1 else value
    return block["text"] if isinstance(block, dict) and block.keys() == {"type", "text"} else value
