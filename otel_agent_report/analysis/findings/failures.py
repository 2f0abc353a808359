"""Failures: errors, retries, replies that led nowhere, cycles and exhausted loops."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from operator import attrgetter
from statistics import median

from ..._format import plural
from ...model.error_kinds import BUG, SERVICE_TROUBLE
from ...store.index_rows import Row
from ...tree.signals.replies import NEVER_RAN, UNANSWERED
from ..error_signature import error_outside_calls, error_signature, parameter_in
from ..records.grouping import grouped
from ..records.parse import Call
from .evidence import ErrorTexts, Evidence, Finding, Pattern, Totals, load_all
from .runs import RunCalls

_CLUSTER = 3
_QUOTED_ERRORS = 3


class Errors(Pattern[tuple[str, str | None, str | None, str | None]]):
    """Errors that recur or end a run, and each tool that returns errors as its results.

    The key is what was called (name, tool, model), and the signature of an error that was raised.
    """

    def add_run(self, run: RunCalls) -> None:
        for call in run.calls:
            if error := call.error or call.error_result:
                signature = call.error and error_signature(error)
                self.cases[call.name, call.tool, call.model, signature].add_failure(run, call)

    def findings(self, totals: Totals) -> Iterator[Finding]:
        for (name, tool, model, signature), case in self.cases.items():
            calls = totals.calls[name]
            share = f"{case.calls:,} of its {calls:,} calls, in {plural(len(case.runs), 'run')},"
            share = share if calls > 1 else "Its only call"
            if signature is None:
                groups = case.errors.by_signature()
                yield case.finding(
                    "error_result",
                    f"{tool or f'A tool of {name}'} returns an error and raises none",
                    f"{share} {'returned' if tool else 'led to'} {_listed(groups)}.",
                    tool=tool,
                    error=min(groups[0]),
                )
            elif case.calls >= _CLUSTER or case.ended:
                parameter = _refused_parameter(tool, error := min(case.errors))
                how = "in the same way" if case.calls >= _CLUSTER else "and ends the run"
                how = f"on {parameter}" if parameter else how
                yield case.finding(
                    "error_cluster",
                    f"{name} {_fails(case)} {how}",
                    f"{share} failed with {case.errors.quoted}.",
                    _fix(name, error, parameter if tool else None),
                    tool=tool,
                    model=model,
                    error=error,
                    parameter=parameter,
                )


def _fails(case: Evidence) -> str:
    return "keeps failing" if case.calls >= _CLUSTER else "fails"


def _listed(groups: list[ErrorTexts]) -> str:
    if len(groups) == 1:
        return groups[0].quoted
    rest = sum(group.total() for group in groups[_QUOTED_ERRORS:])
    quotes = [f"{group.quoted} ({group.total():,})" for group in groups[:_QUOTED_ERRORS]]
    return "; ".join(quotes + [f"and {plural(rest, 'other error')}"] * (rest > 0))


def _refused_parameter(tool: str | None, error: str) -> str | None:
    """A bug in a tool may name an argument too, but of a function that the model never saw."""
    return None if BUG.search(error) and f"{tool}()" not in error else parameter_in(error)


def _fix(name: str, error: str, parameter: str | None) -> str:
    if parameter:
        return f"Say in the description of {name} what {parameter} takes, with an example."
    if SERVICE_TROUBLE.search(error) and not BUG.search(error):
        return f"Look at the service behind {name}: retry with a backoff, or raise its limit."
    return ""


class Retries(Pattern[str]):
    """Model calls that succeeded only after a retry, by model."""

    def __init__(self) -> None:
        super().__init__()
        self._usual_ms: defaultdict[str | None, list[float]] = defaultdict(list)
        self._retried: defaultdict[str, list[Call]] = defaultdict(list)

    def add_run(self, run: RunCalls) -> None:
        for call in run.calls:
            if not call.attempts or call.attempts == 1:
                if call.model:
                    self._usual_ms[call.model].append(call.duration_ms or 0)
            elif call.error is None:
                self.cases[call.name].add(run.id, call.step_id)
                self._retried[call.name].append(call)

    def findings(self, totals: Totals) -> Iterator[Finding]:
        for name, case in self.cases.items():
            retried, usual = self._retried[name], median(self._usual_ms[name] or [0])
            # With no call to compare with, every attempt is taken to be as long as the last.
            times = [(call.duration_ms or 0, call.attempts or 1) for call in retried]
            case.ms = sum(max(ms - (usual or ms / attempts), 0) for ms, attempts in times)
            extra = sum(attempts - 1 for _, attempts in times)
            yield case.finding(
                "hidden_retries",
                f"Retries hide failures of {name}",
                f"{case.extent} succeeded only after a retry, with {plural(extra, 'failed attempt')} in all. "
                "None of them counts as an error.",
                tool=retried[0].tool,
                model=retried[0].model,
                retries=extra,
            )


class Replies(Pattern[tuple[str, str, str]]):
    """Replies that led nowhere. The key is the kind, the model or the tool, and the reason."""

    def add_run(self, run: RunCalls) -> None:
        for call in run.models:
            if call.empty_reply:
                reason = "length" if call.stop_reason == "length" else ""
                self.cases["empty_reply", call.name, reason].add_failure(run, call)
            if call.tool_call_source == "rescued":
                case = self.cases["rescued_calls", call.name, ""]
                case.add(run.id, call.step_id, call.duration_ms or 0, call.output_tokens or 0)
            for asked in call.unanswered or ():
                case = self.cases["unanswered_call", asked.get("tool", ""), asked.get("reason", "")]
                case.add_failure(run, call)

    def findings(self, totals: Totals) -> Iterator[Finding]:
        for (kind, name, reason), case in self.cases.items():
            if kind == "empty_reply":
                evidence = f"{case.extent} had an empty reply{', at the token limit' * bool(reason)}."
                fix = reason and "Raise the token limit, to leave room for a reply after the reasoning."
                yield case.finding(kind, f"{name} replies with nothing", evidence, fix, model=name)
            elif kind == "rescued_calls":
                evidence = f"In {case.extent}, the tool call had to be rescued from the reply."
                fix = "Check that the tools are passed as tools, and that the chat template supports them."
                yield case.finding(kind, f"{name} writes tool calls as text", evidence, fix, model=name)
            else:
                title = f"The model asks for {name or 'a tool'} and gets no result"
                evidence = f"{case.extent}: {UNANSWERED.get(reason, UNANSWERED[NEVER_RAN]).format(tool=name)}"
                fix = "Use a strict tool schema, and send the parse error back to the model."
                if reason == NEVER_RAN:
                    fix = f"Check that {name} exists, and that the loop runs every call of a reply."
                yield case.finding(kind, title, evidence, fix, tool=name or None, reason=reason)


class Cycles(Pattern[tuple[str, ...]]):
    """By the tools of the cycle."""

    def add_run(self, run: RunCalls) -> None:
        in_cycles = [call for call in run.tools if call.cycle_of]
        for repeats in grouped(in_cycles, attrgetter("cycle_of")).values():
            tools = tuple(sorted({call.name for call in repeats}))
            for call in repeats:
                self.cases[tools].add_failure(run, call)

    def findings(self, totals: Totals) -> Iterator[Finding]:
        for tools, case in self.cases.items():
            yield case.finding(
                "cycle",
                f"The agent goes in circles with {', '.join(tools)}",
                f"{case.extent} repeated the round before, with the same inputs and results"
                + (f", among them {case.errors.quoted}." if case.errors else "."),
                tool=tools[0] if len(tools) == 1 else None,
                tools=list(tools),
                error=min(case.errors, default=None),
            )


def run_failures(rows: dict[str, Row]) -> Iterator[Finding]:
    """Loops that ran out, and errors outside any call. Neither has a record, so this reads the index."""
    totals = Counter(row["name"] for row in rows.values())
    cases: defaultdict[tuple[str, str | None], Evidence] = defaultdict(Evidence)  # With no error, loops.
    for run_id, row in rows.items():
        cost = row["durationMs"], row.get("tokens", 0)
        for number in range(row.get("signals", {}).get("exhausted", 0)):
            cases[row["name"], None].add(run_id, None, *(() if number else cost))
        if error := error_outside_calls(row):
            case = cases[row["name"], error_signature(error)]
            case.add(run_id, row.get("focus", {}).get("id"), *cost)
            case.ended.add(run_id)
            case.errors[error] += 1
    for (name, signature), case in cases.items():
        share = f"{len(case.runs):,} of its {totals[name]:,} runs" if totals[name] > 1 else "its only run"
        if signature is None:
            for run in load_all(rows[each] for each in case.examples() if each):
                case.steps[run.run_id] = next(iter(run.data["signals"].get("exhausted", ())), None)
            title, evidence = f"A loop in {name} runs out of iterations", f"It hit its limit in {share}."
            finding = case.finding("exhausted_loop", title, evidence, workflow=name, loops=case.calls)
        else:
            title = f"{name} {_fails(case)} outside its model and tool calls"
            evidence = f"{share.capitalize()} failed with {case.errors.quoted}."
            finding = case.finding("error_cluster", title, evidence, workflow=name, error=min(case.errors))
        del finding["calls"]
        yield finding
