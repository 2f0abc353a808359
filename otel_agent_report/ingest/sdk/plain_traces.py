"""Whole traces with no agent step, such as most web requests, which are set aside without being read."""

from ...model.span import text_size
from ...steps.dialects.registry import dialects_of
from .snapshot import ATTRIBUTES, END, NAME, PARENT_ID, PARENT_IS_REMOTE, SCOPE, Snapshot


def plain_size(spans: list[Snapshot]) -> int | None:
    """The size of their text, if all have ended, a top span last, and no dialect knows any of them."""
    last = spans[-1]
    if last[PARENT_ID] and not last[PARENT_IS_REMOTE]:
        return None
    size, scope, scope_name = 0, None, ""
    for taken in spans:
        if taken[SCOPE] is not scope:
            scope = taken[SCOPE]
            scope_name = str(scope.name) if scope else ""
        if taken[END] is None or dialects_of(str(taken[NAME]), scope_name, taken[ATTRIBUTES]):
            return None
        size += text_size(taken[ATTRIBUTES])
    return size
