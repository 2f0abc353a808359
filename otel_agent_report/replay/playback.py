"""`replay`: a server that answers from recorded runs, and the account of how that went."""

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from .._format import inert, plural
from ..load.nodes import ChatNode, Run
from ..load.runs import StrPath, load_run
from ..model import replays
from ..options import Redactor
from ..steps.masking.masker import Masker
from ..steps.messages.parse import Message
from .conversation import Difference
from .matching import Matcher
from .recording import answer_of, calls_of, cautions
from .server import Failure, ModelEndpoint, error_body
from .wire import Json, Reply

_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
_KEYS_IF_SET = ("OPENAI_ADMIN_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_LISTED = 10  # Of the differences in one error, and of the calls that were never asked for.


class ReplayError(AssertionError):
    """The program did not follow the recording. The message is the replay's summary."""


class Replay(ModelEndpoint):
    """The model's stand-in. `url` is the base URL for OpenAI's clients, and `anthropic_url` for Anthropic's.

    Raises ValueError for a run that cannot be replayed.
    """

    def __init__(
        self, runs: list[Run], *, strict: bool = False, redact: bool | Redactor = True, port: int = 0
    ) -> None:
        self.runs = list({run.run_id: run for run in runs}.values())
        nodes = [call for run in self.runs for call in calls_of(run)]
        self._matcher = Matcher(nodes, Masker(redact))
        self._strict = strict
        self._differences: dict[tuple[str, str | None, str | None], Difference] = {}
        self._replayed: set[ChatNode] = set()
        self.cautions = list(cautions(self.runs, nodes))
        self.errors: list[str] = []  # Why each request that got no recorded answer was refused.
        self.on_error: Callable[[str], None] = lambda _: None
        super().__init__(port)
        self.anthropic_url = self.url.removesuffix("/v1")

    @property
    def differences(self) -> list[Difference]:
        """Each place once, though later prompts repeat it."""
        return list(self._differences.values())

    @property
    def replayed(self) -> list[ChatNode]:
        return [call.node for call in self._matcher.calls if call.node in self._replayed]

    @property
    def unasked(self) -> list[ChatNode]:
        return [call.node for call in self._matcher.calls if not call.times_asked]

    @property
    def failed(self) -> bool:
        """Whether a request was refused or none came; if strict, also whether a call was never asked for."""
        return bool(self.errors or not self._replayed or (self._strict and self.unasked))

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point a program here, take its keys away, and mark its runs as replays."""
        variables = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), self.url)
        variables |= dict.fromkeys(
            ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"), self.anthropic_url
        )
        variables |= dict.fromkeys([*_KEYS, *filter(os.environ.get, _KEYS_IF_SET)], "replay")
        mark = f"{replays.ATTRIBUTE}={self.runs[0].run_id}"
        variables["OTEL_RESOURCE_ATTRIBUTES"] = _appended(os.environ.get("OTEL_RESOURCE_ATTRIBUTES"), mark)
        if any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
            direct = _appended(os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1")
            variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), direct)
        return variables

    def answer(self, request: Json, messages: list[Message]) -> Reply | Failure:
        call, differences, is_match = self._matcher.find(messages, request.get("tools"))
        if not is_match:
            return self._refuse_for(
                "A request matches no recorded call. The nearest is", call.label, differences
            )
        call.times_asked += 1
        if differences and self._strict:
            return self._refuse_for("A request differs from the recorded", call.label, differences)
        for each in differences:
            self._differences.setdefault((each.place, each.recorded, each.sent), each)
        if (answer := answer_of(call.node, str(request.get("model")))) is None:
            return self.refuse(400, f"The recording ends before the reply to {call.label}.")
        self._replayed.add(call.node)
        return answer

    def _refuse_for(self, reason: str, label: str, differences: list[Difference]) -> Failure:
        shown = [str(each).removeprefix(f"{label}: ") for each in differences[:_LISTED]]
        return self.refuse(400, "\n".join([f"{reason} {label}:", *shown]))

    def refuse(self, status: int, reason: str) -> Failure:
        reason = "\n".join(map(inert, reason.split("\n")))
        if reason not in self.errors:
            self.errors.append(reason)
            self.on_error(reason)
        return Failure(status, error_body(f"otel-agent-report replay: {reason}"))

    def summary(self) -> str:
        unasked = [call.label for call in self._matcher.calls if not call.times_asked]
        lines = [*map(str, self.differences), *self.errors]
        if not self._replayed and not self.errors:
            lines.append(
                "No request came. The program's client must take its address from OPENAI_BASE_URL or "
                "ANTHROPIC_BASE_URL, and be created after the replay starts."
            )
        elif unasked:
            more = f", and {len(unasked) - _LISTED:,} more" * (len(unasked) > _LISTED)
            lines.append(f"Never asked for: {', '.join(unasked[:_LISTED])}{more}.")
        figures = [
            f"Replayed {len(self._replayed):,} of {plural(len(self._matcher.calls), 'model call')}",
            plural(len(self._differences), "difference"),
            f"{len(unasked):,} never asked for",
            *[f"{plural(len(self.errors), 'request')} refused"] * bool(self.errors),
        ]
        return "\n".join([*lines, f"{'; '.join(figures)}."])

    def check(self) -> None:
        """Raise ReplayError if the replay has failed."""
        if self.failed:
            raise ReplayError(self.summary())

    @contextmanager
    def in_this_process(self) -> Iterator[None]:
        """Serve, with the variables set and this process's spans marked."""
        variables = self.environment
        before = {name: os.environ.get(name) for name in variables}
        self.start()
        try:
            os.environ.update(variables)
            with replays.period(self.runs[0].run_id):
                yield
        finally:
            for name, value in before.items():
                if value is None:
                    os.environ.pop(name, None)
                else:
                    os.environ[name] = value
            self.stop()


def _appended(items: str | None, item: str) -> str:
    return f"{items},{item}" if items else item


def load_all(runs: Run | StrPath | Iterable[Run | StrPath]) -> list[Run]:
    given = [runs] if isinstance(runs, Run | str | os.PathLike) else list(runs)
    if not given:
        raise ValueError("replay needs at least one run")
    return [run if isinstance(run, Run) else load_run(run) for run in given]


@contextmanager
def replay(
    run: Run | StrPath | Iterable[Run | StrPath], *, strict: bool = False, redact: bool | Redactor = True
) -> Iterator[Replay]:
    """Answer the model calls of the block from *run*: a Run, a path as for `load_run`, or several.

    Clients created in the block find the server by the usual variables. On leaving, raises ReplayError if a
    request matched no recorded call or none came, and with *strict*, on any difference from the recording.
    *redact* is the redact function that the run was recorded with, if any.
    """
    model = Replay(load_all(run), strict=strict, redact=redact)
    with model.in_this_process():
        try:
            yield model
        except Exception as error:
            error.add_note(model.summary())
            raise
    model.check()
