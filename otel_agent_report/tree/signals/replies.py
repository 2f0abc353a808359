"""Replies that led nowhere: empty ones, and those that asked for a tool which never ran."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Hashable
from typing import Any

from ...model.contents import RESPONSE_AT, Contents
from ...model.error_results import error_in
from ..conversations import speaker_of
from ..node import TreeNode

NEVER_RAN, MALFORMED, LEFT_OUT = "never ran", "arguments did not parse", "left out of the reply"
UNANSWERED = {
    NEVER_RAN: "The model asked for {tool}, which never ran.",
    MALFORMED: "The model asked for {tool} with arguments that are not valid JSON.",
    LEFT_OUT: "The model asked for a tool, but the reply holds no call; its arguments may not have parsed.",
}
# A hand-off or a structured answer is a tool call that no tool answers. A schema's name is in CamelCase.
_NOT_A_TOOL = re.compile(
    r"(?i:transfer_?(?:back_?)?to|hand_?(?:off|over)|delegate|final_|structured_?output|json$|respond$|response_format)"
    r"|(?:[A-Z][a-z0-9]+)+$"
)
_REFUSAL = re.compile(
    r"error|invalid|unknown|not (?:a valid|found|available)|no such|does not exist", re.IGNORECASE
)
_EMPTY_REPLY_TOKENS = 20  # With more, the model said something that the instrumentation did not record.
_RECENT_MESSAGES = 50
_RESULT_BYTES = 200


def mark_replies(
    chats: list[TreeNode], tools: list[TreeNode], contents: Contents, *, has_ended: bool
) -> None:
    """The calls are in start order. An agent's last reply is judged only once the run *has_ended*."""
    answers: dict[str, list[TreeNode]] = {}  # By the id of the model call that asked, or "" for none.
    for tool in tools:
        answers.setdefault(tool.data.get("askedBy", ""), []).append(tool)
    following: dict[Hashable, TreeNode] = {}
    later_agents: set[str] = set()
    for chat in reversed(chats):
        facts, key = chat.facts, speaker_of(chat)
        after, following[key] = following.get(key), chat
        ran = answers.get(chat.id, ())
        if chat.agent is not None:
            later_agents.add(chat.agent.name)
        if "blank" not in facts and "malformed" not in facts and len(ran) >= len(facts.get("asked", ())):
            continue
        if chat.error is not None or "state" in chat.data or (after is None and not has_ended):
            continue
        if "asked" in facts:
            if not tools and after is not None and after.prompt:
                _mark_error_results(chat, after.prompt, contents)
            found = _unanswered(chat, after, list(ran), tools, contents)
            # A sub-agent that is offered as a tool may have no tool span.
            if unanswered := [
                each for each in found if each["reason"] != NEVER_RAN or each["tool"] not in later_agents
            ]:
                chat.data["unanswered"] = unanswered
        elif not _leads_to_a_tool(chat, after, answers.get("", [])):
            _mark_blank(chat, traces_tools=bool(tools) or (chat.agent is not None and after is None))


def link_errors(errors: list[TreeNode], calls: list[TreeNode]) -> None:
    """Point each error outside any call to the reply just before it, if that asked for a tool that never ran.

    *calls* are in start order.
    """
    started = Counter(call.data.get("askedBy") for call in calls)
    ended = [call for call in calls if call.kind == "chat" and call.end_ns is not None]
    by_caller: dict[TreeNode, list[TreeNode]] = {}
    for chat in ended:
        for caller in {chat.agent or chat.turn_scope, chat.turn_scope}:
            by_caller.setdefault(caller, []).append(chat)
    for failed in errors:
        if failed.kind in ("chat", "tool") or "operation" in failed.data:
            continue
        chats = by_caller.get(failed if failed in by_caller else failed.agent or failed.turn_scope, [])
        if (at := bisect_left(chats, failed.stop_ns, key=lambda chat: chat.start_ns)) == 0:
            continue
        if len((chat := chats[at - 1]).facts.get("asked", ())) > started[chat.id]:
            failed.data["errorAfter"] = chat.id


