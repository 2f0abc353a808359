"""Things that go wrong: errors that recur, tool calls written as text, and loops that run out."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from ..._format import one_line, plural
from ..list_runs import Entry
from ..records.by_run import Call
from .error_signature import error_signature, parameter_in
from .evidence import Evidence, Finding, RunView, Subject, name_of, subject_of

_CLUSTER = 3
_TRANSIENT = re.compile(
    r"time[d ]*out|rate.?limit|overload|unavailable|connect|ECONN|\b(429|50[234])\b", re.I
)


class ErrorClusters:
    def __init__(self) -> None:
        self._calls: Counter[Subject] = Counter()
        self._cases: defaultdict[tuple[Subject, str], Evidence] = defaultdict(Evidence)
        self._examples: dict[tuple[Subject, str], str] = {}
        self._varied: set[tuple[Subject, str]] = set()

    def add_run(self, run: RunView) -> None:
        self._calls.update(run.subjects)
        for use in run.uses:
            if use.call.error is not None:
                self._note(run, use.call, use.call.error, use.ms, use.turn_tokens)
        for call in run.model_calls:
            if call.error is not None:
                self._note(run, call, call.error, call.duration_ms or 0, call.tokens or 0)

    def _note(self, run: RunView, call: Call, error: str, ms: float, tokens: float) -> None:
        key = (subject_of(call), error_signature(error))
        self._cases[key].add(run.id, ms=ms, tokens=tokens)
        if (example := self._examples.setdefault(key, error)) != error:
            self._examples[key] = min(example, error)
            self._varied.add(key)

    def findings(self) -> Iterator[Finding]:
        for key, case in self._cases.items():
            if case.calls < _CLUSTER:
                continue
            subject, error = key[0], self._examples[key]
            name, parameter = name_of(subject), parameter_in(error)
            if parameter and subject[0]:
                fix = f"Say in the description of {name} what {parameter} takes, with an example."
            elif _TRANSIENT.search(error):
                fix = f"Look at the service behind {name}: retry with a backoff, or raise its limit."
            elif subject[0]:
                fix = f"Fix the description of {name}, and have the error tell the model what to do instead."
            else:
                fix = f"Read the request that {name} refused; `show RUN` has it."
            yield case.finding(
                "error_cluster",
                f"{name} keeps failing" + (f" on {parameter}" if parameter else " in the same way"),
                f"{case.calls:,} of its {plural(self._calls[subject], 'call')}, "
                f"in {plural(len(case.runs), 'run')}, "
                f'failed with {"the like of " * (key in self._varied)}"{one_line(error, 160)}".',
                fix,
                tool=subject[0],
                model=subject[1],
                error=error,
                parameter=parameter,
            )


class RescuedCalls:
    def __init__(self) -> None:
        self._asking: defaultdict[str | None, int] = defaultdict(int)
        self._cases: defaultdict[str | None, Evidence] = defaultdict(Evidence)

    def add_run(self, run: RunView) -> None:
        for call in run.model_calls:
            if call.tool_call_source is None:
                continue
            self._asking[call.model] += 1
            if call.tool_call_source == "rescued":
                self._cases[call.model].add(run.id, ms=call.duration_ms or 0, tokens=call.output_tokens or 0)

    def findings(self) -> Iterator[Finding]:
        for model, case in self._cases.items():
            yield case.finding(
                "rescued_calls",
                f"{name_of((None, model))} writes tool calls as text",
                f"{case.calls:,} of its {plural(self._asking[model], 'call')} that asked for a tool, "
                f"in {plural(len(case.runs), 'run')}, had to be rescued from the reply.",
                "Check that the tools are passed as tools and that the server's chat template supports them; "
                "otherwise choose a model that calls tools natively.",
                model=model,
            )


def exhausted_loops(runs: Iterable[Entry]) -> Iterator[Finding]:
    """A loop has no record, so this reads the index."""
    totals: Counter[str] = Counter()
    cases: defaultdict[str, Evidence] = defaultdict(Evidence)
    for run in runs:
        totals[run["name"]] += 1
        if loops := run["exhausted_loops"]:
            cases[run["name"]].add(
                run["prompt_id"], calls=loops, ms=run["duration_ms"], tokens=run.get("tokens", 0)
            )
    for name, case in cases.items():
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
