"""Each chat's prompt as what is new in it, plus pointers to the earlier chats that hold the rest."""

from dataclasses import dataclass
from typing import Any

from ..model.contents import RESPONSE_AT, Contents
from .exchanges import Exchanges
from .new_messages import new_messages
from .node import HANDOVER_SLACK_NS, TreeNode

_SHARED_RESULT_BYTES = 200  # A longer tool result is stored in its tool node alone.
_CANDIDATES = 3


@dataclass(slots=True)
class _Conversation:
    chat: TreeNode
    prompt: list[int]
    messages: list[int]  # The prompt, then the reply.
    agent: str | None


def fill_content(calls: list[TreeNode], contents: Contents) -> None:
    """Put prompts, replies, results and tool definitions into the nodes; *calls* are in start order."""
    filler, exchanges = _ContentFiller(contents), Exchanges(contents.values)
    for call in calls:
        if call.kind == "tool":
            filler.fill_tool(call)
            exchanges.add_tool(call)
            continue
        filler.fill_chat(call)
        for index in call.data.get("newMessages", ()):
            exchanges.add_message(call, index, (call.prompt or [])[index])
        exchanges.add_reply(call)


class _ContentFiller:
    def __init__(self, contents: Contents) -> None:
        self._values = contents.values
        self._encoded = contents.encoded
        self._results: dict[int, str] = {}
        self._tools_without_result: dict[str, TreeNode] = {}  # By call id.
        self._definitions: dict[int, str] = {}
        self._system_prompts: dict[int, dict[str, Any]] = {}
        self._latest_with: dict[int, _Conversation] = {}  # By message: the last conversation with it.
        self._latest: dict[str | None, _Conversation] = {}  # By agent name.
        self._instructed: set[tuple[str | None, int]] = set()  # The system messages that each agent has had.

    def fill_tool(self, tool: TreeNode) -> None:
        if (position := tool.facts.get("output")) is not None:
            tool.data["output"] = self._values[position]
            if len(self._encoded[position]) > _SHARED_RESULT_BYTES:
                self._results[position] = tool.id
        elif "callId" in tool.data and tool.error is None:
            self._tools_without_result[tool.data["callId"]] = tool

    def fill_chat(self, chat: TreeNode) -> None:
        data, prompt, reply = chat.data, chat.prompt or [], chat.facts.get("reply", [])
        if (position := chat.facts.get("tools")) is not None:
            if (holder := self._definitions.setdefault(position, chat.id)) == chat.id:
                data["toolDefinitions"] = self._values[position]
            else:
                data["toolDefinitionsFrom"] = holder
        if reply:
            data["reply"] = [self.message(position) for position in reply]
        if prompt:
            agent = chat.agent.name if chat.agent else None
            conversation = _Conversation(chat, prompt, prompt + reply, agent)
            self._fill_prompt(conversation, self._latest.get(agent))
            self._latest[agent] = conversation
            for position in (prompt[-1], *reply):
                self._latest_with[position] = conversation

    def message(self, position: int) -> dict[str, Any]:
        message: dict[str, Any] = self._values[position]
        for part in message["parts"]:
            if RESPONSE_AT in part:
                return {**message, "parts": [self._part(part) for part in message["parts"]]}
        return message

    def _part(self, part: dict[str, Any]) -> dict[str, Any]:
        if RESPONSE_AT not in part or part["type"] != "tool_call_response":
            return part
        part = part.copy()
        position = part.pop(RESPONSE_AT)
        if (tool := self._tools_without_result.pop(part.get("id", ""), None)) is not None:
            tool.facts = {**tool.facts, "output": position}
            self.fill_tool(tool)
        if position in self._results:
            part["responseFrom"] = self._results[position]
        else:
            part["response"] = self._values[position]
        return part

    def _fill_prompt(self, conversation: _Conversation, latest: _Conversation | None) -> None:
        data, prompt = conversation.chat.data, conversation.prompt
        source, stretches = self._best_source(prompt, latest)
        delta: list[dict[str, Any]] = []
        added: list[int] = []
        index = 0
        for at, start, length in (*stretches, (len(prompt), 0, 0)):
            added += range(index, at)
            delta += [self._new(conversation, new) for new in range(index, at)]
            if source is not None and length:
                delta.append({"from": source.chat.id, "start": start, "count": length})
            index = at + length
        data["promptDelta"] = delta
        # Agents side by side may start from the same messages, but share no conversation.
        is_parallel = (
            source is not None and source.chat.stop_ns > conversation.chat.start_ns + HANDOVER_SLACK_NS
        )
        last_reply = None
        if (
            source
            and not is_parallel
            and any(at < len(source.prompt) <= at + length for _, at, length in stretches)
        ):
            data["continues"], last_reply = source.chat.id, source.messages[len(source.prompt) :]
            if stretches[0][:2] != (0, 0) or stretches[0][2] < len(source.prompt):
                self._compare(conversation, source)
        new = new_messages(prompt, added, last_reply, self._values, is_parallel=is_parallel)
        data["newMessages"] = sorted(self._new_instructions(conversation, [0, *added]) + new)

    def _compare(self, conversation: _Conversation, source: _Conversation) -> None:
        data, kept = conversation.chat.data, set(conversation.prompt)
        dropped = [self._values[position]["role"] for position in source.prompt if position not in kept]
        if trimmed := len(dropped) - dropped.count("system"):
            data["trimmedMessages"] = trimmed
        # Another agent has another system prompt, which is no change.
        if conversation.agent == source.agent and self._system(conversation.prompt) != self._system(
            source.prompt
        ):
            data["systemChanged"] = True

    def _new_instructions(self, conversation: _Conversation, indexes: list[int]) -> list[int]:
        new = []
        for index in indexes:
            key = (conversation.agent, position := conversation.prompt[index])
            if self._values[position]["role"] == "system" and key not in self._instructed:
                self._instructed.add(key)
                new.append(index)
        return new

    def _system(self, prompt: list[int]) -> list[int]:
        return [position for position in prompt if self._values[position]["role"] == "system"]

    def _new(self, conversation: _Conversation, index: int) -> dict[str, Any]:
        position = conversation.prompt[index]
        self._latest_with[position] = conversation
        if self._values[position]["role"] == "system":
            if position in self._system_prompts:
                return self._system_prompts[position]
            self._system_prompts[position] = {"from": conversation.chat.id, "start": index, "count": 1}
        return self.message(position)

    def _best_source(
        self, prompt: list[int], latest: _Conversation | None
    ) -> tuple[_Conversation | None, list[tuple[int, int, int]]]:
        if latest is not None and prompt[: len(latest.messages)] == latest.messages:
            return latest, [(0, 0, len(latest.messages))]
        candidates = [latest] if latest else []
        for position in reversed(prompt):
            if len(candidates) > _CANDIDATES:
                break
            if (holder := self._latest_with.get(position)) is not None:
                candidates.append(holder)
        matches = [(candidate, _shared(prompt, candidate.messages)) for candidate in candidates]
        return max(matches, key=lambda match: sum(length for _, _, length in match[1]), default=(None, []))


def _shared(prompt: list[int], earlier: list[int]) -> list[tuple[int, int, int]]:
    """The stretches of *prompt* that *earlier* has too, in order: (index here, index there, length)."""
    stretches = []
    known = set(earlier)
    index = start = 0
    while index < len(prompt) and start < len(earlier):
        try:
            start = earlier.index(prompt[index], start) if prompt[index] in known else start
        except ValueError:
            pass
        limit = min(len(prompt) - index, len(earlier) - start)
        length = next((n for n in range(limit) if prompt[index + n] != earlier[start + n]), limit)
        if length:
            stretches.append((index, start, length))
        index, start = index + max(length, 1), start + length
    return stretches
