"""Telling whether a run's outermost spans have come, where only ended spans are seen."""

from collections.abc import Container, Mapping

from ..model.step import Step
from ..tree.merging import CLOCK_SLACK_NS

_Stretch = tuple[int, int]


class Orphans:
    def __init__(self, steps: Mapping[str, Step], arrivals: list[str], cut: Container[str]) -> None:
        self._steps, self._arrivals, self._cut = steps, arrivals, cut
        self._read = 0
        self._tops: _Stretch | None = None
        self._by_parent: dict[str, _Stretch] = {}

    def await_a_parent(self) -> bool:
        """Whether no top span has come, or some step with no parent lies outside the time of those that have.

        Within that time the parent was dropped. Outside it, the top is a called service's or a request
        whose background task goes on, and the parent is still open.
        """
        self._catch_up()
        if self._tops is None:
            return True
        first, last = self._tops[0] - CLOCK_SLACK_NS, self._tops[1] + CLOCK_SLACK_NS
        self._by_parent = {
            parent: (start, end)
            for parent, (start, end) in self._by_parent.items()
            if start < first or end > last
        }
        return bool(self._by_parent)

    def _catch_up(self) -> None:
        for step_id in self._arrivals[self._read :]:
            self._by_parent.pop(step_id, None)
            if (step := self._steps.get(step_id)) is None:
                continue
            if (parent := step.parent_id) is None or "remote" in step.facts:
                self._tops = _widened(self._tops, step)
            elif parent not in self._steps and parent not in self._cut:
                self._by_parent[parent] = _widened(self._by_parent.get(parent), step)
        self._read = len(self._arrivals)


def _widened(stretch: _Stretch | None, step: Step) -> _Stretch:
    start, end = step.start_ns, step.end_ns or step.start_ns
    return (start, end) if stretch is None else (min(stretch[0], start), max(stretch[1], end))
