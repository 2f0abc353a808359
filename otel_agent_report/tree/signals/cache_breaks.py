"""Model calls that read less from the prompt cache than they could have, and what changed in the prompt."""

from typing import Any

from ..._compare import common_start, differing_lines
from ..._format import dollars, duration
from ..._json import dumps
from ...model.contents import RESPONSE_AT, Contents
from ..cost import round_cost
from ..merging import CLOCK_SLACK_NS
from ..node import TreeNode, milliseconds

TOOLS, TOOL_ORDER, SYSTEM, MESSAGE, NOTHING, UNKNOWN = (
    "tool definitions", "tool order", "system prompt", "message", "nothing", "unknown"
)  # fmt: skip
SMALLEST_CACHED_PROMPT = 1024  # Tokens. The large providers cache no shorter prompt.
_BLOCK_TOKENS = 128  # A cache is read in whole blocks, so this much can be missing by rounding.


def mark_cache_breaks(chats: list[TreeNode], contents: Contents) -> None:
    """*chats* are in start order. A run that states no cache figure at all cannot be judged."""
    stating = {
        chat.data.get("model")
        for chat in chats
        if "cachedTokens" in chat.data or "cacheWriteTokens" in chat.data
    }
    latest: dict[tuple[Any, ...], TreeNode] = {}
    for chat in chats if stating else ():
        data = chat.data
        if "promptTokens" not in data or data.get("model") not in stating or "omits_cache" in chat.facts:
            continue
        assert chat.parent is not None
        # Two nodes of a graph may share their history and still be two conversations.
        key = (
            chat.turn_scope,
            chat.agent and chat.agent.name,
            chat.parent.name.rstrip("0123456789"),
            data.get("model"),
        )
        before, latest[key] = latest.get(key), chat
        if before is None or not is_loss(_cacheable(before), data.get("cachedTokens", 0)):
            continue
        if before.stop_ns <= chat.start_ns + CLOCK_SLACK_NS and (
            found := _cache_break(before, chat, contents)
        ):
            data["cacheBreak"] = found


def _known_cached(chat: TreeNode) -> int:
    return int(chat.data.get("cachedTokens", 0) + chat.data.get("cacheWriteTokens", 0))


def _cacheable(chat: TreeNode) -> int:
    """The tokens that the call left in the cache. Claude caches only what a request marks."""
    data = chat.data
    if data.get("cacheWriteTokens") or "claude" in data.get("model", ""):
        return _known_cached(chat)
    return (
        int(data["promptTokens"])
        if data["promptTokens"] >= SMALLEST_CACHED_PROMPT or data.get("cachedTokens")
        else 0
    )


