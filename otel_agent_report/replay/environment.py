"""What a program is given: variables that point it at the replay server, and the shim's settings."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from urllib.request import getproxies

from ..launch.startup import Hook, startup_variables
from ..model import replays
from . import shim
from .shim.link import Settings

_PATHS = {
    **dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), "/v1"),
    **dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"), ""),
    "GOOGLE_GEMINI_BASE_URL": "",
}
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY")
_KEYS_IF_SET = ("OPENAI_ADMIN_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN", "GOOGLE_API_KEY")
_HOST = re.compile(r"(?:([\w.-]+)|\[([\da-f:.]+)])(?::(\d{1,5}))?")
_NODE_GUARD = os.path.join(os.path.dirname(shim.__file__), "node.cjs")

Host = tuple[str, int | None]


def read_hosts(texts: Iterable[str]) -> list[Host]:
    hosts = []
    for text in texts:
        if (match := _HOST.fullmatch(text.lower())) is None:
            raise ValueError(f"a host to allow is HOST or HOST:PORT, such as db.internal:5432; got {text!r}")
        hosts.append(((match[1] or match[2]).rstrip("."), int(match[3]) if match[3] else None))
    return hosts


class Environment:
    def __init__(
        self,
        port: int,
        prefix: str,
        mark: str,
        *,
        is_live: bool,
        hosts: list[Host],
        live_tools: list[str],
        first_tools: list[str],
    ) -> None:
        self._mark, server = mark, f"http://127.0.0.1:{port}"
        addresses = {name: server + prefix + path for name, path in _PATHS.items()}
        # A Python program that may reach its provider needs its own address and key. The shim puts the
        # address back, so that a program without the shim still comes to the server.
        reaches_out = is_live or bool(hosts)
        keys = [*_KEYS, *filter(os.environ.get, _KEYS_IF_SET)]
        keys = [name for name in keys if not (is_live or (reaches_out and os.environ.get(name)))]
        direct = ",".join(["127.0.0.1", "localhost", "::1", *(name for name, _ in hosts)])
        proxies = {"http_proxy": server, "https_proxy": server, "all_proxy": server, "no_proxy": direct}
        self.variables = addresses | dict.fromkeys(keys, "replay") | proxies
        self.variables |= {name.upper(): value for name, value in proxies.items()}
        self._append("OTEL_RESOURCE_ATTRIBUTES", ",", f"{replays.ATTRIBUTE}={mark}")
        self._append("NODE_OPTIONS", " ", f"--require {json.dumps(_NODE_GUARD, ensure_ascii=False)}")
        own = {name: (url, os.environ.get(name)) for name, url in addresses.items() if reaches_out}
        self._settings = Settings(
            port=port,
            prefix=prefix,
            hosts=hosts,
            proxies=getproxies(),
            addresses=own,
            live_tools=live_tools,
            first_tools=first_tools,
        )
        self.hook = Hook(f"{shim.__name__}:start", self._settings, required=True)
        self._undo = ExitStack()

    def _append(self, name: str, separator: str, item: str) -> None:
        self.variables[name] = separator.join(filter(None, (os.environ.get(name), item)))

    def with_shim(self) -> dict[str, str]:
        return self.variables | startup_variables(self.hook)

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Give it to this process and its children, and mark this process's spans as a replay's."""
        with self._undo:
            self._undo.enter_context(self._in_effect())
            yield

    @contextmanager
    def suspended(self) -> Iterator[None]:
        """Inside `applied`: let the block run as if there were no replay."""
        self._undo.close()
        try:
            yield
        finally:
            self._undo.enter_context(self._in_effect())

    @contextmanager
    def _in_effect(self) -> Iterator[None]:
        variables = self.with_shim()
        before = {name: os.environ.get(name) for name in variables}
        os.environ.update(variables)
        try:
            with shim.connected(self._settings), replays.period(self._mark):
                yield
        finally:
            for name, value in before.items():
                if os.environ.get(name) == variables[name]:  # Else a fixture has set it, for later tests too.
                    shim.set_variable(name, value)
