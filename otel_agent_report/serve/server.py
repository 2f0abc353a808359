"""Putting the server together, and running it until it is told to stop."""

import signal
import socket
import threading
from collections.abc import Callable

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.types import ASGIApp
from uvicorn.server import HANDLED_SIGNALS

from .._log import describe, warn_once
from ..options import Options
from ..recorder.maintenance import recover
from ..recorder.recorder import Recorder
from ..store.folder import Folder
from .guard import Guard
from .intake import Intake
from .receiver import Receiver
from .site import Site
from .views import Views
from .wire import Refusal

_UPKEEP_SECONDS = 0.5
_UPKEEP_RETRY_SECONDS = 30.0
_GRACE_SECONDS = 5  # For requests that are under way when the signal comes.
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("Cross-Origin-Resource-Policy", "same-origin"),
    ("Referrer-Policy", "no-referrer"),
    ("X-Content-Type-Options", "nosniff"),
]
_WRONG_PLACE = "spans are taken by POST at /v1/traces and log records at /v1/logs; metrics are not taken"


def serve(
    options: Options, sockets: list[socket.socket], token: str | None, on_ready: Callable[[], None]
) -> Recorder:
    """Serve until SIGTERM or Ctrl-C, finish the reports, and return the closed recorder."""
    assert options.dir is not None
    folder = Folder(options.dir)
    folder.create()
    intake, views, stopping = Intake(options), Views(folder), threading.Event()
    server = uvicorn.Server(
        uvicorn.Config(
            Guard(_routes(Receiver(intake), Site(folder, views)), token),
            lifespan="off",
            ws="none",
            workers=1,  # Whatever WEB_CONCURRENCY says.
            log_config=None,
            access_log=False,  # A link's token would be in it.
            proxy_headers=False,
            server_header=False,
            headers=_HEADERS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
    )
    upkeep = threading.Thread(target=_keep_up, args=(folder, views, stopping), daemon=True)
    upkeep.start()

    def stop(*_: object) -> None:
        server.should_exit = True

    # Uvicorn raises the signal again once it has stopped, which must not end the process yet.
    earlier = {number: signal.signal(number, stop) for number in HANDLED_SIGNALS}
    try:
        on_ready()
        server.run(sockets)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
        stopping.set()
        intake.close()
        upkeep.join()
    return intake.recorder


def _routes(receiver: Receiver, site: Site) -> ASGIApp:
    return Starlette(
        routes=[*receiver.routes(), *site.routes()],
        exception_handlers={Refusal: _refuse, 404: _refuse, 405: _refuse},
    )


async def _refuse(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return error.answer(request.headers)
    assert isinstance(error, HTTPException)
    if request.method == "POST":
        warn_once("wrong place", f"answered {error.status_code} to a sender: {_WRONG_PLACE}")
    response = Refusal(error.status_code, f"the index is at /; {_WRONG_PLACE}").answer(request.headers)
    response.headers.update(error.headers or {})
    return response


def _keep_up(folder: Folder, views: Views, stopping: threading.Event) -> None:
    """Finish the runs of writers that die, an earlier server among them."""
    while True:
        pause = _UPKEEP_SECONDS
        try:
            views.forget_unused()
            recover(folder, lambda problem: warn_once(problem, problem))
        except Exception as error:
            warn_once("recover", f"the runs of a killed process could not be finished ({describe(error)})")
            pause = _UPKEEP_RETRY_SECONDS
        if stopping.wait(pause):
            return
