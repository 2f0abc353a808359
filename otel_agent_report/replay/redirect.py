"""Pointing a program's model clients at the replay server, and taking their keys away."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

from ..model import replays

_URLS = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
}
_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
_KEYS_IF_SET = ("OPENAI_ADMIN_KEY", "AZURE_OPENAI_API_KEY", "ANTHROPIC_AUTH_TOKEN")
_CLIENTS = {"openai": ("OpenAI", "AsyncOpenAI"), "anthropic": ("Anthropic", "AsyncAnthropic")}


def variables_for(url: str, run_id: str) -> dict[str, str]:
    variables = {name: _base_url(provider, url) for provider, names in _URLS.items() for name in names}
    variables |= dict.fromkeys([*_KEYS, *filter(os.environ.get, _KEYS_IF_SET)], "replay")
    mark = f"{replays.ATTRIBUTE}={run_id}"
    variables["OTEL_RESOURCE_ATTRIBUTES"] = _appended(os.environ.get("OTEL_RESOURCE_ATTRIBUTES"), mark)
    if any(name.lower() in ("http_proxy", "all_proxy") for name in os.environ):
        direct = _appended(os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1")
        variables |= dict.fromkeys(("NO_PROXY", "no_proxy"), direct)
    return variables


def _base_url(provider: str, url: str) -> str:
    return url.removesuffix("/v1") if provider == "anthropic" else url


def _appended(items: str | None, item: str) -> str:
    return f"{items},{item}" if items else item


@contextmanager
def redirected(url: str, run_id: str) -> Iterator[None]:
    """Redirect this process, and mark its spans as a replay's."""
    with ExitStack() as undo:
        for name, value in variables_for(url, run_id).items():
            undo.callback(_set_variable, name, os.environ.get(name))
            os.environ[name] = value
        # A client that exists already, as at the top of a module, has read the real address and key.
        for module in _CLIENTS.keys() & sys.modules.keys():
            for name in _CLIENTS[module]:
                if client := getattr(sys.modules[module], name, None):
                    fixed = _fixed(client.base_url, _base_url(module, url))
                    undo.enter_context(patch.object(client, "base_url", fixed))
        undo.enter_context(replays.period(run_id))
        yield


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


def _fixed(base_url: Any, url: str) -> property:
    """The clients' `base_url` property, always giving *url*, in the class that they use for one."""
    return property(lambda client: type(base_url.fget(client))(f"{url}/"), base_url.fset)
