"""A loopback server with the providers' model APIs. A subclass says what to answer."""

import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from threading import Lock, Thread
from typing import Any
from urllib.parse import urlsplit

from .._json import dumps, json_of, loads_foreign
from ..steps.messages.parse import Message, read_messages, read_parts
from . import wire
from .wire import Json, Reply

# By the end of the path, since clients differ on whether the base URL has the /v1.
_APIS = {
    "/chat/completions": wire.chat_completion,
    "/responses": wire.response,
    "/messages": wire.anthropic_message,
}
_MAX_REQUEST_BYTES = 2**28


@dataclass(frozen=True)
class Failure:
    status: int | None  # With None, the connection is closed and there is no answer.
    body: Json = field(default_factory=dict)
    headers: dict[str, str] = field(default_factory=lambda: {"X-Should-Retry": "false"})


def error_body(message: str, kind: str = "invalid_request_error") -> Json:
    """An error that both providers' clients read."""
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
        self._output_items: dict[str, Json] = {}
        self._thread: Thread | None = None

    def answer(self, request: Json, messages: list[Message]) -> Reply | Failure:
        """*messages* is the request's prompt in our message model. One call runs at a time."""
        raise NotImplementedError

    def refuse(self, status: int, reason: str) -> Failure:
        """The answer to a request that is no model call."""
        return Failure(status, error_body(reason))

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

    def respond(self, path: str, body: bytes) -> tuple[str, bytes] | Failure:
        """The content type and the body of the response."""
        render = next((render for ending, render in _APIS.items() if path.endswith(ending)), None)
        if render is None:
            return self.refuse(
                404, f"{path} is not served; only Chat Completions, Responses and Messages are."
            )
        try:
            request = loads_foreign(body)
            messages = self._prompt_of(request)
        except (ValueError, TypeError) as error:
            return self.refuse(400, f"The request to {path} cannot be read: {error}.")
        reply = self.answer(request, messages)
        if isinstance(reply, Failure):
            return reply
        whole, events = render(request, reply)
        self._output_items |= {item["id"]: item for item in whole.get("output", ())}
        if not request.get("stream"):
            return "application/json", json_of(whole)
        lines = [
            (b"event: %b\n" % event["type"].encode() if "type" in event else b"") + b"data: " + json_of(event)
            for event in events
        ]
        if render is wire.chat_completion:
            lines.append(b"data: [DONE]")
        return "text/event-stream", b"\n\n".join([*lines, b""])

    def _prompt_of(self, request: Any) -> list[Message]:
        items = request.get("messages", request.get("input")) if isinstance(request, dict) else None
        if isinstance(items, str):
            items = [{"role": "user", "content": items}]
        if not isinstance(items, list) or not all(isinstance(item, dict) for item in items):
            raise ValueError("it has no list of messages")
        # A client of the Responses API may name an earlier output instead of sending it again.
        items = [
            self._output_items.get(item.get("id"), item) if item.get("type") == "item_reference" else item
            for item in items
        ]
        system = read_parts(request.get("system", request.get("instructions")))
        return [{"role": "system", "parts": system}] * bool(system) + read_messages(items)


class _Handler(BaseHTTPRequestHandler):
    server: ModelEndpoint
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        length = self.headers.get("Content-Length", "0")
        is_readable = length.isdecimal() and int(length) <= _MAX_REQUEST_BYTES
        body = self.rfile.read(int(length)) if is_readable else b""
        answer: tuple[str, bytes] | Failure
        with self.server.lock:
            # A web page can reach loopback under a name of its own, and the answers hold recorded text.
            if self.headers.get("Host", "").partition(":")[0] not in ("127.0.0.1", "localhost"):
                answer = Failure(403, error_body("Address this server as 127.0.0.1."))
            elif not is_readable or "Transfer-Encoding" in self.headers:
                answer = self.server.refuse(413, "A request must state its length, of 256 MB at most.")
            else:
                answer = self.server.respond(urlsplit(self.path).path.rstrip("/"), body)
        if not isinstance(answer, Failure):
            self._send(200, answer[1], {"Content-Type": answer[0]})
        elif answer.status is not None:
            self._send(
                answer.status, dumps(answer.body), {"Content-Type": "application/json", **answer.headers}
            )

    do_GET = do_POST

    def _send(self, status: int, body: bytes, headers: dict[str, str]) -> None:
        self.send_response(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass
