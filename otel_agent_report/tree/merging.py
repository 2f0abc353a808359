"""Finding the nodes that trace one call, and folding one into another."""

from collections.abc import Callable
from typing import Any, cast

from ..model.fields import TOKEN_FIELDS
from ..model.step import PROVIDER_CLIENT, Facts
from .node import TreeNode, start_order

NEIGHBOURS = 64  # How many nearby nodes a search looks at, which keeps it linear.
CLOCK_SLACK_NS = 2_000_000  # Instrumentations read the clock separately, some only to the millisecond.
_BARE_PART = frozenset(("type", "id", "name"))
_COUNTS = (*TOKEN_FIELDS, "cacheWrite1hTokens", "webSearches", "attempts")


def absorb(node: TreeNode, duplicate: TreeNode) -> None:
    """Fold *duplicate* into *node*, keeping the fields that only one has and the larger counts."""
    data: dict[str, Any] = duplicate.data | node.data | larger_counts(node.data, duplicate.data)
    client = next((each for each in (duplicate, node) if each.facts.get("role") == PROVIDER_CLIENT), None)
    if client is not None and "completionTokens" in client.data:
        data["completionTokens"] = client.data["completionTokens"]
    for field in ("state", "errorType", "stackTrace"):  # The outer span says how the call ended.
        if field not in node.data and (node.error is None or field == "state"):
            data.pop(field, None)
    # The outer layer may have swallowed the error. A model call that has an answer did not fail.
    is_answered = node.kind != "tool" and ("completionTokens" in node.data or "reply" in node.facts)
    if duplicate.error is not None and node.error is None and node.end_ns is not None and not is_answered:
        take_failure(node, duplicate, data)
    if "meta" in duplicate.data:
        data["meta"] = duplicate.data["meta"] | data["meta"]
    if "model" in data and node.kind == "chat":
        if node.data.get("model") == node.facts.get("request_model"):
            data["model"] = duplicate.data.get("model", data["model"])
        node.name = data["model"]
    if "scores" in duplicate.facts:
        merge_scores(node, duplicate.facts)
    is_users_only = "price" not in duplicate.facts and "source" not in node.facts.get("price", ())
    if "host" in duplicate.facts and "host" not in node.facts and not is_users_only:
        drop_facts(node, "price")  # Only the client's layer knows who served the call.
    if "promptFields" in duplicate.data:  # It has the request as it was sent, where a framework has settings.
        stated = node.data.get("parameters", {}) if "promptFields" in node.data else {}
        data.pop("parameters", None)
        if parameters := stated | duplicate.data.get("parameters", {}):
            data["parameters"] = parameters
        if "tools" in duplicate.facts:
            drop_facts(node, "tools")
    facts = {**duplicate.facts, **node.facts}
    node.data, node.facts = data, cast(Facts, facts)
    node.attributes = (duplicate.attributes or {}) | (node.attributes or {})
    node.prompt = node.prompt or duplicate.prompt
    node.merged += (duplicate.id, *duplicate.merged)
    duplicate.detach()
    node.adopt(duplicate.children)


def absorb_call(node: TreeNode, duplicate: TreeNode, values: list[Any]) -> None:
    """As `absorb`, but estimated counts and messages with no text give way to the other node's."""
    for one, other in ((node, duplicate), (duplicate, node)):
        if "estimated" in one.facts and "promptTokens" in other.data:
            one.data = {field: value for field, value in one.data.items() if field not in TOKEN_FIELDS}
            drop_facts(one, "estimated", *(["stated_cost"] if one.facts["estimated"] == "with cost" else []))
    # A framework may leave out the system prompt, which the client's record of the request has.
    ours, theirs = node.prompt or [], duplicate.prompt or []
    adds_system = (
        len(theirs) > len(ours)
        and text_in(theirs[:1], "system", values)
        and not text_in(ours[:1], "system", values)
    )
    if adds_system or says_more(duplicate.prompt, node.prompt, values):
        node.prompt = None
        drop_facts(node, "prompt")
    if says_more(duplicate.facts.get("reply"), node.facts.get("reply"), values):
        drop_facts(node, "reply", "blank")
    absorb(node, duplicate)


def says_more(messages: list[int] | None, others: list[int] | None, values: list[Any]) -> bool:
    """Whether *messages* were recorded with their content, and *others* not at all or only by role."""
    if not messages or not others:
        return bool(messages)
    ours, theirs = values[messages[-1]], values[others[-1]]
    return has_content(ours) and not has_content(theirs) and _called(theirs) <= _called(ours)


def text_in(positions: list[int] | None, role: str, values: list[Any]) -> str | None:
    """The text of the last of these messages that is by *role* and has any."""
    for position in reversed(positions or ()):
        message = values[position]
        if message["role"] == role:
            texts = [
                part["content"] for part in message["parts"] if part["type"] == "text" and "content" in part
            ]
            if texts:
                return "\n".join(texts)
    return None


def has_content(message: dict[str, Any]) -> bool:
    return any(not _BARE_PART.issuperset(part) and part.get("content") != "" for part in message["parts"])


def _called(message: dict[str, Any]) -> set[str | None]:
    return {part.get("name") for part in message["parts"] if part["type"] == "tool_call"}


def drop_facts(node: TreeNode, *names: str) -> None:
    node.facts = cast(Facts, {name: fact for name, fact in node.facts.items() if name not in names})


def larger_counts(one: dict[str, Any], other: dict[str, Any]) -> dict[str, int]:
    """Of two statements of a count, the smaller has left something out."""
    return {field: max(one[field], other[field]) for field in _COUNTS if field in one and field in other}


def merge_scores(node: TreeNode, facts: Facts) -> None:
    node.facts = {**node.facts, "scores": [*node.facts.get("scores", ()), *facts["scores"]]}


def take_failure(node: TreeNode, failed: TreeNode, data: dict[str, Any]) -> None:
    node.error = failed.error
    data.update({field: failed.data[field] for field in ("errorType", "stackTrace") if field in failed.data})


def enclosing(node: TreeNode) -> TreeNode | None:
    """The nearest ancestor of any kind but `step`."""
    above = node.parent
    for _ in range(NEIGHBOURS):
        if above is None or above.kind != "step":
            break
        above = above.parent
    return above


def directly_below(node: TreeNode, kind: str) -> list[TreeNode]:
    """The descendants of *kind* with only `step` nodes between them and *node*."""
    found, stack = [], list(node.children)
    while stack:
        below = stack.pop()
        if below.kind == kind:
            found.append(below)
        if below.kind == "step":
            stack += below.children
    return sorted(found, key=start_order)


def contains(outer: TreeNode, inner: TreeNode) -> bool:
    return (
        outer.start_ns - CLOCK_SLACK_NS <= inner.start_ns and inner.stop_ns <= outer.stop_ns + CLOCK_SLACK_NS
    )


def same_model(one: TreeNode, other: TreeNode) -> bool:
    ours, theirs = (
        {each.data.get("model"), each.facts.get("request_model")} - {None} for each in (one, other)
    )
    return not ours or not theirs or any(a in b or b in a for a in map(str, ours) for b in map(str, theirs))


def demote_to_attempt(node: TreeNode) -> None:
    """Turn a failed model call into a plain step that shows what the retry was for."""
    node.kind, node.name = "step", "failed attempt"
    node.keep_data("errorType", "stackTrace", "events")
    node.data["retried"] = True


def merge_overlapping(
    calls: list[TreeNode],
    values: list[Any],
    are_duplicates: Callable[[TreeNode, TreeNode, list[Any]], bool],
    id_field: str,
) -> None:
    """Merge duplicates that overlap in time without being nested.

    *calls* are of one kind and in start order. Two with different ids in *id_field* never merge.
    """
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

    # Merge the closest pairs first, and one span from each scope, so that concurrent samples pair off.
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
        absorb_call(outer, inner, values)
        kept_in[inner], scopes[outer] = outer, ours | theirs


def is_above(outer: TreeNode, inner: TreeNode) -> bool:
    above = inner.parent
    while above is not None and above is not outer:
        above = above.parent
    return above is outer