def _leads_to_a_tool(chat: TreeNode, after: TreeNode | None, unasked: list[TreeNode]) -> bool:
    at = bisect_left(unasked, chat.start_ns, key=lambda tool: tool.start_ns)
    return at < len(unasked) and (after is None or unasked[at].start_ns <= after.start_ns)


def _mark_error_results(chat: TreeNode, next_prompt: list[int], contents: Contents) -> None:
    """Tools that were not traced have no steps, so the call that asked for them gets the signal."""
    for call_id, name in chat.facts["asked"]:
        part = _result_in(next_prompt, call_id, name, contents) or {}
        if RESPONSE_AT in part and (error := error_in(contents.values[part[RESPONSE_AT]], name)):
            chat.data.setdefault("errorResult", f"{name}: {error}")


def _mark_blank(chat: TreeNode, *, traces_tools: bool) -> None:
    data = chat.data
    if data.get("stopReason") == "tool_call":
        if traces_tools:  # LangChain drops a call whose arguments do not parse.
            data["unanswered"] = [{"reason": LEFT_OUT}]
    elif data.get("completionTokens", 0) - data.get("reasoningTokens", 0) <= _EMPTY_REPLY_TOKENS:
        data["emptyReply"] = True


def _unanswered(
    chat: TreeNode, after: TreeNode | None, ran: list[TreeNode], tools: list[TreeNode], contents: Contents
) -> list[dict[str, str]]:
    found = []
    for call_id, name in chat.facts["asked"]:
        tool = next((each for each in ran if each.data.get("callId") == call_id), None)
        if tool is not None:
            ran.remove(tool)
        if name in chat.facts.get("malformed", ()):
            if tool is None or tool.error is not None or "errorResult" in tool.data:
                found.append({"tool": name, "reason": MALFORMED})
        elif tool is None and tools and _never_ran(chat, after, call_id, name, tools, contents):
            found.append({"tool": name, "reason": NEVER_RAN})
    return found


def _never_ran(
    chat: TreeNode,
    after: TreeNode | None,
    call_id: str | None,
    name: str,
    tools: list[TreeNode],
    contents: Contents,
) -> bool:
    """Of a call in *chat*'s reply that has no span. *after* is the same agent's next model call."""
    if _NOT_A_TOOL.match(name) and not any(tool.name == name for tool in tools):
        return False
    offered = contents.values[chat.facts["tools"]] if "tools" in chat.facts else None
    is_made_up = offered is not None and all(each.get("name") != name for each in offered)
    if after is None and (chat.agent or chat.turn_scope).error is not None:
        return False  # The failure is what stopped it.
    if after is None:
        # The run may have ended to wait for an approval, unless this tool has already run without one.
        return is_made_up or any(
            tool.name == name and "askedBy" in tool.data and tool.stop_ns <= chat.start_ns for tool in tools
        )
    if not after.prompt:  # A shorter prompt begins another conversation, so this call was an answer.
        return bool(after.data.get("promptTokens", 0) >= chat.data.get("promptTokens", 0))
    if part := _result_in(after.prompt, call_id, name, contents):
        # The tool ran without a span, unless the framework answered in its place.
        start = contents.encoded[part[RESPONSE_AT]][:_RESULT_BYTES] if RESPONSE_AT in part else b""
        return _REFUSAL.search(start.decode(errors="ignore")) is not None
    return is_made_up or not set(chat.facts.get("reply", ())).isdisjoint(after.prompt)


def _result_in(
    prompt: list[int], call_id: str | None, name: str, contents: Contents
) -> dict[str, Any] | None:
    """The part with the result that *prompt* gives for a call."""
    for position in reversed(prompt[-_RECENT_MESSAGES:]):
        parts: list[dict[str, Any]] = contents.values[position]["parts"]
        for part in parts:
            if (
                part["type"] == "tool_call_response"
                and part.get("id") in (call_id, None)
                and part.get("name", name) == name
            ):
                return part
    return None
