"""Whole traces with no agent step, such as most web requests, which are set aside without being read."""

from ..dialects.registry import dialects_of
from ..model.span import text_size
from .snapshot import ATTRIBUTES, END, NAME, PARENT_ID, SCOPE, Snapshot


def plain_size(spans: list[Snapshot]) -> int | None:
    """The size of their text, if *spans* end with their trace's root and no dialect knows any of them."""
    if spans[-1][PARENT_ID] or spans[-1][END] is None:
        return None
    size, scope, scope_name = 0, None, ""
    for taken in spans:
        if taken[SCOPE] is not scope:
            scope_name = str(scope.name) if (scope := taken[SCOPE]) else ""
        if dialects_of(str(taken[NAME]), scope_name, attributes := taken[ATTRIBUTES]):
            return None
        size += text_size(attributes)
    return size
