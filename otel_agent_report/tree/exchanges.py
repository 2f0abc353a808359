"""Linking each tool call to the result that the model was sent, which the application may have changed."""

from typing import Any

from .._json import json_of
from ..model.contents import RESPONSE_AT
from .node import TreeNode


class Exchanges:
    """Takes the calls of one run in start order."""

    def __init__(self, values: list[Any]) -> None:
        self._values = values
        self._by_call_id: dict[str, TreeNode] = {}  # Tools whose result has not been sent yet.
        self._by_asker: dict[str, list[TreeNode]] = {}

    def add_tool(self, tool: TreeNode) -> None:
        data = tool.data
        if "callId" in data:
            self._by_call_id[data["callId"]] = tool
        if "askedBy" in data:
            self._by_asker.setdefault(data["askedBy"], []).append(tool)

    def add_message(self, chat: TreeNode, index: int, position: int) -> None:
        """Take the message at *index* of *chat*'s prompt, where it is new."""
        for at, part in enumerate(self._values[position]["parts"]):
            if part["type"] == "tool_call_response" and (tool := self._answered_tool(chat, part)):
                tool.data["answeredIn"], tool.data["answerAt"] = chat.id, [index, at]
                if self._is_told_in(tool, part) is False:
                    tool.data["resultDiffers"] = True

    def _answered_tool(self, chat: TreeNode, part: dict[str, Any]) -> TreeNode | None:
        """None where that would be a guess."""
        named = self._by_call_id.pop(part.get("id", ""), None)
        if named and "answeredIn" not in named.data and self._is_told_in(named, part) is not False:
            return named
        asker = named.data.get("askedBy") if named else chat.follows and chat.follows.id
        waiting = [tool for tool in self._by_asker.get(asker or "", ()) if "answeredIn" not in tool.data]
        if named:  # Calls with equal arguments may have been given each other's ids.
            tools = [tool for tool in waiting if _is_twin(tool, named)] or [named]
        else:
            tools = [tool for tool in waiting if _is_about(part, tool)]
        if same := next((tool for tool in tools if self._is_told_in(tool, part)), None):
            return same
        return named or (tools[0] if tools and all(_is_twin(tool, tools[0]) for tool in tools) else None)

    def _is_told_in(self, tool: TreeNode, part: dict[str, Any]) -> bool | None:
        """Whether *part* holds the tool's result; None if either was not recorded."""
        told, returned = part.get(RESPONSE_AT), tool.facts.get("output")
        if told is None or returned is None:
            return None
        return told == returned or is_same_value(self._values[told], self._values[returned])


def _is_twin(one: TreeNode, other: TreeNode) -> bool:
    return (one.name, one.data.get("input")) == (other.name, other.data.get("input"))


def _is_about(part: dict[str, Any], tool: TreeNode) -> bool:
    return ("id" not in part or "callId" not in tool.data) and part.get("name", tool.name) == tool.name


def is_same_value(one: Any, other: Any) -> bool:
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
