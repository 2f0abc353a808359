"""Each chat's prompt as what is new in it, plus pointers to the earlier chats that hold the rest."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

from ..model.contents import RESPONSE_AT, Contents
from .conversations import speaker_of
from .exchanges import Exchanges
from .new_messages import new_messages
from .node import HANDOVER_SLACK_NS, TreeNode

_SHARED_RESULT_BYTES = 200  # A longer tool result is stored in its tool node alone.
_CANDIDATES = 3


@dataclass(slots=True)
class _Sent:
    chat: TreeNode
    prompt: list[int]
    messages: list[int]  # The prompt, then the reply.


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


class _ContentFiller:
    def __init__(self, contents: Contents) -> None:
        self._values = contents.values
        self._encoded = contents.encoded
        self._results: dict[int, str] = {}
        self._tools_without_result: dict[str, TreeNode] = {}  # By call id.
        self._definitions: dict[int, str] = {}
        self._system_prompts: dict[int, dict[str, Any]] = {}
        self._latest_with: dict[int, _Sent] = {}  # By message: the last call that had it.
        self._sent: dict[TreeNode | None, _Sent] = {}  # By chat.
        self._latest: dict[Hashable, _Sent] = {}  # By speaker.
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
        if (requested := chat.facts.get("request_model")) and requested != data.get("model"):
            data["requestModel"] = requested
        if (position := chat.facts.get("tools")) is not None:
            if (holder := self._definitions.setdefault(position, chat.id)) == chat.id:
                data["toolDefinitions"] = self._values[position]
            else:
                data["toolDefinitionsFrom"] = holder
        if reply:
            data["reply"] = [self.message(position) for position in reply]
        if prompt:
            sent, before = _Sent(chat, prompt, prompt + reply), self._sent.get(chat.follows)
            self._fill_prompt(sent, before, self._latest.get(speaker := speaker_of(chat)))
            self._sent[chat] = self._latest[speaker] = sent
            for position in (prompt[-1], *reply):
                self._latest_with[position] = sent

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

    def _fill_prompt(self, sent: _Sent, before: _Sent | None, latest: _Sent | None) -> None:
        """*before* is the call that this one follows, and *latest* the previous call of its speaker."""
        data, prompt = sent.chat.data, sent.prompt
        source, stretches = self._best_source(prompt, before or latest)
        delta: list[dict[str, Any]] = []
        added: list[int] = []
        index = 0
        for at, start, length in (*stretches, (len(prompt), 0, 0)):
            added += range(index, at)
            delta += [self._new(sent, new) for new in range(index, at)]
            if source is not None and length:
                delta.append({"from": source.chat.id, "start": start, "count": length})
            index = at + length
        data["promptDelta"] = delta
        # Agents side by side may start from the same messages, but share no conversation.
        is_parallel = source is not None and source.chat.stop_ns > sent.chat.start_ns + HANDOVER_SLACK_NS
        last_reply = None
        if before is not None:
            data["continues"], last_reply = before.chat.id, before.messages[len(before.prompt) :]
            if prompt[: len(before.prompt)] != before.prompt:
                self._compare(sent, before)
        new = new_messages(prompt, added, last_reply, self._values, is_parallel=is_parallel)
        data["newMessages"] = sorted(self._new_instructions(sent, [0, *added]) + new)

    def _compare(self, sent: _Sent, before: _Sent) -> None:
        data, kept = sent.chat.data, set(sent.prompt)
        dropped = [self._values[position]["role"] for position in before.prompt if position not in kept]
        if trimmed := len(dropped) - dropped.count("system"):
            data["trimmedMessages"] = trimmed
        # Another agent has another system prompt, which is no change. Some record it only on the first call.
        old, new = self._system(before.prompt), self._system(sent.prompt)
        if old and new and old != new and _agent_name(sent.chat) == _agent_name(before.chat):
            data["systemChanged"] = True

    def _new_instructions(self, sent: _Sent, indexes: list[int]) -> list[int]:
        new = []
        for index in indexes:
            key = (_agent_name(sent.chat), position := sent.prompt[index])
            if self._values[position]["role"] == "system" and key not in self._instructed:
                self._instructed.add(key)
                new.append(index)
        return new

    def _system(self, prompt: list[int]) -> list[int]:
        return [position for position in prompt if self._values[position]["role"] == "system"]

    def _new(self, sent: _Sent, index: int) -> dict[str, Any]:
        position = sent.prompt[index]
        self._latest_with[position] = sent
        if self._values[position]["role"] == "system":
            if position in self._system_prompts:
                return self._system_prompts[position]
            self._system_prompts[position] = {"from": sent.chat.id, "start": index, "count": 1}
        return self.message(position)

    def _best_source(
        self, prompt: list[int], latest: _Sent | None
    ) -> tuple[_Sent | None, list[tuple[int, int, int]]]:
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


def _agent_name(chat: TreeNode) -> str | None:
    return chat.agent.name if chat.agent else None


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
