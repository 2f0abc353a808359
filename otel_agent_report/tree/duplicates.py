"""Merging the spans of one model call, when several instrumentations traced it."""

from typing import Any

from ..model.step import HOLDS_TOOLS, STREAM_REQUEST, STREAM_RESULT
from .merging import (
    absorb,
    absorb_call,
    contains,
    demote_to_attempt,
    directly_below,
    is_above,
    merge_overlapping,
    same_model,
    text_in,
)
from .node import TreeNode
from .wrappers import demote, wraps_agent

_NEAR_NS = 50_000_000


def merge_duplicates(chats: list[TreeNode], values: list[Any]) -> None:
    """*chats* are in start order."""
    _join_streams(chats)
    merge_overlapping(chats, values, _are_duplicates, "responseId")
    for chat in reversed(chats):
        if chat.children and chat.parent is not None:
            _merge_nested(chat, values)


def _join_streams(chats: list[TreeNode]) -> None:
    """Logfire ends a streamed call's span at the first byte, and logs the reply when the stream is done."""
    waiting: list[TreeNode] = []
    for chat in chats:
        role = chat.facts.get("role")
        if role == STREAM_REQUEST:
            waiting.append(chat)
        elif role == STREAM_RESULT:
            began = chat.start_ns - chat.facts.get("stream_ns", 0)
            fits = [
                (other.prompt != chat.prompt, abs(other.stop_ns - began), index)
                for index, other in enumerate(waiting)
                if other.facts.get("request_model") == chat.facts.get("request_model")
                and not is_above(chat, other)
            ]
            if fits:
                request = waiting.pop(min(fits)[2])
                absorb(request, chat)
                request.end_ns, request.facts["role"] = chat.end_ns, STREAM_RESULT


def _are_duplicates(one: TreeNode, other: TreeNode, values: list[Any]) -> bool:
    one_scope = values[one.origin]["scope"] == values[other.origin]["scope"]
    tokens, other_tokens = one.data.get("promptTokens"), other.data.get("promptTokens")
    response, other_response = one.data.get("responseId"), other.data.get("responseId")
    if response is not None and other_response is not None:
        # A mock gives every call the same id, so consecutive calls, or those with other inputs, stay apart.
        apart = one.stop_ns == other.start_ns > one.start_ns or (
            None not in (tokens, other_tokens) and tokens != other_tokens
        )
        return bool(response == other_response) and not (one_scope and apart)
    if one_scope or not (contains(one, other) or contains(other, one)) or not same_model(one, other):
        return False
    is_estimate = "estimated" in one.facts or "estimated" in other.facts
    # With no scopes, two names may as well be two calls of one instrumentation, so all else must agree.
    is_guess = "unscoped" in values[one.origin] and "unscoped" in values[other.origin]
    if is_guess and _differ(one, other, values, with_counts=not is_estimate):
        return False
    if tokens is not None and other_tokens is not None:
        agree = bool({tokens, _uncached(one)} & {other_tokens, _uncached(other)})
        if not (is_guess if agree else is_estimate):
            return agree
    margin = abs(one.start_ns - other.start_ns) + abs(one.stop_ns - other.stop_ns)
    close = margin <= max(_NEAR_NS, min(one.stop_ns - one.start_ns, other.stop_ns - other.start_ns) // 4)
    return close and (one.error is None) == (other.error is None)


def _differ(one: TreeNode, other: TreeNode, values: list[Any], *, with_counts: bool) -> bool:
    """Whether both state their output count, their question or their reply, and not the same."""
    stated = (
        (
            with_counts and each.data.get("completionTokens"),
            text_in(each.prompt, "user", values),
            text_in(each.facts.get("reply"), "assistant", values),
        )
        for each in (one, other)
    )
    return any(ours and theirs and ours != theirs for ours, theirs in zip(*stated, strict=True))


def _uncached(node: TreeNode) -> int:
    """The input count as stated by an instrumentation that leaves the cache out."""
    data = node.data
    return int(data["promptTokens"] - data.get("cachedTokens", 0) - data.get("cacheWriteTokens", 0))


def _merge_nested(chat: TreeNode, values: list[Any]) -> None:
    inner = directly_below(chat, "chat")
    answered = [each for each in inner if each.error is None] or inner[-1:]
    if len(answered) > 1 or (not inner and wraps_agent(chat)):  # Its counts are the sum of those beneath.
        demote(chat, values)
        return
    holds_tools = chat.facts.get("role") == HOLDS_TOOLS
    for each in inner:
        if each in answered:
            absorb_call(chat, each, values)
            if holds_tools and each.end_ns is not None:
                chat.end_ns = each.end_ns
        else:
            demote_to_attempt(each)
    if len(inner) > 1:
        chat.data["attempts"] = max(len(inner), chat.data.get("attempts", 0))
    tools = directly_below(chat, "tool") if holds_tools else []
    if tools and chat.parent is not None:
        for tool in tools:
            tool.detach()
        chat.parent.adopt(tools)
        if chat.end_ns is not None:
            chat.end_ns = max(chat.start_ns, min(chat.end_ns, tools[0].start_ns))
