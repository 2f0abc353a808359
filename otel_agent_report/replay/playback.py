"""The server that answers from recorded runs, and the account of how that went."""

import json
import os
import secrets
import shlex
from base64 import b64decode
from collections.abc import Callable, Iterable, Iterator

from .._format import escape_control_chars, one_line, plural
from .._json import json_of, loads_foreign
from .._writers import flush_writers
from ..load.nodes import ChatNode, Run
from ..load.runs import StrPath, as_run, holds_run, short_path
from ..model.replays import mark_of, response_id
from ..options import Redactor
from .conversation import Difference
from .environment import Environment, read_hosts
from .live import LiveTurns
from .matching import Matcher, RecordedCall, SentPrompt, is_other_model
from .recording import calls_of, cautions, recorded_answer
from .requests import ModelRequest
from .server import ModelEndpoint, Response, error_body, failure
from .shim.link import CONTROL, HEADER, STOP, UNCOVERED
from .tools import RecordedTools, Stop, cannot_stand_in, how_to_run
from .wire import Reply, gemini_content

_LISTED = 10  # Of the differences in one error, and of the calls that were never asked for.
_CHARS_PER_TOKEN = 4
NO_MATCH = "matches no recorded call"
_NO_REQUEST = "No request came: the program ended before it called a model, or its client was not redirected."

Names = str | Iterable[str]


