"""A loopback server with the providers' model APIs. A subclass says what to answer."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Lock, Thread
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from .._json import json_of
from .._peer import can_tell_users, is_own_socket
from . import wire
from .requests import ModelRequest, NotServed, RequestReader
from .shim.link import HEADER
from .wire import Json, Reply

_MAX_REQUEST_BYTES = 2**28
_JSON = {"Content-Type": "application/json"}
_NO_RETRY = {"X-Should-Retry": "false"}


class Response(NamedTuple):
    body: bytes
    headers: dict[str, str] = _JSON
    status: int | None = 200  # With None, the connection is closed and there is no answer.


def failure(status: int | None, body: Json, headers: dict[str, str] = _NO_RETRY) -> Response:
    return Response(json_of(body), _JSON | headers, status)


def error_body(message: str, kind: str = "invalid_request_error") -> Json:
    """An error that all the providers' clients read."""
    return {"type": "error", "error": {"type": kind, "message": message}}


class ModelEndpoint(ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There it would let two servers share the port.
    request_queue_size = 256  # Parallel agents all connect at once.

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.server_port: int = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.lock = Lock()
        self.reader = RequestReader()
        self._thread: Thread | None = None
        self.can_tell_users = can_tell_users(self.socket.getsockname())

    def verify_request(self, request: Any, client_address: Any) -> bool:
        """The answers hold recorded text, which is not for other users of the machine."""
        return not self.can_tell_users or is_own_socket(client_address, request.getsockname())

    def answer(self, request: ModelRequest) -> Reply | Response:
        """One call runs at a time."""
        raise NotImplementedError

    def refuse(self, reason: str, status: int = 400) -> Response:
        """The answer to a request that is no model call."""
        return failure(status, error_body(reason))

    def refuse_connection(self, address: str) -> Response:
        """The answer to a request that takes this server for a proxy."""
        return failure(403, error_body(f"{address} is not reached through this server."))

    def start(self) -> None:
        """Serve from a thread until `stop`, which, unlike `shutdown`, waits for no poll."""

        def serve() -> None:
            while self._thread is not None:
                self.handle_request()

        self._thread = Thread(target=serve, name="otel-agent-report model", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        thread, self._thread = self._thread, None
        if thread is not None:
            with socket.create_connection(("127.0.0.1", self.server_port)):  # Wakes the thread.
                thread.join()
        self.server_close()

    @contextmanager
    def serving(self) -> Iterator[None]:
        self.start()
        try:
            yield
        finally:
            self.stop()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):  # A client may hang up, as on a cancellation.
            super().handle_error(request, client_address)

    def respond(self, target: str, body: bytes, shim_tag: str | None) -> Response:
        path = urlsplit(target).path
        try:
            request = self.reader.read(target, body, has_shim=shim_tag is not None)
        except NotServed:
            served = "Chat Completions, Responses, Messages and generateContent"
            return self.refuse(f"{path} is not served; only {served} are.", 404)
        except (ValueError, TypeError) as error:
            return self.refuse(f"The request to {path} cannot be read: {error}.")
        if not isinstance(reply := self.answer(request), Reply):
            return reply
        whole, events = request.api(request.body, reply)
        self.reader.outputs |= {item["id"]: item for item in whole.get("output", ())}
        if not request.streams:
            return Response(json_of(whole))
        if request.api is wire.gemini_content and "alt=sse" not in target:
            return Response(json_of(events))
        lines = [
            (b"event: %b\n" % event["type"].encode() if "type" in event else b"") + b"data: " + json_of(event)
            for event in events
        ]
        if request.api is wire.chat_completion:
            lines.append(b"data: [DONE]")
        return Response(b"\n\n".join([*lines, b""]), {"Content-Type": "text/event-stream"})


class _Handler(BaseHTTPRequestHandler):
    server: ModelEndpoint
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        is_readable = length.isdecimal() and int(length) <= _MAX_REQUEST_BYTES
        body = self.rfile.read(int(length)) if is_readable else b""
        with self.server.lock:
            if not self.path.startswith("/"):
                answer = self.server.refuse_connection(self.path.split("//")[-1].split("/")[0].split("@")[-1])
            # A web page can reach loopback under a name of its own, and the answers hold recorded text.
            elif self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
                answer = failure(403, error_body("Address this server as 127.0.0.1."))
            elif not is_readable or "Transfer-Encoding" in self.headers:
                answer = self.server.refuse("A request must state its length, of 256 MB at most.", 413)
            else:
                answer = self.server.respond(self.path, body, self.headers.get(HEADER))
        if answer.status is None:
            return
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    do_GET = do_PUT = do_PATCH = do_DELETE = do_HEAD = do_CONNECT = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass
