"""Tool calls that a better tool would spare: paging, repeats, and pairs that always come together."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache

from ..._format import plural
from ..records.parse import Call
from ..tool_names import has_side_effects, is_meant_to_repeat
from .evidence import Finding, Pattern, Totals
from .runs import RunCalls

_PAGE_ARGUMENT = re.compile(
    r"(?:next|start|results?)?(?:page|pagination|offset|cursor|skip|marker|continuation)"
    r"(?:number|num|no|index|token|cursor|offset)?"
    r"|start(?:at|index|line|row|(?:ing)?after)?|after|(?:ending)?before|next(?:token|link)?"
)
_PAGES = 4
_REPEATS = 2
_SHARE_OF_REPEATS = 0.1
_SEQUENCE_RUNS = 6
_NEARLY_ALWAYS = 0.9
_BY_CHANCE = 0.05


@lru_cache(maxsize=1024)
def _is_page(argument: str) -> bool:
    return _PAGE_ARGUMENT.fullmatch(re.sub("[^a-z]", "", argument.lower())) is not None


class Paging(Pattern[tuple[str, str]]):
    """By tool and argument. Other calls may come between the pages."""

    def add_run(self, run: RunCalls) -> None:
        pages: dict[str | None, list[Call]] = {}  # By tool: the calls since its query last changed.
        for call in run.tools:
            if (changed := call.changed_args) == []:
                continue  # The same page again, as after an error.
            if changed and len(changed) == 1 and _is_page(changed[0]) and not call.repeat_of:
                before = pages.get(call.tool, [])
                is_same_argument = len(before) < 2 or before[-1].changed_args == changed
                if before and not before[-1].error and is_same_argument:
                    before.append(call)
                    self._add_page(run, before, changed[0])
                    continue
            pages[call.tool] = [call]

    def _add_page(self, run: RunCalls, pages: list[Call], argument: str) -> None:
        if len(pages) < _PAGES:
            return
        case = self.cases[pages[0].name, argument]
        if len(pages) == _PAGES:
            case.add(run.id, pages[0].step_id)  # The first call is needed anyway.
        for call in pages[1 if len(pages) == _PAGES else -1 :]:
            case.add(run.id, call.step_id, *run.cost(call))

    def findings(self, totals: Totals) -> Iterator[Finding]:
        for (tool, argument), case in self.cases.items():
            yield case.finding(
                "paging",
                f"{tool} is called page by page",
                f"{case.extent} differ only in {argument}.",
                f"Raise the page size of {tool}, or give it a filter, so that one call is enough.",
                tool=tool,
                argument=argument,
            )


class Repeats(Pattern[str]):
    """Inputs that had already succeeded, by tool. Those of a cycle are left to its finding."""

    def __init__(self) -> None:
        super().__init__()
        self._most: Counter[str] = Counter()  # The most times that one input was sent.
        self._uncacheable: set[str] = set()  # Tools that failed or paused, or whose result may have changed.

    def add_run(self, run: RunCalls) -> None:
        if not any(call.repeat_of or call.state for call in run.tools):
            return
        in_cycles = {call.repeat_of for call in run.tools if call.cycle_of}
        unfinished: set[str | None] = set()  # Inputs whose latest call failed or paused.
        repeats: Counter[str | None] = Counter()
        for call in run.tools:
            first = call.repeat_of or call.step_id
            if call.error or call.error_result or call.state:
                unfinished.add(first)
                if call.repeat_of or call.state:
                    self._uncacheable.add(call.name)
            elif first in unfinished:
                unfinished.remove(first)
            elif call.repeat_of:
                if not call.same_result:
                    self._uncacheable.add(call.name)
                if call.same_result is not False and first not in in_cycles:
                    self.cases[call.name].add(run.id, call.step_id, *run.cost(call))
                    repeats[first] += 1
                    self._most[call.name] = max(self._most[call.name], repeats[first] + 1)

    def findings(self, totals: Totals) -> Iterator[Finding]:
        for tool, case in self.cases.items():
            is_habit = self._most[tool] > _REPEATS or case.calls >= _SHARE_OF_REPEATS * totals.calls[tool]
            if case.calls < _REPEATS or is_meant_to_repeat(tool):
                continue
            if has_side_effects(tool):
                fix = f"By its name, {tool} has side effects. Check that it is safe to run twice."
            elif is_habit:
                fix = f"Check that the result of {tool} stays in the context and answers the question"
                fix += "." if tool in self._uncacheable else "; otherwise cache it for the run."
            else:
                continue
            yield case.finding(
                "repeated_call",
                f"{tool} is called again with the same input",
                f"{case.extent} repeat one that had succeeded; "
                f"one input was sent {self._most[tool]:,} times.",
                fix,
                tool=tool,
            )


class Sequences(Pattern[tuple[str, str]]):
    """By the last tool of one turn and the first of the next."""

    def add_run(self, run: RunCalls) -> None:
        for before, turn in run.pairs:
            if (earlier := run.asked_by[before.step_id]) and (later := run.asked_by[turn.step_id]):
                first, then = earlier[-1], later[0]
                if first.tool and then.tool and first.tool != then.tool and not then.cycle_of:
                    self.cases[first.tool, then.tool].add(run.id, then.step_id, *run.cost(turn))

    def findings(self, totals: Totals) -> Iterator[Finding]:
        total = totals.tool_calls
        for (first, then), case in self.cases.items():
            by_chance = (totals.calls[then] / total) ** case.calls  # A common tool follows every other.
            is_usual = case.calls >= _NEARLY_ALWAYS * totals.calls[first] and len(case.runs) >= _SEQUENCE_RUNS
            # The model must decide on an action, so only a further read can be merged into the first call.
            if (
                is_usual
                and by_chance < _BY_CHANCE
                and not (has_side_effects(then) or is_meant_to_repeat(then))
            ):
                yield case.finding(
                    "tool_sequence",
                    f"{then} nearly always follows {first}",
                    f"It came next after {case.calls:,} of {plural(totals.calls[first], 'call')} of {first}, "
                    f"in {plural(len(case.runs), 'run')}.",
                    f"Have {first} return what {then} fetches, to save a model call.",
                    tool=first,
                    next_tool=then,
                )