class Replay(ModelEndpoint):
    """The stand-in for the model and the tools. Raises ValueError for a run that cannot be replayed."""

    def __init__(
        self,
        runs: Iterable[Run | StrPath],
        *,
        strict: bool = False,
        then: str | None = None,
        live_tools: Names = (),
        live_from: int | None = None,
        allow_hosts: Names = (),
        redact: Redactor | None = None,
        port: int = 0,
        on_error: Callable[[str], None] = lambda _: None,
    ) -> None:
        loaded = [(as_run(given), given) for given in runs]
        self.runs = sorted({run.run_id: run for run, _ in loaded}.values(), key=lambda run: run.start_ms)
        if not self.runs:
            raise ValueError("replay needs at least one run")
        self.run, given = min(loaded, key=lambda pair: pair[0].start_ms)
        is_folder = holds_run(self.run.path) or isinstance(given, Run)
        self.source = short_path(self.run.path if is_folder else str(given))  # As `diff` takes it.
        nodes = [call for run in self.runs for call in calls_of(run)]
        live_tools, hosts = _names(live_tools), read_hosts(_names(allow_hosts))
        self._matcher = Matcher(nodes, redact)
        self._tools = RecordedTools(self.runs, nodes, live_tools, self._matcher.masker)
        self._live = LiveTurns(live_from, self.runs, self._matcher, self._tools)
        self.live_from, self.decisions = live_from, self._live.decisions
        self._strict, self._then, self._on_error = strict, then, on_error
        self._differences: dict[tuple[str, str | None, str | None], Difference] = {}
        self._times_replayed = dict.fromkeys(nodes, 0)
        self._past_the_end = 0
        self.new_runs: dict[str, set[str]] = {}  # By folder: what the program has recorded.
        played_back = [node for node in nodes if not self._live.includes(node)]
        self.cautions = [*self._tools.cautions(), *cautions(self.runs, played_back)]
        self.errors: list[str] = []  # Why requests were refused.
        self.first_tools = self._tools.first_tools
        super().__init__(port)
        # Where other users cannot be told apart, they are kept out by an address that they cannot guess.
        self._prefix = "" if self.can_tell_users else f"/{secrets.token_hex(16)}"
        self.url = f"http://127.0.0.1:{self.server_port}{self._prefix}/v1"
        may_go_live = live_from is not None or hosts
        self.setup = Environment(
            self.server_port,
            self._prefix,
            mark_of(self.run.run_id, live_from, live_tools if may_go_live else ()),
            is_live=live_from is not None,
            hosts=hosts,
            live_tools=live_tools,
            first_tools=self.first_tools,
        )

    @property
    def environment(self) -> dict[str, str]:
        """The variables that point a program here, take its keys away, and mark its runs as replays."""
        return self.setup.with_shim()

    @property
    def differences(self) -> list[Difference]:
        """Each place once, though later prompts repeat it."""
        is_whole = not (self.errors or self.decisions or self.is_untouched)
        return [*self._differences.values(), *(self._tools.uncalled(self.replayed) if is_whole else ())]

    @property
    def replayed(self) -> list[ChatNode]:
        return [node for node, times in self._times_replayed.items() if times]

    @property
    def unasked(self) -> list[ChatNode]:
        return [call.node for call in self._unasked()]

    def _unasked(self) -> list[RecordedCall]:
        """Not those from the live turn on, nor those inside a tool that gave its recorded result."""
        calls = (
            call for call in self._matcher.calls if not (call.times_asked or self._live.includes(call.node))
        )
        return [call for call in calls if not self._tools.around(call.node)]

    @property
    def is_untouched(self) -> bool:
        return not (
            self.errors or self._live.attempts or any(each.times_asked for each in self._matcher.calls)
        )

    @property
    def failed(self) -> bool:
        """Whether a request was refused, none came or none went live; if strict, also on any difference."""
        has_answered = self.replayed if self.live_from is None else self.decisions
        return bool(self.errors or not has_answered or (self._strict and (self.unasked or self.differences)))

    def respond(self, target: str, body: bytes, shim_tag: str | None) -> Response:
        if not target.startswith(self._prefix):
            return failure(403, error_body("Use the whole base URL that the replay gave."))
        target = target.replace(self._prefix, "")  # The shim puts it before a path that may have it already.
        try:
            if shim_tag is not None and target.startswith(CONTROL):
                answer = self._answer_shim(target.removeprefix(CONTROL), body, shim_tag)
            else:
                answer = super().respond(target, body, shim_tag)
            uncovered = self._tools.take_uncovered()
            note = {UNCOVERED: json.dumps(uncovered)} if uncovered else {}
        except Stop as stop:
            answer, note = self.refuse(str(stop)), {HEADER: STOP}
        return answer._replace(headers=answer.headers | note)

    def _answer_shim(self, what: str, body: bytes, tag: str) -> Response:
        if what == "live":
            self._live.take_reply(*tag.split(), body=body)
            return Response(b"")
        fields = loads_foreign(body)
        if what == "echo":
            return Response(b64decode(fields[2]), fields[1], fields[0])
        if what == "block":
            raise cannot_stand_in(**fields)
        if what == "tool":
            result, difference = self._tools.result(
                fields["name"], fields["id"], fields["arguments"], is_live=bool(self.decisions)
            )
            self._note_differences([difference] if difference else [])
            return Response(json_of(result._asdict()))
        if what == "refused":
            self.refuse_connection(fields["address"])
        elif what == "tools":
            self._tools.covered.update(fields["covered"])
            self._tools.trusted.update(fields["trusted"])
        return Response(b"{}")

    def answer(self, request: ModelRequest) -> Reply | Response:
        sent = self._matcher.read(request)
        # Going live is for trying an edited prompt, and that may be a template around the user's message.
        found = self._matcher.find(sent, any_question=self.live_from is not None and not self.decisions)
        if found and found[1] and self._tools.around(found[0].node):  # It only resembles a skipped call.
            found = None
        if request.only_counts:
            tokens = found and not found[1] and found[0].node.prompt_tokens
            key = "totalTokens" if request.api is gemini_content else "input_tokens"
            if not tokens:
                self._caution("A request to count tokens matched no recorded prompt, and got an estimate.")
            return Response(json_of({key: tokens or len(json_of(request.body)) // _CHARS_PER_TOKEN}))
        self._tools.check_results(request)
        if self._goes_live(found[0] if found else None):
            return self._live.begin(request, found[0] if found else None, self.reader.outputs)
        if request.body.get("n") not in (None, 1):
            return self.refuse("A request for several choices (n > 1) cannot be replayed.")
        if found is not None:
            return self._play_back(*found, sent)
        if (last := self._matcher.continued_by(sent)) is not None:
            return self._go_on(last.node, request.model, f"after {last.label}")
        nearest, differences = self._matcher.nearest(sent)
        return self._refuse_for(f"{NO_MATCH}. The nearest is", nearest.label, differences)

    def _goes_live(self, call: RecordedCall | None) -> bool:
        if self.live_from is None:
            return False
        if call is None:
            return bool(self.decisions) or not self._unasked()
        return self._live.includes(call.node) or bool(self.decisions and call.times_asked)

    def _play_back(
        self, call: RecordedCall, differences: list[Difference], sent: SentPrompt
    ) -> Reply | Response:
        call.times_asked += 1
        self._note_differences(differences)
        if differences and self._strict:
            return self._refuse_for("differs from the recorded", call.label, differences)
        if (answer := recorded_answer(call.node, sent.request, self._caution)) is None:
            return self._go_on(call.node, sent.request.model, f"during {call.label}")
        if self._strict and self._times_replayed[call.node] >= _times_allowed(call.node, answer):
            return self.refuse(f"The program asked for {call.label} more often than the recorded run did.")
        if call.node.model and sent.request.body.get("model") and is_other_model(call.node, sent.request):
            asked, recorded = one_line(sent.request.model, 60), one_line(call.node.model, 60)
            self._caution(f"The program asked for {asked}, and got the recorded replies of {recorded}.")
        self._tools.admit_recorded(call.node, sent.request)
        if isinstance(answer, Reply):
            self._live.note_played_back(sent.request, answer.id)
        self._times_replayed[call.node] += 1
        return answer

    def _go_on(self, last: ChatNode, model: str, when: str) -> Reply | Response:
        """Answer a program that gets further than the run did, as it does once a crash is fixed."""
        if self._then is None:
            advice = "To let it finish, give the reply yourself: --then TEXT, or then= in Python."
            return self.refuse(f"The program got further than the recording, which ends {when}. {advice}")
        self._past_the_end += 1
        return Reply(response_id(last.run.run_id), model, [self._then])

    def _note_differences(self, differences: list[Difference]) -> None:
        for each in differences:
            self._differences.setdefault((each.place, each.recorded, each.sent), each)

    def _caution(self, sentence: str) -> None:
        if sentence not in self.cautions:
            self.cautions.append(sentence)

    def _refuse_for(self, reason: str, label: str, differences: list[Difference]) -> Response:
        shown = [str(each).removeprefix(f"{label}: ") for each in differences[:_LISTED]]
        return self.refuse("\n".join([f"A request {reason} {label}:", *shown]))

    def refuse(self, reason: str, status: int = 400) -> Response:
        reason = "\n".join(map(escape_control_chars, reason.split("\n")))
        if reason not in self.errors:
            self.errors.append(reason)
            self._on_error(reason)
        return failure(status, error_body(f"otel-agent-report replay: {reason}"))

    def refuse_connection(self, address: str) -> Response:
        """This is no failure of the replay, since a program may do without, as without its telemetry."""
        address = one_line(address, 100)
        self._caution(reason := f"A connection to {address} was refused. To allow it: --allow-host {address}")
        return failure(403, error_body(f"otel-agent-report replay: {reason}"))

    def summary(self) -> str:
        replayed, unasked = len(self.replayed), [call.label for call in self._unasked()]
        refused = "\n".join(self.errors)  # If strict, that is where a request's differences stand.
        lines = [str(each) for each in self.differences if f"recorded {each.call}:" not in refused]
        lines += [*self._live_lines(), *self.errors]
        lines += [how_to_run(*each) for each in self._tools.fatal_errors.items()]
        if self.is_untouched:
            lines.append(_NO_REQUEST)
        elif unasked:
            more = f", and {len(unasked) - _LISTED:,} more" * (len(unasked) > _LISTED)
            lines.append(f"Never asked for: {', '.join(unasked[:_LISTED])}{more}.")
        unusual = {
            "live": len(self.decisions),
            "asked for again": sum(self._times_replayed.values()) - replayed,
            "answered with your text": self._past_the_end,
            "refused": len(self.errors),
        }
        figures = [
            f"Replayed {replayed:,} of {plural(len(self._matcher.calls), 'model call')}",
            plural(len(self.differences), "difference"),
            f"{len(unasked):,} never asked for",
        ]
        if self.live_from is not None and not (replayed or unasked):
            figures = ["Nothing was played back"]  # Nor, then, was any prompt compared.
        figures += [f"{count:,} {what}" for what, count in unusual.items() if count]
        return "\n".join([*lines, f"{'; '.join(figures)}."])

    def _live_lines(self) -> Iterator[str]:
        if not self.is_untouched:
            yield from self._live.lines()
        if self.decisions:
            flush_writers()
            new = [os.path.join(folder, each) for folder, ids in list(self.new_runs.items()) for each in ids]
            for path in sorted(new)[:_LISTED]:
                command = shlex.join(["otel-agent-report", "diff", self.source, short_path(path)])
                yield escape_control_chars(f"To see all that changed: {command}")


def _names(given: Names) -> list[str]:
    texts = [given] if isinstance(given, str) else given
    return [name.strip() for text in texts for name in text.split(",") if name.strip()]


def _times_allowed(node: ChatNode, answer: Reply | Response) -> float:
    if isinstance(answer, Reply):
        return 1
    return node.attempts if answer.status else float("inf")  # Clients retry a lost connection unseen.
