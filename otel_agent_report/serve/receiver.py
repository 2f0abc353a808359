"""The OTLP/HTTP endpoints: reading bodies within fixed memory, and answering once they are stored."""

import asyncio
from collections.abc import AsyncIterator

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from .._log import warn_once
from .intake import Intake
from .wire import MAX_BODY_BYTES, Export, Refusal, check_size

MAX_WAITING_BYTES = 2 * MAX_BODY_BYTES

_REQUEST_BYTES = 128 * 2**10  # What a connection's buffers may hold, however small its body.
_MAX_SECONDS_BEHIND = 5.0  # Exporters give up after 10, and a refusal is of more use to them.
_SILENCE_SECONDS = 30.0
_BUSY = "more is arriving than can be written; send it again in a moment"


class Receiver:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._waiting_bytes = 0  # Only the event loop touches it.

    def routes(self) -> list[Route]:
        return [Route(path, self._receive, methods=["POST"]) for path in ("/v1/traces", "/v1/logs")]

    async def _receive(self, request: Request) -> Response:
        path, held = request.scope["path"], 0

        def make_room(body_bytes: int) -> None:
            nonlocal held
            check_size(body_bytes)
            more = max(_REQUEST_BYTES + body_bytes - held, 0)
            if self._waiting_bytes + more > MAX_WAITING_BYTES:
                raise Refusal(503, _BUSY)
            self._waiting_bytes += more
            held += more

        chunks: list[bytes] = []
        try:
            export = Export.announced_by(request.headers, is_logs=path == "/v1/logs")
            # All of it at once where the size is known: many halves of requests would crowd each other out.
            make_room(int(request.headers.get("content-length", 0)))
            if self._intake.seconds_behind() > _MAX_SECONDS_BEHIND:
                raise Refusal(503, _BUSY)
            stream, size = request.stream(), 0
            while chunk := await _next_chunk(stream):
                make_room(size := size + len(chunk))
                chunks.append(chunk)
            export.body = b"".join(chunks)
            chunks.clear()
            try:
                await asyncio.wrap_future(self._intake.submit(export))
            finally:
                export.body = b""
        except Refusal as refusal:
            # Many exporters keep quiet about a refusal, so the person at this terminal is told.
            warn_once(f"{path} {refusal.status}", f"answered {refusal.status} on {path}: {refusal}")
            return refusal.answer(request.headers)
        finally:
            chunks.clear()
            self._waiting_bytes -= held
        if export.rejected:
            warn_once(f"{path} partial", f"left out of a request to {path}: {export.first_cause}")
        return export.answer()


async def _next_chunk(stream: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(_SILENCE_SECONDS):
            return await anext(stream, b"")
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, "the sender stopped before the end of the body") from None
