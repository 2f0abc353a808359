"""The part of a long run that its next records can depend on."""

from collections import deque
from collections.abc import Collection, Iterable, Iterator, Mapping

from ..model.step import Step

_RECENT_CALLS = 24  # The neighbours among which a new call's twin, attempts and asker are found.


class Window:
    def __init__(self, steps: Mapping[str, Step], arrivals: list[str]) -> None:
        self._steps, self._arrivals = steps, arrivals
        self._read = 0
        self._children: dict[str | None, dict[str, None]] = {}  # Sets that keep their order.
        self._chats: deque[str] = deque(maxlen=_RECENT_CALLS)
        self._tools: deque[str] = deque(maxlen=_RECENT_CALLS)
        self._before: dict[str, tuple[str, ...]] = {}  # By tool with no call id: the calls before it.
        self._session_step: str | None = None

    def around(
        self, unrecorded: Collection[str], open_ids: Collection[str], also: Iterable[str]
    ) -> dict[str, Step]:
        """These steps, their neighbours, what lies inside the calls, and the ancestors of all of them."""
        self._catch_up()
        steps = self._steps
        # An open chat may be a wrapper, which shows only by the calls inside it.
        calls = [*unrecorded, *(step_id for step_id in open_ids if steps[step_id].kind == "chat")]
        askers = [before for call in unrecorded for before in self._before.get(call, ())]
        self._before = {
            tool: before for tool, before in self._before.items() if tool in open_ids or tool in unrecorded
        }
        found: dict[str, Step] = {}
        for step_id in (
            *calls,
            *self._inside(calls),
            *askers,
            *open_ids,
            *self._chats,
            *self._tools,
            *also,
            self._session_step,
        ):
            while step_id is not None and step_id not in found and step_id in steps:
                found[step_id] = step = steps[step_id]
                step_id = step.parent_id
        return found

    def forget(self, step: Step) -> None:
        siblings = self._children.get(step.parent_id, {})
        siblings.pop(step.id, None)
        if not siblings:
            self._children.pop(step.parent_id, None)

    def _catch_up(self) -> None:
        for step in filter(None, map(self._steps.get, self._arrivals[self._read :])):
            self._children.setdefault(step.parent_id, {})[step.id] = None
            if step.kind == "chat":
                self._chats.append(step.id)
            elif step.kind == "tool":
                if step.end_ns is None and "callId" not in step.data and step.id not in self._before:
                    self._before[step.id] = (*self._chats, *self._tools)
                self._tools.append(step.id)
            if self._session_step is None and "session" in step.facts:
                self._session_step = step.id
        self._read = len(self._arrivals)

    def _inside(self, calls: list[str]) -> Iterator[str]:
        """Requests, attempts, phases and inner calls; not what a tool or an agent in there holds."""
        stack, seen = calls.copy(), set(calls)
        while stack:
            for child in self._children.get(stack.pop(), ()):
                if child not in seen and child in self._steps:
                    seen.add(child)
                    yield child
                    if self._steps[child].kind in ("step", "chat"):
                        stack.append(child)
