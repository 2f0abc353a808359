"""Twins that stand side by side or in different branches, where only their times tie them."""

from collections.abc import Callable
from typing import Any

from .merging import NEIGHBOURS, absorb
from .node import TreeNode


def merge_overlapping(
    calls: list[TreeNode],
    values: list[Any],
    are_duplicates: Callable[[TreeNode, TreeNode, list[Any]], bool],
    id_field: str,
) -> None:
    """*calls* are of one kind and in start order; two with different ids in *id_field* never merge."""
    pairs: list[tuple[bool, int, int, TreeNode, TreeNode]] = []
    live: list[TreeNode] = []
    for call in calls:
        if call.parent is None:
            continue
        live = [other for other in live[-NEIGHBOURS:] if other.stop_ns >= call.start_ns]
        for other in live:
            if are_duplicates(other, call, values):
                distance = call.start_ns - other.start_ns + abs(call.stop_ns - other.stop_ns)
                differ = other.data.get("completionTokens") != call.data.get("completionTokens")
                pairs.append((differ, distance, len(pairs), other, call))
        live.append(call)

    # The best fits go first, and a call has one span from each scope, so concurrent samples pair off.
    kept_in: dict[TreeNode, TreeNode] = {}
    scopes: dict[TreeNode, set[int]] = {}
    for *_, one, other in sorted(pairs):
        while one in kept_in:
            one = kept_in[one]
        while other in kept_in:
            other = kept_in[other]
        ours, theirs = (scopes.get(each, {values[each.origin]["scope"]}) for each in (one, other))
        ids = {one.data.get(id_field), other.data.get(id_field)}
        if one is other or len(ids - {None}) > 1 or (ours & theirs and None in ids):
            continue
        if is_above(one, other) or is_above(other, one):
            continue
        outer, inner = (
            (other, one) if other.stop_ns - other.start_ns > one.stop_ns - one.start_ns else (one, other)
        )
        absorb(outer, inner)
        kept_in[inner], scopes[outer] = outer, ours | theirs


def is_above(outer: TreeNode, inner: TreeNode) -> bool:
    above = inner.parent
    while above is not None and above is not outer:
        above = above.parent
    return above is outer
