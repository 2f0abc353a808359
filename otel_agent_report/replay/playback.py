"""`replay`: a server that answers from recorded runs, and the account of how that went."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .._format import inert, plural
from ..load.nodes import ChatNode, Run
from ..load.runs import StrPath, as_run
from ..model.replays import response_id
from ..options import Redactor
from ..steps.messages.parse import Message
from .conversation import Difference
from .matching import Matcher
from .recording import calls_of, cautions, recorded_answer
from .redirect import redirected, variables_for
from .server import Failure, ModelEndpoint, error_body
from .wire import Json, Reply

_LISTED = 10  # Of the differences in one error, and of the calls that were never asked for.
_NO_REQUEST = (
    "No request came: the program ended before it called a model, "
    "or its client does not use OPENAI_BASE_URL or ANTHROPIC_BASE_URL."
)


class ReplayError(AssertionError):
    """The program did not follow the recording. The message is the replay's summary."""


class Replay(ModelEndpoint):
    """The model's stand-in. Raises ValueError for a run that cannot be replayed."""

    def __init__(
        self,
        runs: Iterable[Run],
        *,
        strict: bool = False,
        then: str | None = None,
        redact: Redactor | None = None,
        port: int = 0,
        on_error: Callable[[str], None] = lambda _: None,
    ) -> None:
        self.runs = sorted({run.run_id: run for run in runs}.values(), key=lambda run: run.start_ms)
        if not self.runs:
            raise ValueError("replay needs at least one run")
        nodes = [call for run in self.runs for call in calls_of(run)]
        self._matcher = Matcher(nodes, redact)
        self._strict, self._then, self._on_error = strict, then, on_error
        self._differences: dict[tuple[str, str | None, str | None], Difference] = {}
        self._times_replayed = dict.fromkeys(nodes, 0)
        self._past_the_end = 0
        self.cautions = list(cautions(self.runs, nodes))
        self.errors: list[str] = []  # Why requests were refused.
        super().__init__(port)

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point a program here, take its keys away, and mark its runs as replays."""
        return variables_for(self.url, self.runs[0].run_id)

    @property
    def differences(self) -> list[Difference]:
        """Each place once, though later prompts repeat it."""
        return list(self._differences.values())

    @property
    def replayed(self) -> list[ChatNode]:
        return [node for node, times in self._times_replayed.items() if times]

    @property
    def unasked(self) -> list[ChatNode]:
        return [call.node for call in self._matcher.calls if not call.times_asked]

    @property
    def failed(self) -> bool:
        """Whether a request was refused or none came; if strict, also whether a call was never asked for."""
        return bool(self.errors or not self.replayed or (self._strict and self.unasked))

    def answer(self, request: Json, messages: list[Message]) -> Reply | Failure:
        if request.get("n") not in (None, 1):
            return self.refuse(400, "A request for several choices (n > 1) cannot be replayed.")
        sent, model = self._matcher.read(messages, request.get("tools")), str(request.get("model"))
        if (found := self._matcher.find(sent)) is None:
            if (last := self._matcher.continued_by(sent)) is not None:
                return self._go_on(last.node, model, f"after {last.label}")
            nearest, differences = self._matcher.nearest(sent)
            return self._refuse_for("matches no recorded call. The nearest is", nearest.label, differences)
        call, differences = found
        if differences and self._strict:
            return self._refuse_for("differs from the recorded", call.label, differences)
        for each in differences:
            self._differences.setdefault((each.place, each.recorded, each.sent), each)
        if (answer := recorded_answer(call.node, model)) is None:
            return self._go_on(call.node, model, f"during {call.label}")
        self._times_replayed[call.node] += 1
        return answer

    def _go_on(self, last: ChatNode, model: str, when: str) -> Reply | Failure:
        """Answer a program that gets further than the run did, as it does once a crash is fixed."""
        if self._then is None:
            advice = "To let it finish, give the reply yourself: --then TEXT, or then= in Python."
            return self.refuse(
                400, f"The program got further than the recording, which ends {when}. {advice}"
            )
        self._past_the_end += 1
        return Reply(response_id(last.run.run_id), model, [self._then])

    def _refuse_for(self, reason: str, label: str, differences: list[Difference]) -> Failure:
        shown = [str(each).removeprefix(f"{label}: ") for each in differences[:_LISTED]]
        return self.refuse(400, "\n".join([f"A request {reason} {label}:", *shown]))

    def refuse(self, status: int, reason: str) -> Failure:
        reason = "\n".join(map(inert, reason.split("\n")))
        if reason not in self.errors:
            self.errors.append(reason)
            self._on_error(reason)
        return Failure(status, error_body(f"otel-agent-report replay: {reason}"))

    def summary(self) -> str:
        replayed = len(self.replayed)
        unasked = [call.label for call in self._matcher.calls if not call.times_asked]
        lines = [*map(str, self.differences), *self.errors]
        if len(unasked) == len(self._matcher.calls) and not self.errors:
            lines.append(_NO_REQUEST)
        elif unasked:
            more = f", and {len(unasked) - _LISTED:,} more" * (len(unasked) > _LISTED)
            lines.append(f"Never asked for: {', '.join(unasked[:_LISTED])}{more}.")
        unusual = {
            "asked for again": sum(self._times_replayed.values()) - replayed,
            "answered with your text": self._past_the_end,
            "refused": len(self.errors),
        }
        figures = [
            f"Replayed {replayed:,} of {plural(len(self._matcher.calls), 'model call')}",
            plural(len(self._differences), "difference"),
            f"{len(unasked):,} never asked for",
            *(f"{count:,} {what}" for what, count in unusual.items() if count),
        ]
        return "\n".join([*lines, f"{'; '.join(figures)}."])

    @contextmanager
    def in_this_process(self) -> Iterator["Replay"]:
        """Serve, with this process's clients pointed here."""
        with self.serving(), redirected(self.url, self.runs[0].run_id):
            yield self

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Add the summary to an error from the block; with no such error, raise if the replay has failed."""
        try:
            yield
        except Exception as error:
            error.add_note(self.summary())
            raise
        if self.failed:
            raise ReplayError(self.summary())


@contextmanager
def replay(
    run: Run | StrPath | Iterable[Run | StrPath],
    *,
    strict: bool = False,
    then: str | None = None,
    redact: Redactor | None = None,
) -> Iterator[Replay]:
    """Answer the model calls of the block from *run*: a Run, a path as for `load_run`, or several.

    On leaving, raises ReplayError if a request matched no recorded call or none came, and with *strict*, on
    any difference. *then* is the reply for a program that gets further than the recording.
    *redact* is the redact function that the run was recorded with, if any.
    """
    given = [run] if isinstance(run, Run | str | os.PathLike) else run
    model = Replay(map(as_run, given), strict=strict, then=then, redact=redact)
    with model.in_this_process(), model.checked():
        yield model
