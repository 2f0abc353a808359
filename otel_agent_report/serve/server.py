"""Opening the sockets, and running the server until a signal stops it."""

import errno
import ipaddress
import signal
import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send
from uvicorn.server import HANDLED_SIGNALS

from .._log import describe, warn_once
from ..options import Options
from ..recorder.maintenance import recover
from ..recorder.recorder import Recorder
from ..store.folder import Folder
from .auth import Access, is_loopback
from .intake import Intake
from .live_index import LiveIndex
from .pages import Pages
from .protocol import error_response
from .receiver import Receiver
from .report_cache import ReportCache
from .tabs import Tabs

_MAINTENANCE_SECONDS = 0.5
_MAINTENANCE_RETRY_SECONDS = 30.0
_GRACE_SECONDS = 5  # For requests that are under way when the signal comes.
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]
_ROUTES = "the index is at /; POST spans to /v1/traces and log records to /v1/logs; metrics are not taken"


def listen(host: str, port: int, *, has_token: bool) -> list[socket.socket]:
    """Open a socket for each address of *host*: to some senders localhost is 127.0.0.1, to others ::1."""
    try:
        found = socket.getaddrinfo(host.strip("[]"), port, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise OSError(f"--host {host} is not an address or a known name") from None
    addresses = sorted({(family, address) for family, _, _, _, address in found})  # IPv4 first.
    if not has_token and not all(is_loopback(str(address[0])) for _, address in addresses):
        raise OSError(
            f"other machines can reach {host}, so it needs a token: set OTEL_AGENT_REPORT_TOKEN or --token"
        )
    sockets: list[socket.socket] = []
    for family, address in addresses if port else addresses[:1]:
        try:
            sockets.append(socket.create_server(address, family=family))
        except OSError as error:
            if sockets and error.errno in (errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT):
                continue  # IPv6 is turned off.
            for opened in sockets:
                opened.close()
            if error.errno == errno.EADDRINUSE:
                raise OSError(
                    f"port {port} is in use, perhaps by a Collector or another `serve`; "
                    "stop that, or choose another with --port (0 takes a free one)"
                ) from None
            raise OSError(f"cannot listen on {host}, port {port}: {error.strerror}") from None
        # asyncio does not set this on sockets that it is given, and each answer would wait 40 ms.
        sockets[-1].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return sockets


def url_of(address: str, port: int) -> str:
    if ipaddress.ip_address(address).is_unspecified:
        address = socket.gethostname()
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


def serve(
    options: Options, sockets: list[socket.socket], token: str | None, on_ready: Callable[[str | None], None]
) -> Recorder:
    """Serve until SIGTERM or Ctrl-C, finish the reports, and return the closed recorder.

    *on_ready* is given the token that readers need, if any.
    """
    assert options.dir is not None
    folder = Folder(options.dir)
    folder.create()
    intake, reports, stopping = Intake(options), ReportCache(folder), threading.Event()
    live_index = LiveIndex(folder, reports)
    parts = (Receiver(intake), Pages(live_index, reports), Tabs(folder, live_index, reports))
    routes = [route for part in parts for route in part.routes()]
    app = Starlette(routes=routes, exception_handlers={HTTPException: _on_error})
    access = Access(token, sockets[0].getsockname()[:2])

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            response = access.check(Request(scope))
        except HTTPException as error:
            response = error_response(Request(scope), error)
        await (response or app)(scope, receive, send)

    server = uvicorn.Server(
        uvicorn.Config(
            guarded,
            http="h11",  # httptools would drop a gRPC sender before we can tell it what to change.
            lifespan="off",
            ws="none",
            workers=1,  # Whatever WEB_CONCURRENCY says.
            log_config=None,
            access_log=False,  # It would hold the token of a link.
            proxy_headers=False,
            server_header=False,
            headers=_HEADERS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
    )
    maintenance = threading.Thread(target=_maintain, args=(folder, reports, stopping), daemon=True)
    maintenance.start()

    def stop(*_: object) -> None:
        server.should_exit = True

    # Uvicorn raises the signal again once it has stopped, which must not end the process yet.
    earlier = {number: signal.signal(number, stop) for number in HANDLED_SIGNALS}
    try:
        on_ready(access.token)
        server.run(sockets)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        stopping.set()
        intake.close()
        maintenance.join()
    return intake.recorder


async def _on_error(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    if error.detail in ("Not Found", "Method Not Allowed"):  # From the router.
        error.detail = _ROUTES
    return error_response(request, error)


def _maintain(folder: Folder, reports: ReportCache, stopping: threading.Event) -> None:
    """Drop unused reports, and finish the runs of killed processes, an earlier server included."""
    while True:
        try:
            reports.forget_unused()
            recover(folder, lambda problem: warn_once(problem, problem))
            pause = _MAINTENANCE_SECONDS
        except Exception as error:
            warn_once("recover", f"the runs of a killed process could not be finished ({describe(error)})")
            pause = _MAINTENANCE_RETRY_SECONDS
        if stopping.wait(pause):
            return
