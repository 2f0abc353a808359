"""Attempts at one model call, seen as failed siblings or as HTTP requests beneath it."""

from collections.abc import Set

from ..model.step import HTTP_CLIENT
from .merging import NEIGHBOURS, demote_to_attempt, directly_below
from .node import TreeNode, start_order

_MAX_BACKOFF_NS = 120 * 10**9


def may_be_retried(chat: TreeNode) -> bool:
    """Whether *chat* failed in a way that a client tries again, with nothing billed."""
    data = chat.data
    return chat.error is not None and chat.facts.get("transient", True) and "promptTokens" not in data


def merge_retries(chats: list[TreeNode], recorded: Set[str]) -> None:
    """*chats* are in start order. A failure that has been *recorded* as a call stays one."""
    failed: dict[TreeNode, list[TreeNode]] = {}  # By parent.
    attempts: dict[TreeNode, list[TreeNode]] = {}  # By the call that followed them.
    for chat in chats:
        if chat.kind != "chat" or chat.parent is None:
            continue
        if chat.children:
            _count_requests(chat)
        if failed and (earlier := failed.get(chat.parent)):
            attempt = next((each for each in earlier if _is_repeated_by(each, chat)), None)
            if attempt is not None:
                earlier.remove(attempt)
                attempts[chat] = attempts.pop(attempt, [])
                attempts[chat].append(attempt)
            else:  # A later call that is something else shows that the rest were given up.
                earlier[:] = [each for each in earlier[-NEIGHBOURS:] if each.stop_ns > chat.start_ns]
        if chat.error is not None and may_be_retried(chat) and recorded.isdisjoint((chat.id, *chat.merged)):
            failed.setdefault(chat.parent, []).append(chat)
    for chat, before in attempts.items():
        _fold(before, chat)
    for parent in {chat.parent for chat in attempts if chat.parent is not None}:
        parent.children = sorted(
            (child for child in parent.children if child.parent is parent), key=start_order
        )


def _is_repeated_by(attempt: TreeNode, chat: TreeNode) -> bool:
    models = {each.facts.get("request_model") or each.data.get("model") for each in (attempt, chat)} - {None}
    return (
        0 <= chat.start_ns - attempt.stop_ns <= _MAX_BACKOFF_NS
        and len(models) <= 1
        and (attempt.prompt is None or chat.prompt is None or attempt.prompt == chat.prompt)
    )


def _fold(attempts: list[TreeNode], chat: TreeNode) -> None:
    chat.data["attempts"] = sum(each.data.get("attempts", 1) for each in (*attempts, chat))
    chat.start_ns = attempts[0].start_ns  # As with a client's hidden retries, the duration covers them all.
    for attempt in attempts:
        demote_to_attempt(attempt)
    chat.adopt(attempts)


def _count_requests(chat: TreeNode) -> None:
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
