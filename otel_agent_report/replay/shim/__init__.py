"""The part of a replay that runs inside a Python program. It needs only the standard library.

It sends model requests and tool calls to the server, and refuses other connections. Its patches stay once
they are made, and pass everything through while no replay is going on.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from types import TracebackType
from typing import Any

from ..._imports import after_import
from . import clients, functions, helpers, langchain, link, network, openai_agents, pydantic_ai

_PATCHES: dict[str, Callable[[Any], None]] = {
    "httpx": clients.patch_httpx,
    "httpx2": clients.patch_httpx,
    "requests": clients.patch_requests,
    "urllib.request": clients.patch_urllib,
    "aiohttp": clients.patch_aiohttp,
    "uvloop": network.patch_uvloop,
    "otel_agent_report.helpers.tools": helpers.patch_tool,
    "opentelemetry.sdk.trace": helpers.patch_spans,
    "langchain_core.tools.base": langchain.patch_tools,
    "agents": openai_agents.patch_tools,
    "pydantic_ai": pydantic_ai.patch_tools,
}


def start(settings: link.Settings) -> None:
    """The start-up hook of a child process."""
    _connect(settings)
    print_error = sys.excepthook

    def print_unless_stop(kind: type[BaseException], error: BaseException, at: TracebackType | None) -> None:
        if not link.is_stop(error):  # The summary says why.
            print_error(kind, error, at)

    sys.excepthook = print_unless_stop


@contextmanager
def connected(settings: link.Settings) -> Iterator[None]:
    outer = link.current
    try:
        _connect(settings)
        yield
    finally:
        link.current = outer
        functions.update_all()


def _connect(settings: link.Settings) -> None:
    for name, (ours, own) in settings["addresses"].items():
        if os.environ.get(name) == ours:
            set_variable(name, own)
    link.current = link.Link(settings)
    network.guard()
    functions.update_all()
    for name in _PATCHES:
        if name in sys.modules:  # Each time, since undoing another library's patch may have undone ours.
            _patch(name)
        else:
            _patch_on_import(name)


@cache
def _patch_on_import(name: str) -> None:
    after_import(name, lambda: _patch(name))


def _patch(name: str) -> None:
    # A release that lacks what is patched stays uncovered, so its tools and connections are refused.
    with suppress(AttributeError):
        _PATCHES[name](sys.modules[name])


def set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value
