"""Model calls that read less from the prompt cache than they could have, and what changed in the prompt."""

from typing import Any

from ..._compare import common_start, differing_lines
from ..._format import dollars, duration
from ..._json import dumps, to_text
from ...model.contents import RESPONSE_AT, Contents
from ...package_prices import Rates
from ..conversations import has_whole_prompt, previous_in_place
from ..cost import SMALLEST_CACHED_PROMPT, round_cost
from ..node import TreeNode, milliseconds

TOOLS, TOOL_ORDER, SYSTEM, MESSAGE, NOTHING, UNKNOWN = (
    "tool definitions", "tool order", "system prompt", "message", "nothing", "unknown"
)  # fmt: skip
_BLOCK_TOKENS = 128  # A cache is read in whole blocks, so this much can be missing by rounding.


def mark_cache_breaks(chats: list[TreeNode], contents: Contents) -> None:
    """*chats* are in start order. A model for which the run has no cache figure cannot be judged."""
    with_figures = {
        chat.data.get("model")
        for chat in chats
        if "cachedTokens" in chat.data or "cacheWriteTokens" in chat.data
    }
    for chat in chats:
        data = chat.data
        has_figures = data.get("model") in with_figures
        if not (has_figures or "omits_zero" in chat.facts):
            continue
        if "promptTokens" not in data or "omits_cache" in chat.facts:
            continue
        if (before := previous_in_place(chat)) is None or "omits_cache" in before.facts:
            continue
        if not is_loss(_cacheable(before), data.get("cachedTokens", 0)):
            continue
        changed = _first_change(before, chat, contents)
        # With no figure at all the provider may have no cache, so only a change that is seldom meant counts.
        if changed in (SYSTEM, TOOL_ORDER) or has_figures:
            _mark_loss(before, chat, changed, contents)


def _known_cached(chat: TreeNode) -> int:
    return int(chat.data.get("cachedTokens", 0) + chat.data.get("cacheWriteTokens", 0))


def _cacheable(chat: TreeNode) -> int:
    """The tokens that the call left in the cache. Claude caches only what a request marks."""
    data, sent = chat.data, int(chat.data["promptTokens"])
    if data.get("cacheWriteTokens") or "claude" in data.get("model", ""):
        return _known_cached(chat)
    return sent if sent >= SMALLEST_CACHED_PROMPT or data.get("cachedTokens") else 0


def is_loss(could: int, read: int) -> bool:
    return could - read > max(_BLOCK_TOKENS, could // 10)


def _mark_loss(before: TreeNode, chat: TreeNode, changed: str, contents: Contents) -> None:
    data, sent = chat.data, chat.data["promptTokens"]
    read, could = data.get("cachedTokens", 0), min(_cacheable(before), sent)
    if changed in (NOTHING, UNKNOWN):
        # Providers promise no hit, so this takes proof that most of what the cache had held is gone.
        if 2 * read >= _known_cached(before) or sent < before.data["promptTokens"]:
            return
    elif changed == MESSAGE:  # What is new in this prompt could not have been read.
        could = min(could, round(sent * _share_sent_before(before, chat, contents)))
    if not is_loss(could, read):
        return
    found = data["cacheBreak"] = {"previous": before.id, "changed": changed, "lostTokens": could - read}
    found["idleMs"] = milliseconds(max(chat.start_ns - before.stop_ns, 0))
    if (cost := lost_usd(data.get("price"), could - read, data.get("cacheWriteTokens"))) is not None:
        found["lostUsd"] = cost


def lost_usd(rates: Rates | None, tokens: int, written: int | None) -> float | None:
    """What *tokens* cost beyond a cache read, in a call that wrote *written* tokens to the cache."""
    if rates is None or "cacheRead" not in rates:
        return None
    paid = rates.get("cacheWrite", rates["input"]) if written else rates["input"]
    return round_cost(tokens * (paid - rates["cacheRead"]) / 1e6)


def _share_sent_before(before: TreeNode, chat: TreeNode, contents: Contents) -> float:
    old = set(before.prompt or ())
    sizes = [(_size(position, contents), position in old) for position in chat.prompt or ()]
    if "tools" in chat.facts:
        sizes.append((len(contents.encoded[chat.facts["tools"]]), True))
    return sum(size for size, is_old in sizes if is_old) / sum(size for size, _ in sizes)


def _size(position: int, contents: Contents) -> int:
    results = (part[RESPONSE_AT] for part in contents.values[position]["parts"] if RESPONSE_AT in part)
    return contents.message_size(position) + sum(len(contents.encoded[each]) for each in results)


def _first_change(before: TreeNode, chat: TreeNode, contents: Contents) -> str:
    """Providers put the tool definitions before the messages."""
    old, new = before.prompt or [], chat.prompt or []
    if not (has_whole_prompt(before) and has_whole_prompt(chat)):
        return UNKNOWN
    if len({contents.values[prompt[0]]["role"] == "system" for prompt in (old, new)}) > 1:
        return UNKNOWN  # Some record the system prompt only on the first call.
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
    if (changed := found["changed"]) not in (NOTHING, UNKNOWN):
        if changed in (TOOLS, TOOL_ORDER):
            place, old, new = _tools_change(_definitions(before, contents), _definitions(chat, contents))
        else:
            place, old, new = _message_change(before.prompt or [], chat.prompt or [], changed, contents)
        found["place"], (found["before"], found["after"]) = place, differing_lines(old, new)[1:]
    cost = f" ({dollars(found['lostUsd'])})" if "lostUsd" in found else ""
    link = "because" if "place" in found else "and"
    return f"{found['lostTokens']:,} tokens{cost} were not read from the cache, {link} {cause_of(found)}"


def cause_of(found: dict[str, Any]) -> str:
    """Of a described `cacheBreak`."""
    if "place" in found:
        return f'{found["place"]} changed: "{found["before"]}" → "{found["after"]}"'
    cause = "nothing changed in the prompt" if found["changed"] == NOTHING else "the prompt is not known"
    return f"{cause}; the last call had ended {duration(found['idleMs'])} before."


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
    return "\n".join(map(to_text, values))
