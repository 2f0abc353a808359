"""Bringing a report.json of release 0.1.0 up to date, where no journal is left to rebuild it from."""

from typing import Any

_Json = dict[str, Any]
# These are our fields now. In a report of 0.1.0 they may be the application's attributes, of any type.
NEWLY_RESERVED = frozenset(
    "cycle evaluation judging operation parameters retrievals scores unanswered warnings".split()  # noqa: SIM905
)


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
