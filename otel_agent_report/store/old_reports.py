"""Bringing the report.json of an earlier release up to date, where no journal is left to rebuild it from."""

from collections.abc import Iterator
from typing import Any

from .._json import to_text

_Json = dict[str, Any]
_PREVIEW_CHARS = 200
# These are our fields now. In an older report they may be the application's attributes, of any type.
NEWLY_RESERVED = frozenset(
    "cycle evaluation judging operation parameters retrievals scores timeouts unanswered warnings".split()
)


def add_whole_texts(nodes: list[_Json]) -> None:
    """Find the request and the last reply of which the root has only a preview."""
    root = nodes[0]["data"]
    for field, whole_field in (("firstMessage", "wholeRequest"), ("lastReply", "wholeReply")):
        if whole_field not in root and (preview := root.get(field, ""))[_PREVIEW_CHARS - 1 :] == "…":
            texts = [text for node in nodes for text in _texts(node) if text.startswith(preview[:-1])]
            root[whole_field] = texts[0 if field == "firstMessage" else -1] if texts else preview


def _texts(node: _Json) -> Iterator[str]:
    data = node["data"]
    if node["kind"] in ("chat", "agent"):
        for message in (*data.get("promptDelta", ()), *data.get("reply", ())):
            parts = (part for part in message.get("parts", ()) if part["type"] == "text")
            yield "\n".join(str(part.get("content", "")) for part in parts)
    if node["kind"] in ("workflow", "agent"):
        yield from map(to_text, (data.get("input"), data.get("output")))


def link_messages(nodes: list[_Json]) -> None:
    """Say which messages of each prompt are new, and where each tool was asked for and answered."""
    calls = [node for node in nodes if node["kind"] in ("chat", "agent") and "promptDelta" in node["data"]]
    if any("newMessages" in call["data"] for call in calls):
        return
    tools = {node["data"].get("callId"): node["data"] for node in nodes if node["kind"] == "tool"}
    tools.pop(None, None)
    for call in calls:
        data, index = call["data"], 0
        data["newMessages"] = []
        for item in data["promptDelta"]:
            if "from" not in item and item["role"] != "assistant":
                data["newMessages"].append(index)
                for at, part in enumerate(item["parts"]):
                    if part["type"] == "tool_call_response" and (tool := tools.get(part.get("id"))):
                        tool.update(answeredIn=call["id"], answerAt=[index, at])
            index += item["count"] if "from" in item else 1
        parts = (part for message in data.get("reply", ()) for part in message["parts"])
        for at, part in enumerate(part for part in parts if part["type"] == "tool_call"):
            if tool := tools.get(part.get("id")):
                tool["callAt"] = at
