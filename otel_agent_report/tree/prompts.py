"""Each chat's prompt as what is new in it, plus pointers to the earlier chats that hold the rest."""

from dataclasses import dataclass
from typing import Any

from ..model.contents import RESPONSE_AT, Contents
from .node import TreeNode

_SHARED_RESULT_BYTES = 200  # A longer tool result is stored in its tool node alone.
_CANDIDATES = 3
_CLOCK_SLACK_NS = 1_000_000


@dataclass(slots=True)
class _Conversation:
    chat: TreeNode
    prompt: list[int]
    messages: list[int]  # The prompt, then the reply.


def fill_content(calls: list[TreeNode], contents: Contents) -> None:
    """Put prompts, replies, results and tool definitions into the nodes; *calls* are in start order."""
    filler = _ContentFiller(contents)
    for call in calls:
        if call.kind == "tool":
            filler.fill_tool(call)
        else:
            filler.fill_chat(call)


class _ContentFiller:
    def __init__(self, contents: Contents) -> None:
        self._values = contents.values
        self._encoded = contents.encoded
        self._results: dict[int, str] = {}
        self._tools_without_result: dict[str, TreeNode] = {}  # By call id.
        self._definitions: dict[int, str] = {}
        self._system_prompts: dict[int, dict[str, Any]] = {}
        self._latest_with: dict[int, _Conversation] = {}  # By message: the latest conversation to add it.
        self._latest: dict[str | None, _Conversation] = {}  # By agent name.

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
            conversation = _Conversation(chat, prompt, prompt + reply)
            self._fill_prompt(conversation, self._latest.get(agent))
            self._latest[agent] = conversation
            for position in (prompt[-1], *reply):
                self._latest_with[position] = conversation

    def message(self, position: int) -> dict[str, Any]:
        message: dict[str, Any] = self._values[position]
        for part in message["parts"]:
            if RESPONSE_AT in part:
                return {"role": message["role"], "parts": [self._part(part) for part in message["parts"]]}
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
        source, spans = self._best_source(prompt, latest)
        delta: list[dict[str, Any]] = []
        index = 0
        for at, start, length in (*spans, (len(prompt), 0, 0)):
            delta += [self._new(conversation, new) for new in range(index, at)]
            if source is not None and length:
                delta.append({"from": source.chat.id, "start": start, "count": length})
            index = at + length
        data["promptDelta"] = delta
        if source is None or not any(
            start < len(source.prompt) <= start + length for _, start, length in spans
        ):
            return
        if source.chat.stop_ns > conversation.chat.start_ns + _CLOCK_SLACK_NS:
            return  # Agents side by side may start from the same message.
        data["continues"] = source.chat.id
        if spans[0][:2] != (0, 0) or spans[0][2] < len(source.prompt):
            kept = set(prompt)
            dropped = [self._values[position]["role"] for position in source.prompt if position not in kept]
            if self._system(prompt) != self._system(source.prompt):
                data["systemChanged"] = True
            if trimmed := len(dropped) - dropped.count("system"):
                data["trimmedMessages"] = trimmed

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
        return max(matches, key=lambda match: sum(span[2] for span in match[1]), default=(None, []))


def _shared(prompt: list[int], earlier: list[int]) -> list[tuple[int, int, int]]:
    """The stretches of *prompt* that *earlier* has too, in order: (index here, index there, length)."""
    spans = []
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
            spans.append((index, start, length))
        index, start = index + max(length, 1), start + length
    return spans
