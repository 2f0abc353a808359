"""The program's connection to the replay server, and what all the patches share."""

import json
from collections.abc import Callable
from typing import Any, NamedTuple, TypedDict

from ..._patches import around

# On a request, this header says that it came through the shim. On an answer, it is STOP or a live call's id.
HEADER = "X-Replay"
STOP = "stop"
CONTROL = "/shim/"
# On a reply: the tools, as a JSON list, that it calls although nothing stands in for them.
UNCOVERED = "X-Replay-Uncovered"

# The names of the tools that were declared in a way that the patches stand in for.
covered: set[str] = set()


class Settings(TypedDict):
    port: int
    prefix: str  # Of every path on the server.
    hosts: list[tuple[str, int | None]]  # Where the program may connect.
    proxies: dict[str, str]  # The program's own, which the variables now hide.
    addresses: dict[str, tuple[str, str | None]]  # Variables to put back: our value, and the program's own.
    live_tools: list[str]
    first_tools: list[str]  # Those that ran before any model call.


class ReplayStop(BaseException):
    """Ends the program. It is no Exception, since frameworks hand those to the model or try again."""


def is_stop(error: BaseException) -> bool:
    return isinstance(error, ReplayStop) or (
        isinstance(error, BaseExceptionGroup) and error.subgroup(ReplayStop) is not None
    )


def is_live(live_tools: list[str], tool: str) -> bool:
    return tool in live_tools or "all" in live_tools


class Answer(NamedTuple):
    status: int
    headers: dict[str, str]
    body: bytes


class Link:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        # The names of the tools that only a patched framework runs, or that are its own, as hand-offs are.
        self.trusted: set[str] = set()
        self._told = (0, 0)

    def is_live(self, tool: str) -> bool:
        return is_live(self.settings["live_tools"], tool)

    def post(self, path: str, body: bytes, tag: str = "1") -> Answer:
        from http.client import HTTPConnection  # Not sooner: gevent must patch ssl before it is imported.

        if (known := (len(covered), len(self.trusted))) != self._told and path != CONTROL + "tools":
            self.ask("tools", covered=list(covered), trusted=list(self.trusted))
            self._told = known
        connection = HTTPConnection("127.0.0.1", self.settings["port"])
        try:
            connection.request("POST", self.settings["prefix"] + path, body, {HEADER: tag})
            response = connection.getresponse()
            answer = Answer(response.status, dict(response.getheaders()), response.read())
        finally:
            connection.close()
        if answer.headers.get(HEADER) == STOP:
            raise ReplayStop(json.loads(answer.body)["error"]["message"])
        return answer

    def ask(self, what: str, /, **fields: object) -> Any:
        return json.loads(
            self.post(CONTROL + what, json.dumps(fields, default=repr, skipkeys=True).encode()).body
        )


current: Link | None = None


def patch(owner: Any, name: str, replacement: Callable[..., Any]) -> None:
    """During a replay, calls of the function go to *replacement*, with the link and the function first."""

    def call(original: Any, /, *args: Any, **named: Any) -> Any:
        return original(*args, **named) if current is None else replacement(current, original, *args, **named)

    if not hasattr(getattr(owner, name), "_is_replay_patch"):
        around(owner, name)(call)._is_replay_patch = True
