"""The sockets that the server listens on, and the address that it prints."""

import errno
import ipaddress
import socket

from .guard import is_loopback

_NO_SUCH_INTERFACE = (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT)


class CannotListen(Exception):
    """The message says why, and what to do."""


def listen(host: str, port: int, *, has_token: bool) -> list[socket.socket]:
    """A socket for each address of *host*, since senders differ on whether localhost is 127.0.0.1 or ::1."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise CannotListen(f"--host {host} is not an address or a known name") from None
    addresses = sorted({(family, address) for family, _, _, _, address in found})  # IPv4 first.
    if not has_token and not all(is_loopback(str(address[0])) for _, address in addresses):
        raise CannotListen(
            f"other machines can reach {host}, so it needs a token: set OTEL_AGENT_REPORT_TOKEN or --token"
        )
    sockets: list[socket.socket] = []
    for family, address in addresses if port else addresses[:1]:
        try:
            sockets.append(socket.create_server(address, family=family))
        except OSError as error:
            if sockets and error.errno in _NO_SUCH_INTERFACE:
                continue
            for opened in sockets:
                opened.close()
            raise CannotListen(_explain(error, host, port)) from None
        # Connections inherit it. asyncio would not set it on these, and each answer would wait 40 ms.
        sockets[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sockets


def _explain(error: OSError, host: str, port: int) -> str:
    if error.errno == errno.EADDRINUSE:
        return (
            f"port {port} is in use, perhaps by a Collector or another `serve`; "
            "stop that, or choose another with --port (0 takes a free one)"
        )
    return f"cannot listen on {host}, port {port}: {error.strerror}"


def url_of(address: str, port: int) -> str:
    if ipaddress.ip_address(address).is_unspecified:
        address = socket.gethostname()
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
