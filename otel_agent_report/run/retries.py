"""Attempts at one model call, seen as failed siblings or as HTTP requests beneath it."""

from ..model.step import HTTP_CLIENT
from .merging import demote_to_attempt, directly_below
from .node import Node

_MAX_BACKOFF_NS = 120 * 10**9


def may_be_retried(chat: Node) -> bool:
    """Whether *chat* failed in a way that a client tries again, with nothing billed."""
    data = chat.data
    return chat.error is not None and "permanent" not in chat.facts and "promptTokens" not in data


def merge_retries(chats: list[Node]) -> None:
    """*chats* are in start order."""
    failed: dict[Node, list[Node]] = {}  # By parent.
    for chat in chats:
        if chat.kind != "chat" or chat.parent is None:
            continue
        if chat.children:
            _count_requests(chat)
        if failed and (earlier := failed.get(chat.parent)):
            attempt = next((each for each in earlier if _is_repeated_by(each, chat)), None)
            if attempt is not None:
                earlier.remove(attempt)
                _fold(attempt, chat)
            # A later call that is something else shows that the rest were given up.
            earlier[:] = [each for each in earlier if attempt or each.stop_ns > chat.start_ns]
        if chat.error is not None and may_be_retried(chat):
            failed.setdefault(chat.parent, []).append(chat)


def _is_repeated_by(attempt: Node, chat: Node) -> bool:
    models = {each.facts.get("request_model") or each.data.get("model") for each in (attempt, chat)} - {None}
    return (
        0 <= chat.start_ns - attempt.stop_ns <= _MAX_BACKOFF_NS
        and len(models) <= 1
        and (attempt.prompt is None or chat.prompt is None or attempt.prompt == chat.prompt)
    )


def _fold(attempt: Node, chat: Node) -> None:
    chat.data["attempts"] = attempt.data.get("attempts", 1) + chat.data.get("attempts", 1)
    chat.start_ns = attempt.start_ns  # As with a client's hidden retries, the duration covers them all.
    before = [child for child in attempt.children if "retried" in child.data]
    attempt.children = [child for child in attempt.children if "retried" not in child.data]
    attempt.start_ns = max([attempt.start_ns, *(child.stop_ns for child in before)])
    attempt.detach()
    demote_to_attempt(attempt)
    chat.adopt([*before, attempt])
    if chat.parent is not None:
        chat.parent.adopt(())


def _count_requests(chat: Node) -> None:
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
