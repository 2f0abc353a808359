"""Refusing connections and name lookups, except for loopback and the hosts that the user allowed."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address
from typing import Any
from urllib.parse import urlsplit

from . import link
from .link import Link

_SENDS = ("socket.connect", "socket.sendto", "socket.sendmsg")
_LOOKUPS = ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr")
_EVENTS = frozenset(_SENDS + _LOOKUPS)

# The hosts of the permitted HTTP requests that are under way. This is no context variable, since asyncio
# looks names up on a thread that has none.
_in_use: list[str] = []
_names_of: dict[str, set[str]] = {}  # By address: the names that resolved to it.


def guard() -> None:
    _add_audit_hook()
    link.patch(socket, "getaddrinfo", _resolve)


@cache
def _add_audit_hook() -> None:
    sys.addaudithook(_audit)


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event not in _EVENTS or (server := link.current) is None:
        return
    if event in _SENDS:
        if args[0].family in (socket.AF_INET, socket.AF_INET6) and isinstance(args[1], tuple):
            host, port = _name(args[1][0]), args[1][1]
            if not any(_is_open(server, name, port) for name in (host, *_names_of.get(host, ()))):
                raise ConnectionRefusedError(refusal(server, host, port))
    elif not _is_open(server, host := _name(args[0]), None):
        is_offline = _address(host) is not None and event != "socket.gethostbyaddr"
        if not is_offline and host != socket.gethostname().lower():
            raise socket.gaierror(socket.EAI_FAIL, refusal(server, host, args[1] if args[1:] else None))


def patch_uvloop(uvloop: Any) -> None:
    """uvicorn prefers this event loop, which raises no audit events."""

    def connect(
        server: Link,
        original: Any,
        loop: Any,
        protocol_factory: Any,
        host: Any = None,
        port: Any = None,
        **named: Any,
    ) -> Any:
        if not _is_open(server, name := _name(host), port):
            raise ConnectionRefusedError(refusal(server, name, port))
        return original(loop, protocol_factory, host, port, **named)

    link.patch(uvloop.Loop, "create_connection", connect)


def _resolve(_: Link, getaddrinfo: Any, host: Any, *args: Any, **named: Any) -> Any:
    found = getaddrinfo(host, *args, **named)
    for *_rest, address in found:
        _names_of.setdefault(address[0], set()).add(_name(host))
    return found


def _is_open(server: Link, host: str, port: int | None) -> bool:
    return host in _in_use or is_allowed(server, host, port)


def is_allowed(server: Link, host: str, port: int | None) -> bool:
    """With no *port*, whether any port of the host is."""
    if host in ("", "localhost") or host.endswith(".localhost"):
        return True
    if (address := _address(host)) is not None and (address.is_loopback or address.is_unspecified):
        return True
    return is_named(server, host, port)


def is_named(server: Link, host: str, port: int | None) -> bool:
    """Whether the user allowed it, or it is the replay's own server."""
    hosts = [("127.0.0.1", server.settings["port"]), *server.settings["hosts"]]
    return any(name == host and (port is None or at in (None, port)) for name, at in hosts)


def refusal(server: Link, host: str, port: object) -> str:
    """Tell the server, and return what to tell the program."""
    address = f"[{host}]" if ":" in host else host
    address += f":{port}" if isinstance(port, int) and port else ""
    with suppress(OSError):  # The program may outlive the server.
        server.ask("refused", address=address)
    return f"otel-agent-report replay refused a connection to {address}; to allow it: --allow-host {address}"


@contextmanager
def opened(server: Link, host: str) -> Iterator[None]:
    """Let an HTTP request reach *host*, directly or through the program's own proxy."""
    proxies = (url for scheme, url in server.settings["proxies"].items() if scheme != "no")
    hosts = [host, *(urlsplit(url if "//" in url else f"//{url}").hostname or "" for url in proxies)]
    _in_use.extend(hosts)
    try:
        yield
    finally:
        for each in hosts:
            _in_use.remove(each)


def _name(host: str | bytes | None) -> str:
    return (host.decode("latin-1") if isinstance(host, bytes) else str(host or "")).lower().rstrip(".")


def _address(host: str) -> IPv4Address | IPv6Address | None:
    try:
        address = ip_address(host)
    except ValueError:
        return None
    return getattr(address, "ipv4_mapped", None) or address
