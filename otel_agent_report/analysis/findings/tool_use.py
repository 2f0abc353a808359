"""Tool calls that a better tool would spare: paging, repeats, and pairs that always come together."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from ..._format import plural
from ..._times import ms_of_stamp
from .evidence import Evidence, Finding, Pattern
from .runs import RunView, ToolUse

_PAGE_ARGUMENT = re.compile(r"offset|page|cursor|skip|start|after|before|from|next|marker|continu", re.I)
# A tool with one of these words in its name has side effects, or a result that is meant to change.
_UNCACHEABLE_NAME = re.compile(
    r"(?:^|[^a-z])(?:write|edit|append|send|notify|post|put|publish|upload|creat|add|insert|incr|updat|set|save"
    r"|delet|remov|move|close|cancel|book|reserv|place|pay|charg|refund|transfer|submit|commit|push|deploy"
    r"|apply|start|restart|stop|run|exec|shell|bash|command|terminal|click|wait|sleep|poll)"
)
_PAGES = 4
_ONE_BY_ONE = 10
_REPEATS = 2
_SEQUENCE_RUNS = 6
_NEARLY_ALWAYS = 0.9
_BY_CHANCE = 0.05


class Paging(Pattern):
    def __init__(self) -> None:
        self._cases: defaultdict[tuple[str, str], Evidence] = defaultdict(Evidence)
        self._longest: Counter[tuple[str, str]] = Counter()

    def add_run(self, run: RunView) -> None:
        if len(run.uses) < _PAGES:
            return
        streaks: dict[str, list[ToolUse]] = {}
        ended = []
        previous = None
        for use in run.uses:
            if (streak := streaks.get(use.tool)) is None:
                streaks[use.tool] = [use]
            elif use.changed == []:
                continue  # The same page again, as after an error.
            elif not _follows(streak[-1], use, previous):
                ended.append(streak)
                streaks[use.tool] = [use]
            elif len(streak) == 1 or streak[-1].changed == use.changed:
                streak.append(use)
            else:
                ended.append(streak)
                streaks[use.tool] = [streak[-1], use]
            previous = use
        for streak in (*ended, *streaks.values()):
            if len(streak) >= _PAGES:
                self._note(run, streak)

    def _note(self, run: RunView, streak: list[ToolUse]) -> None:
        key = (streak[0].tool, str((streak[1].changed or [""])[0]))
        if len(streak) >= _ONE_BY_ONE or _is_page(key[1]):
            ms, tokens = sum(use.ms for use in streak[1:]), sum(use.turn_tokens for use in streak[1:])
            self._cases[key].add(run.id, calls=len(streak), ms=ms, tokens=tokens)
            self._longest[key] = max(self._longest[key], len(streak))

    def findings(self) -> Iterator[Finding]:
        for (tool, argument), case in self._cases.items():
            is_page, longest = _is_page(argument), self._longest[tool, argument]
            yield case.finding(
                "paging",
                f"{tool} is called page by page"
                if is_page
                else f"{tool} is called for one {argument} at a time",
                f"{plural(case.calls, 'call')} in {plural(len(case.runs), 'run')} differ only in {argument}"
                + (f", up to {longest:,} in a row." if longest < case.calls else "."),
                f"Raise the page size of {tool}, or give it a filter, so that one call is enough."
                if is_page
                else f"Let {tool} take several values of {argument} in one call, or return more at once.",
                tool=tool,
                argument=argument,
            )


def _follows(last: ToolUse, use: ToolUse, previous: ToolUse | None) -> bool:
    if not use.changed or len(use.changed) > 1 or "repeat_of" in use.notes or "error" in last.notes:
        return False
    # Pages may be read between other calls. Any other argument must change in calls that come in a row.
    return previous is last or _is_page(str(use.changed[0]))


@lru_cache(maxsize=1024)
def _is_page(argument: str) -> bool:
    return _PAGE_ARGUMENT.search(argument) is not None


class Repeats(Pattern):
    def __init__(self) -> None:
        self._cases: defaultdict[str, Evidence] = defaultdict(Evidence)
        self._most: Counter[str] = Counter()
        self._uncacheable: set[str] = set()  # Tools that failed or paused, or whose result may have changed.

    def add_run(self, run: RunView) -> None:
        # Repeats inside a cycle of several tools are reported as that cycle.
        in_cycles = {use for calls in run.cycles() if len({use.tool for use in calls}) > 1 for use in calls}
        unfinished: set[tuple[str, Any]] = set()  # Inputs whose latest call failed or paused.
        repeats: dict[tuple[str, Any], int] = {}
        for use in run.noted:
            notes = use.notes
            key = (use.tool, notes.get("repeat_of", notes.get("step_id")))
            if use.has_failed or "state" in notes:
                unfinished.add(key)
                if "repeat_of" in notes or "state" in notes:
                    self._uncacheable.add(use.tool)
            elif key in unfinished:
                unfinished.remove(key)
            elif "repeat_of" in notes:
                if notes.get("same_result") is not True:
                    self._uncacheable.add(use.tool)
                if notes.get("same_result") is not False and use not in in_cycles:
                    self._cases[use.tool].add(run.id, use.ms, use.turn_tokens)
                    repeats[key] = repeats.get(key, 1) + 1
                    self._most[use.tool] = max(self._most[use.tool], repeats[key])

    def findings(self) -> Iterator[Finding]:
        for tool, case in self._cases.items():
            if case.calls < _REPEATS:
                continue
            if _UNCACHEABLE_NAME.search(re.sub("(?<=[a-z])(?=[A-Z])", "_", tool).lower()):
                fix = f"Check that {tool} is meant to run again, and is safe to."
            else:
                fix = f"Check that the result of {tool} stays in the context and answers the question"
                fix += "." if tool in self._uncacheable else "; otherwise cache it for the run."
            yield case.finding(
                "repeated_call",
                f"{tool} is called again with the same input",
                f"{case.calls:,} calls in {plural(len(case.runs), 'run')} repeat one that had succeeded; "
                f"one input was sent {self._most[tool]:,} times.",
                fix,
                tool=tool,
            )


class Sequences(Pattern):
    def __init__(self) -> None:
        self._calls: defaultdict[str, int] = defaultdict(int)
        self._cases: defaultdict[tuple[str, str], Evidence] = defaultdict(Evidence)

    def add_run(self, run: RunView) -> None:
        latest: dict[Any, ToolUse] = {}  # By agent.
        for use in run.uses:
            before, latest[use.agent] = latest.get(use.agent), use
            if (
                before is not None
                and before.tool != use.tool
                and "cycle_of" not in use.notes
                and _waited(before, use)
            ):
                self._cases[before.tool, use.tool].add(run.id, use.turn_ms, use.turn_tokens)
            self._calls[use.tool] += 1

    def findings(self) -> Iterator[Finding]:
        total = sum(self._calls.values())
        for (first, then), case in self._cases.items():
            by_chance = (self._calls[then] / total) ** case.calls  # A common tool follows every other.
            is_usual = case.calls >= _NEARLY_ALWAYS * self._calls[first]
            if is_usual and len(case.runs) >= _SEQUENCE_RUNS and by_chance < _BY_CHANCE:
                yield case.finding(
                    "tool_sequence",
                    f"{then} nearly always follows {first}",
                    f"It came next after {case.calls:,} of {plural(self._calls[first], 'call')} of {first}, "
                    f"in {plural(len(case.runs), 'run')}.",
                    f"Merge them, or have {first} return what {then} fetches, to save a model call.",
                    tool=first,
                    next_tool=then,
                )


def _waited(before: ToolUse, use: ToolUse) -> bool:
    """Whether *use* came after *before*, and not beside it."""
    if before.asker is not use.asker or not (before.ts and use.ts):
        return True
    return ms_of_stamp(use.ts) >= ms_of_stamp(before.ts) + before.duration_ms - 1
