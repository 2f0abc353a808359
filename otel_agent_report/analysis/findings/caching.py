"""Prompt caches that are not used: breaks within a run, and system prompts that change from run to run."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ..._compare import PLACEHOLDER, differing_lines, without_noise
from ..._format import dollars, plural
from ...load.nodes import ChatNode
from ...prices import PriceTable
from ...store.index_rows import Row
from ...tree.cost import SMALLEST_CACHED_PROMPT
from ...tree.signals import cache_breaks as breaks
from ..wording import as_text, message_text, system_prompt
from .evidence import Evidence, Finding, Pattern, Totals, load_all
from .runs import RunCalls

_MOVE_IT = "Keep the system prompt the same, and put what varies into the last message."
_ADVICE = {
    breaks.SYSTEM: ("A changing system prompt breaks the cache of {}", _MOVE_IT),
    breaks.TOOLS: ("Changing tool definitions break the cache of {}", "Offer the same tools in every call."),
    breaks.TOOL_ORDER: ("The order of the tools breaks the cache of {}", "Pass the tools in a fixed order."),
    breaks.MESSAGE: (
        "Changes to the history break the cache of {}",
        "Only append to the history. If it must be trimmed, trim much at once, and seldom.",
    ),
    breaks.NOTHING: (
        "{} misses the cache although the prompt did not change",
        "Compare the time between the calls with how long the provider keeps a prompt.",
    ),
    breaks.UNKNOWN: ("{} stops reading from the cache", "Record a run with content to see what changed."),
}
# Beyond noise, a prompt may spell out a date, a clock time or a user's id.
_VARYING = re.compile(
    r"\b(?:(?:Mon|Tues|Wednes|Thurs|Fri|Satur|Sun)day|\d\d?:\d\d(?: ?[AP]M)?|\d{4}-\d\d-\d\d)"
    r"|(?<![\w-])[\w-]*\d{4}[\w-]*|(?<=[ _][Ii][Dd])(?:[:=]| is) ?[\w-]+"
)
# Reading a report takes a thousand times as long as reading a record, so only the latest are compared.
_MAX_RUNS_PER_NAME = 50
_MAX_CALLS = 10_000


class CacheBreaks(Pattern[tuple[str, str]]):
    """By model, and by what changed."""

    def __init__(self, rows: dict[str, Row]) -> None:
        super().__init__()
        self._rows = rows
        self._costs: defaultdict[tuple[str, str], list[float | None]] = defaultdict(list)

    def add_run(self, run: RunCalls) -> None:
        for call in run.models:
            if call.cache_lost_tokens and call.cache_break in _ADVICE:
                key = call.name, call.cache_break
                self.cases[key].add(run.id, call.step_id, tokens=call.cache_lost_tokens)
                self._costs[key].append(call.cache_lost_usd)

    def findings(self, totals: Totals) -> Iterator[Finding]:
        for (model, changed), case in self.cases.items():
            cost = _total(self._costs[model, changed])
            title, fix = _ADVICE[changed]
            yield case.finding(
                "cache_break",
                title.format(model),
                f"{case.extent} paid in full for "
                f"{round(case.tokens):,} tokens that the cache could have served{_loss(cost)}"
                + self._example(case),
                fix,
                model=model,
                changed=changed,
                lost_usd=cost,
            )

    def _example(self, case: Evidence) -> str:
        for run in load_all(self._rows[each] for each in case.examples()[:1] if each and each in self._rows):
            if (chat := run.nodes.get(case.steps[run.run_id] or "")) and "cacheBreak" in chat.data:
                return f" In one of them, {breaks.cause_of(chat.data['cacheBreak'])}"
        return ""


class _FirstUse(NamedTuple):
    """The first model call of a run with one version of a system prompt."""

    run_id: str
    step_id: str
    system: str
    lost_tokens: int
    lost_usd: float | None


def varying_system_prompts(rows: Iterable[Row], prices: PriceTable | None) -> Iterator[Finding]:
    """System prompts that differ only in a time or an id, so that no call finds its own in the cache."""
    alike: defaultdict[tuple[str, str | None, str], list[_FirstUse]] = defaultdict(list)
    for run in load_all(_latest(rows), prices):
        seen = set()
        for chat in run.find("chat"):
            if _needs_comparing(chat) and (use := _first_use(chat)) and use.system not in seen:
                seen.add(use.system)
                alike[run.name, chat.model, _VARYING.sub(PLACEHOLDER, without_noise(use.system))].append(use)
    for (name, model, _), uses in alike.items():
        versions = list(dict.fromkeys(use.system for use in uses))
        losses = [use for use in uses if use.lost_tokens]
        # A prompt that most calls share, as one with only the day's date, is cached well enough.
        if 2 * len(versions) <= len(uses) or len(losses) < 2:
            continue
        case = Evidence()
        for use in losses:
            case.add(use.run_id, use.step_id, tokens=use.lost_tokens)
        line, after, before = differing_lines(*versions[:2])
        cost = _total([use.lost_usd for use in losses])
        yield case.finding(
            "cache_break",
            f"The system prompt of {name} differs only in a time or an id",
            f"In {plural(len(case.runs), 'recent run')}, it had {len(versions):,} versions, and none can be "
            f"read whole from the cache of another{_loss(cost)} "
            f'Line {line} changes: "{before}" → "{after}"',
            _MOVE_IT,
            model=model,
            workflow=name,
            changed=breaks.SYSTEM,
            lost_usd=cost,
        )


def _needs_comparing(chat: ChatNode) -> bool:
    """Whether it begins a conversation, or has a new system prompt that no cache figure could judge."""
    data = chat.data
    if chat.is_judging or "cacheBreak" in data:
        return False
    return "continues" not in data or ("systemChanged" in data and chat.run.cached_tokens is None)


def _first_use(chat: ChatNode) -> _FirstUse | None:
    prompt, sent = chat.prompt, chat.prompt_tokens or 0
    system = system_prompt(prompt)
    if not system or sent < SMALLEST_CACHED_PROMPT:
        return None
    fixed = len(system) + len(as_text(chat.tool_definitions))
    rest = sum(len(message_text(message)) for message in prompt if message.role != "system")
    could, read = sent * fixed // (fixed + rest), chat.cached_tokens or 0
    lost = could - read if breaks.is_loss(could, read) else 0
    cost = breaks.lost_usd(chat.data.get("price"), lost, chat.data.get("cacheWriteTokens"))
    return _FirstUse(chat.run.run_id, chat.id, system, lost, cost)


def _total(costs: list[Any]) -> float | None:
    """None unless every cost is known."""
    return round(sum(costs), 12) if all(isinstance(cost, int | float) for cost in costs) else None


def _loss(cost: float | None) -> str:
    return f": an estimated loss of {dollars(cost)}." if cost else "."


def _latest(rows: Iterable[Row]) -> Iterator[Row]:
    taken: defaultdict[str, int] = defaultdict(int)
    calls = 0
    for row in sorted(rows, key=lambda row: -row["startedAt"]):
        if row.get("promptTokens", 0) >= SMALLEST_CACHED_PROMPT and taken[row["name"]] < _MAX_RUNS_PER_NAME:
            yield row
            taken[row["name"]] += 1
            if (calls := calls + row.get("chatCalls", 0) + row.get("toolCalls", 0)) > _MAX_CALLS:
                return