def is_loss(could: int, read: int) -> bool:
    return could - read > max(_BLOCK_TOKENS, could // 10)


def _cache_break(before: TreeNode, chat: TreeNode, contents: Contents) -> dict[str, Any] | None:
    data, old, new = chat.data, before.prompt, chat.prompt
    read, could = data.get("cachedTokens", 0), min(_cacheable(before), data["promptTokens"])
    if not old or not new or "dropped" in chat.facts or "dropped" in before.facts:
        if "asked" not in before.facts:
            return None  # Without the prompts, only a tool call shows that the conversation went on.
        changed = UNKNOWN
    elif old[-1] in new[:-1] or any(position in new for position in before.facts.get("reply", ())):
        changed = _first_change(before, chat, contents)
    else:
        return None
    if changed in (NOTHING, UNKNOWN):
        # Providers promise no hit, so this takes proof that most of what the cache had held is gone.
        if 2 * read >= _known_cached(before) or data["promptTokens"] < before.data["promptTokens"]:
            return None
    elif changed == MESSAGE and old and new:  # What is new in this prompt could not have been read.
        kept = set(old)
        sizes = [(_size(position, contents), position in kept) for position in new]
        fixed = len(contents.encoded[chat.facts["tools"]]) if "tools" in chat.facts else 0
        share = (fixed + sum(size for size, is_kept in sizes if is_kept)) / (
            fixed + sum(size for size, _ in sizes)
        )
        could = min(could, round(share * data["promptTokens"]))
    if not is_loss(could, read):
        return None
    found = {"previous": before.id, "changed": changed, "lostTokens": could - read}
    found["idleMs"] = milliseconds(max(chat.start_ns - before.stop_ns, 0))
    if "cacheRead" in (price := data.get("price", {})):
        paid = price.get("cacheWrite", price["input"]) if data.get("cacheWriteTokens") else price["input"]
        found["lostUsd"] = round_cost((could - read) * (paid - price["cacheRead"]) / 1e6)
    return found


def _size(position: int, contents: Contents) -> int:
    results = (part[RESPONSE_AT] for part in contents.values[position]["parts"] if RESPONSE_AT in part)
    return sum(len(contents.encoded[each]) for each in (position, *results))


def _first_change(before: TreeNode, chat: TreeNode, contents: Contents) -> str:
    """Providers put the tool definitions first, and then the messages."""
    old, new = before.prompt or [], chat.prompt or []
    if before.facts.get("tools") != chat.facts.get("tools"):
        then, now = _definitions(before, contents), _definitions(chat, contents)
        return TOOL_ORDER if then == now else TOOLS
    if new[: len(old)] == old:
        return NOTHING
    at = common_start(old, new)
    roles = {contents.values[position]["role"] for position in (*old[at : at + 1], *new[at : at + 1])}
    is_lead = all(contents.values[position]["role"] == "system" for position in new[:at])
    return SYSTEM if "system" in roles and is_lead else MESSAGE


def _definitions(chat: TreeNode, contents: Contents) -> dict[str, Any]:
    definitions = contents.values[chat.facts["tools"]] if "tools" in chat.facts else ()
    return {str(each.get("name")): each for each in definitions}


def describe_cache_break(before: TreeNode, chat: TreeNode, contents: Contents) -> str:
    """Add the place and the text of the change to the chat's `cacheBreak`, and return it as a sentence."""
    found = chat.data["cacheBreak"]
    cost = f" ({dollars(found['lostUsd'])})" if "lostUsd" in found else ""
    loss = f"{found['lostTokens']:,} tokens{cost} were not read from the cache"
    if found["changed"] in (NOTHING, UNKNOWN):
        cause = "Nothing changed in the prompt" if found["changed"] == NOTHING else "The prompt is not known"
        return f"{loss}. {cause}; the last call had ended {duration(found['idleMs'])} before."
    if found["changed"] in (TOOLS, TOOL_ORDER):
        place, old, new = _tools_change(_definitions(before, contents), _definitions(chat, contents))
    else:
        place, old, new = _message_change(before.prompt or [], chat.prompt or [], found["changed"], contents)
    found["place"], (found["before"], found["after"]) = place, differing_lines(old, new)[1:]
    return f'{loss}, because {place} changed: "{found["before"]}" → "{found["after"]}"'


def _tools_change(old: dict[str, Any], new: dict[str, Any]) -> tuple[str, str, str]:
    if old.keys() != new.keys() or old == new:
        return "the order of the tools" if old == new else "the set of tools", ", ".join(old), ", ".join(new)
    name = next(name for name in new if old[name] != new[name])
    return f"the definition of {name}", dumps(old[name]).decode(), dumps(new[name]).decode()


def _message_change(old: list[int], new: list[int], changed: str, contents: Contents) -> tuple[str, str, str]:
    at = common_start(old, new)
    then, now = (_text(prompt[at], contents) if at < len(prompt) else "" for prompt in (old, new))
    if changed == SYSTEM:
        return f"line {differing_lines(then, now)[0]} of the system prompt", then, now
    return f"message {at + 1}", then, "(removed)" if set(new[at : at + 1]) <= set(old[at:]) else now


def _text(position: int, contents: Contents) -> str:
    values = (
        contents.values[part[RESPONSE_AT]] if RESPONSE_AT in part else part.get("content", part)
        for part in contents.values[position]["parts"]
    )
    return "\n".join(value if isinstance(value, str) else dumps(value).decode() for value in values)
