"""Failures: recurring errors, errors in results, empty or unanswered replies, cycles and exhausted loops."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import compress

from ..._format import one_line, plural
from ...store.index_rows import Row
from ...tree.signals.replies import NEVER_RAN, UNANSWERED
from ..error_signature import error_outside_calls, error_signature, parameter_in
from ..records.batch import RecordBatch
from ..records.parse import TOOL_CALL
from .evidence import Evidence, Finding, Pattern, Subject, name_of, subjects_of
from .runs import RunView

_CLUSTER = 3
_TRANSIENT = re.compile(
    r"time[d ]*out|rate.?limit|overload|unavailable|connect|ECONN|\b(429|50[234])\b", re.I
)


class _Cluster(Evidence):
    """Errors that have one signature."""

    example = ""
    is_varied = False

    def add_error(self, error: str, run_id: str | None, ms: float, tokens: float) -> None:
        self.add(run_id, ms, tokens)
        self.is_varied = self.is_varied or self.example not in ("", error)
        self.example = min(self.example or error, error)

    @property
    def quoted(self) -> str:
        return f'{"the like of " * self.is_varied}"{one_line(self.example, 160)}"'


class Errors(Pattern):
    """Errors that recur, and every error that a tool returned as its result."""

    def __init__(self) -> None:
        self._calls: Counter[Subject] = Counter()
        self._raised: defaultdict[tuple[Subject, str], _Cluster] = defaultdict(_Cluster)
        self._returned: defaultdict[tuple[Subject, str], _Cluster] = defaultdict(_Cluster)

    def add_batch(self, batch: RecordBatch) -> None:
        self._calls.update(subjects := subjects_of(batch))
        for at in compress(range(len(batch)), errors := batch.column("error")):
            # `add_run` counts the errors of named tools, since it knows the model call that asked.
            if batch.column("type")[at] != TOOL_CALL or not batch.column("tool")[at]:
                cluster = self._raised[subjects[at], error_signature(errors[at])]
                cluster.add_error(errors[at], *_run_and_cost(batch, at))

    def add_run(self, run: RunView) -> None:
        for use in run.noted:
            if error := use.notes.get("error") or use.notes.get("error_result"):
                clusters = self._raised if "error" in use.notes else self._returned
                cluster = clusters[(use.tool, None), error_signature(str(error))]
                cluster.add_error(str(error), run.id, use.ms, use.turn_tokens)

    def findings(self) -> Iterator[Finding]:
        for (subject, _), cluster in self._raised.items():
            if cluster.calls >= _CLUSTER:
                parameter = parameter_in(cluster.example)
                how = f"on {parameter}" if parameter else "in the same way"
                yield cluster.finding(
                    "error_cluster",
                    f"{name_of(subject)} keeps failing {how}",
                    f"{self._share(subject, cluster)} failed with {cluster.quoted}.",
                    _fix(subject, cluster.example, parameter),
                    tool=subject[0],
                    model=subject[1],
                    error=cluster.example,
                    parameter=parameter,
                )
        for (subject, _), cluster in self._returned.items():
            yield cluster.finding(
                "error_result",
                f"{subject[0]} returns an error and raises none",
                f"{self._share(subject, cluster)} returned {cluster.quoted}.",
                "See with `show RUN` what the model made of it. "
                "If the tool itself failed, have it raise, so that it counts as an error.",
                tool=subject[0],
                error=cluster.example,
            )

    def _share(self, subject: Subject, cluster: _Cluster) -> str:
        calls, runs = plural(self._calls[subject], "call"), plural(len(cluster.runs), "run")
        return (
            "Its only call" if self._calls[subject] == 1 else f"{cluster.calls:,} of its {calls}, in {runs},"
        )


def _run_and_cost(batch: RecordBatch, at: int) -> tuple[str | None, float, float]:
    return (
        batch.column("prompt_id")[at],
        batch.column("duration_ms")[at] or 0,
        batch.column("tokens")[at] or 0,
    )


def _fix(subject: Subject, error: str, parameter: str | None) -> str:
    name = name_of(subject)
    if parameter and subject[0]:
        return f"Say in the description of {name} what {parameter} takes, with an example."
    if _TRANSIENT.search(error):
        return f"Look at the service behind {name}: retry with a backoff, or raise its limit."
    if subject[0]:
        return f"Fix the description of {name}, and have the error tell the model what to do instead."
    return f"Read the request that {name} refused; `show RUN` has it."


class Replies(Pattern):
    """Replies that are empty, that write a tool call as text, or whose tool call nothing answered."""

    def __init__(self) -> None:
        self._asking: Counter[str | None] = Counter()
        self._rescued: defaultdict[str | None, Evidence] = defaultdict(Evidence)
        self._unanswered: defaultdict[tuple[str, str], Evidence] = defaultdict(Evidence)
        self._empty: defaultdict[str | None, Evidence] = defaultdict(Evidence)

    def add_batch(self, batch: RecordBatch) -> None:
        for at in compress(range(len(batch)), batch.column("empty_reply")):
            self._empty[batch.column("model")[at]].add(*_run_and_cost(batch, at))
        sources = batch.column("tool_call_source")
        self._asking.update(compress(batch.column("model"), sources))
        if "rescued" in sources:
            for record in batch.only([source == "rescued" for source in sources]).records:
                cost = record.get("duration_ms") or 0, record.get("output_tokens") or 0
                self._rescued[record.get("model")].add(record.get("prompt_id"), *cost)
        for at in compress(range(len(batch)), unanswered := batch.column("unanswered")):
            for call in unanswered[at] if isinstance(unanswered[at], list) else ():
                if isinstance(call, dict):
                    key = (str(call.get("tool", "")), str(call.get("reason")))
                    self._unanswered[key].add(*_run_and_cost(batch, at))

    def findings(self) -> Iterator[Finding]:
        for model, case in self._empty.items():
            yield case.finding(
                "empty_reply",
                f"{name_of((None, model))} replies with nothing",
                f"{plural(case.calls, 'call')} in {plural(len(case.runs), 'run')} had an empty reply.",
                "Read the prompt and the stop reason with `show RUN STEP`. "
                "Leave room for the reply after any reasoning, and ask again when it is empty.",
                model=model,
            )
        for model, case in self._rescued.items():
            yield case.finding(
                "rescued_calls",
                f"{name_of((None, model))} writes tool calls as text",
                f"{case.calls:,} of its {plural(self._asking[model], 'call')} that asked for a tool, "
                f"in {plural(len(case.runs), 'run')}, had to be rescued from the reply.",
                "Check that the tools are passed as tools and that the server's chat template supports them; "
                "otherwise choose a model that calls tools natively.",
                model=model,
            )
        for (tool, reason), case in self._unanswered.items():
            never_ran = reason == NEVER_RAN
            yield case.finding(
                "unanswered_call",
                f"The model asks for {tool or 'a tool'} and gets no result",
                f"{plural(case.calls, 'time')} in {plural(len(case.runs), 'run')}: "
                + UNANSWERED[reason if reason in UNANSWERED else NEVER_RAN].format(tool=tool),
                f"Check that {tool} exists under that name, and that the loop runs every call of a reply."
                if never_ran
                else "Read the arguments with `show RUN`. Use strict tool schemas, leave room for the whole "
                "reply, and send the parse error back to the model.",
                tool=tool or None,
                reason=reason,
            )


class Cycles(Pattern):
    def __init__(self) -> None:
        self._cases: defaultdict[tuple[str, ...], Evidence] = defaultdict(Evidence)
        self._errors: dict[tuple[str, ...], str] = {}

    def add_run(self, run: RunView) -> None:
        for repeats in run.cycles():
            tools = tuple(sorted({use.tool for use in repeats}))
            for use in repeats:
                self._cases[tools].add(run.id, use.ms, use.turn_tokens)
                if error := use.notes.get("error") or use.notes.get("error_result"):
                    self._errors[tools] = min(self._errors.get(tools, str(error)), str(error))

    def findings(self) -> Iterator[Finding]:
        for tools, case in self._cases.items():
            error = self._errors.get(tools)
            yield case.finding(
                "cycle",
                f"The agent goes in circles with {', '.join(tools)}",
                f"{plural(case.calls, 'call')} in {plural(len(case.runs), 'run')} repeated the round before, "
                "with the same inputs and results"
                + (f', among them "{one_line(error, 160)}".' if error else "."),
                "Read with `show RUN` the turns just before the cycle. "
                "Stop the loop, or tell the model, when a round brings nothing new.",
                tool=tools[0] if len(tools) == 1 else None,
                tools=list(tools),
                error=error,
            )


def run_failures(rows: Iterable[Row]) -> Iterator[Finding]:
    """Loops that ran out, and errors outside any call. Neither has a record, so this reads the index."""
    totals: Counter[str] = Counter()
    exhausted: defaultdict[str, Evidence] = defaultdict(Evidence)
    failed: defaultdict[tuple[str, str], _Cluster] = defaultdict(_Cluster)
    for row in rows:
        totals[name := row["name"]] += 1
        cost = row["durationMs"], row.get("tokens", 0)
        if loops := row.get("signals", {}).get("exhausted"):
            exhausted[name].add(row["id"], *cost, calls=loops)
        if error := error_outside_calls(row):
            failed[name, error_signature(error)].add_error(error, row["id"], *cost)
    for name, case in exhausted.items():
        finding = case.finding(
            "exhausted_loop",
            f"A loop in {name} runs out of iterations",
            f"A loop hit its limit unfinished in {plural(len(case.runs), 'run')} out of {totals[name]:,}.",
            "Read the last turns with `show RUN`. If they make progress, raise the limit; "
            "if they go in circles, say in the prompt when to stop.",
            workflow=name,
        )
        finding["loops"] = finding.pop("calls")
        yield finding
    for (name, _), cluster in failed.items():
        if cluster.calls >= _CLUSTER:
            finding = cluster.finding(
                "error_cluster",
                f"{name} keeps failing outside its model and tool calls",
                f"{cluster.calls:,} of its {plural(totals[name], 'run')} failed with {cluster.quoted}.",
                "Read with `show RUN` the stack trace, and the last reply before it.",
                workflow=name,
                error=cluster.example,
            )
            del finding["calls"]
            yield finding
