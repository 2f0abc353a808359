"""Folding the attempts at one call into that call: retried model calls, and resumed tool calls."""

from collections import deque
from collections.abc import Iterable
from itertools import chain, islice

from ..model.error_kinds import REFUSED, TIMED_OUT
from ..model.step import HTTP_CLIENT
from .merging import NEIGHBOURS, demote_to_attempt, directly_below
from .node import TreeNode

_MAX_BACKOFF_NS = 120 * 10**9
_FailuresByPrompt = dict[tuple[int, ...] | None, deque[TreeNode]]


def merge_retries(chats: list[TreeNode]) -> None:
    """Fold each failed chat into the sibling that repeats it. *chats* are in start order."""
    failed: dict[TreeNode, _FailuresByPrompt] = {}  # By parent.
    attempts: dict[TreeNode, list[TreeNode]] = {}  # By the chat that followed them.
    for chat in chats:
        if chat.kind != "chat" or chat.parent is None:
            continue
        if chat.children:
            _count_requests(chat)
        if chat.parent in failed and (attempt := _take_repeated(failed[chat.parent], chat)):
            attempts[chat] = attempts.pop(attempt, [])
            attempts[chat].append(attempt)
        # A failure that was billed is a call of its own.
        if chat.error is not None and chat.facts.get("transient", True) and "promptTokens" not in chat.data:
            failed.setdefault(chat.parent, {}).setdefault(_prompt_key(chat), deque()).append(chat)
    for chat, earlier in attempts.items():
        chat.data["attempts"] = sum(each.data.get("attempts", 1) for each in (*earlier, chat))
        # The duration covers every attempt, as it does when a client retries unseen.
        chat.start_ns = earlier[0].start_ns
        _count_timeouts(chat, earlier)
        for attempt in earlier:
            demote_to_attempt(attempt)
        chat.adopt(earlier)
    for parent in {chat.parent for chat in attempts if chat.parent is not None}:
        children, parent.children = parent.children, []
        parent.adopt(child for child in children if child.parent is parent)


def _prompt_key(chat: TreeNode) -> tuple[int, ...] | None:
    return None if chat.prompt is None else tuple(chat.prompt)


def _take_repeated(failures: _FailuresByPrompt, chat: TreeNode) -> TreeNode | None:
    """Remove and return the earliest failure that *chat* repeats. An unknown prompt matches any."""
    keys: Iterable[tuple[int, ...] | None] = (
        (_prompt_key(chat), None) if chat.prompt is not None else [*islice(reversed(failures), NEIGHBOURS)]
    )
    queues = [failures[key] for key in keys if key in failures]
    for queue in queues:
        while queue and chat.start_ns - queue[0].stop_ns > _MAX_BACKOFF_NS:
            queue.popleft()
    for attempt in chain.from_iterable(islice(queue, NEIGHBOURS) for queue in queues):
        models = {each.facts.get("request_model") or each.data.get("model") for each in (attempt, chat)}
        if attempt.stop_ns <= chat.start_ns and len(models - {None}) <= 1:
            failures[key := _prompt_key(attempt)].remove(attempt)
            if not failures[key]:
                del failures[key]
            return attempt
    return None


def _count_requests(chat: TreeNode) -> None:
    """Count the failed HTTP requests beneath a chat as its attempts."""
    requests = [node for node in directly_below(chat, "step") if node.facts.get("role") == HTTP_CLIENT]
    # An HTTP client can be traced at two levels; only the outer request is an attempt.
    requests = [
        node for node in requests if node.parent is None or node.parent.facts.get("role") != HTTP_CLIENT
    ]
    retried = [request for request in requests[:-1] if request.error is not None]
    for request in retried:
        request.data["retried"] = True
    if retried:
        chat.data["attempts"] = max(len(retried) + 1, chat.data.get("attempts", 0))
        _count_timeouts(chat, retried)


def _count_timeouts(chat: TreeNode, attempts: list[TreeNode]) -> None:
    """A provider finishes and bills a request that the client has given up on."""
    errors = [(attempt.error or "")[:300] for attempt in attempts]
    if count := sum(bool(TIMED_OUT.search(error)) and not REFUSED.search(error) for error in errors):
        chat.data["timeouts"] = chat.data.get("timeouts", 0) + count
        chat.note("The figures leave out what the provider may have billed for an attempt that timed out.")


def merge_resumed(tools: list[TreeNode]) -> None:
    """A tool that paused and then ran again is one call. The pause stays in its place, as a plain step."""
    paused: dict[str, list[TreeNode]] = {}  # By tool name.
    for tool in tools:
        if tool.parent is None:
            continue
        for earlier in paused.get(tool.name, [])[-NEIGHBOURS:] if paused else ():
            if earlier.stop_ns <= tool.start_ns and _is_same_request(earlier, tool):
                paused[tool.name].remove(earlier)
                earlier.kind, earlier.name = "step", f"{earlier.name} (paused)"
                earlier.keep_data("events", "meta")
                break
        if tool.data.get("state") == "paused":
            paused.setdefault(tool.name, []).append(tool)


def _is_same_request(one: TreeNode, other: TreeNode) -> bool:
    if "callId" in one.data and "callId" in other.data:
        return bool(one.data["callId"] == other.data["callId"])
    return one.facts.get("digest") == other.facts.get("digest")
