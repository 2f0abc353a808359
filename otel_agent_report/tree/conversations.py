"""Which model calls form a conversation. This sets `follows` on calls, and `lane` on agents."""

from collections.abc import Hashable

from .merging import CLOCK_SLACK_NS, NEIGHBOURS
from .node import HANDOVER_SLACK_NS, TreeNode


def link_conversations(chats: list[TreeNode]) -> None:
    """*chats* are in start order.

    A call follows the call whose last message or reply it resends, whichever agent made that. Without
    prompts, it follows the previous call in its place, if that asked for a tool.
    """
    ending_in: dict[int, list[TreeNode]] = {}  # By message: the calls whose prompt or reply ends in it.
    latest_of: dict[TreeNode | None, TreeNode] = {}  # By agent.
    latest_in: dict[Hashable, TreeNode] = {}  # By place.
    lanes: dict[str, list[TreeNode]] = {}  # By name: the latest agent in each lane.
    for chat in chats:
        agent = chat.agent
        if chat.prompt:
            chat.follows = _resent_call(chat, latest_of.get(agent), ending_in)
            for position in (chat.prompt[-1], *chat.facts.get("reply", ())):
                ending_in.setdefault(position, []).append(chat)
        if agent is not None and agent not in latest_of:
            _assign_lane(agent, chat.follows and chat.follows.agent, lanes.setdefault(agent.name, []))
        if agent is not None and agent.lane:
            chat.data["parallelLane"] = agent.lane + 1
        before = latest_in.get(place := _place(chat))
        if chat.follows is None and before and _has_ended(before, chat) and _goes_on(before, chat):
            chat.follows = before
        latest_of[agent] = latest_in[place] = chat


def speaker_of(call: TreeNode) -> Hashable:
    """Who made a call. An agent that is started anew for each turn stays one; agents side by side do not."""
    agent = call.agent
    return call.turn_scope, agent and (agent.name, agent.lane)


def previous_in_place(chat: TreeNode) -> TreeNode | None:
    """The last call of the conversation by the same speaker, graph node and model, with its tokens known."""
    place, before = _place(chat), chat.follows
    for _ in range(NEIGHBOURS):
        # The lane is left out: an agent that is started anew may find its own taken.
        if before is None or (_place(before)[1:] == place[1:] and "promptTokens" in before.data):
            return before
        before = before.follows
    return None


def has_whole_prompt(chat: TreeNode) -> bool:
    return bool(chat.prompt) and "dropped" not in chat.facts


def _place(chat: TreeNode) -> tuple[Hashable, ...]:
    """The nodes of a graph may share a history, and still each have a prompt of their own."""
    assert chat.parent is not None
    name, node = chat.agent and chat.agent.name, chat.parent.name.rstrip("0123456789")
    return speaker_of(chat), chat.turn_scope, name, node, chat.data.get("model")


def _resent_call(
    chat: TreeNode, own: TreeNode | None, ending_in: dict[int, list[TreeNode]]
) -> TreeNode | None:
    """*own* is the previous call of the same agent, which wins where agents have said the same."""
    prompt = chat.prompt or []
    for index in reversed(range(len(prompt))):
        if (position := prompt[index]) not in ending_in:
            continue
        for before in (own, *ending_in[position][: -NEIGHBOURS - 1 : -1]):
            if before is None or not before.prompt or not _has_ended(before, chat):
                continue
            # A prompt that ends in the same question asks it anew.
            is_resent = position in before.facts.get("reply", ()) or (
                position == before.prompt[-1] and index < len(prompt) - 1
            )
            if is_resent and not _are_side_by_side(before.agent, chat.agent):
                return before
    return None


def _goes_on(before: TreeNode, chat: TreeNode) -> bool:
    if has_whole_prompt(before) and has_whole_prompt(chat):
        return before.prompt == chat.prompt and before.agent is chat.agent  # It is asked again.
    return "asked" in before.facts or before.data.get("stopReason") == "tool_call"


def _has_ended(before: TreeNode, chat: TreeNode) -> bool:
    return before.stop_ns <= chat.start_ns + CLOCK_SLACK_NS


def _are_side_by_side(first: TreeNode | None, second: TreeNode | None) -> bool:
    if first is None or second is None or first is second:
        return False
    return first.name == second.name and first.stop_ns > second.start_ns + HANDOVER_SLACK_NS


def _assign_lane(agent: TreeNode, continued: TreeNode | None, lanes: list[TreeNode]) -> None:
    """Agents of one name that run at the same time get a lane each."""
    free = [at for at, other in enumerate(lanes) if other.stop_ns <= agent.start_ns + HANDOVER_SLACK_NS]
    agent.lane = min(free, key=lambda at: lanes[at] is not continued, default=len(lanes))
    lanes[agent.lane : agent.lane + 1] = [agent]
