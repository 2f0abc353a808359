"""The OTLP/HTTP endpoints: reading bodies within fixed memory, and answering once they are stored."""

import asyncio
from collections.abc import AsyncIterator

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

from .intake import Intake
from .protocol import MAX_BODY_BYTES, ExportRequest, check_size

MAX_WAITING_BYTES = 2 * MAX_BODY_BYTES

_REQUEST_BYTES = 128 * 2**10  # What a connection's buffers may hold, however small its body.
_MAX_SECONDS_BEHIND = 5.0  # Exporters time out after 10; a 503 lets them retry.
_SILENCE_SECONDS = 30.0
_BUSY = "more is arriving than can be written; send it again in a moment"


class Receiver:
    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._waiting_bytes = 0  # Only the event loop touches it.

    def routes(self) -> list[Route]:
        return [Route(path, self._receive, methods=["POST"]) for path in ("/v1/traces", "/v1/logs")]

    async def _receive(self, request: Request) -> Response:
        export, reserved = ExportRequest(request), 0

        def reserve(body_bytes: int) -> None:
            nonlocal reserved
            check_size(body_bytes)
            more = max(_REQUEST_BYTES + body_bytes - reserved, 0)
            if self._waiting_bytes + more > MAX_WAITING_BYTES:
                raise HTTPException(503, _BUSY)
            self._waiting_bytes += more
            reserved += more

        chunks: list[bytes] = []
        try:
            # Reserve the whole body at once, or many half-read requests could block each other.
            reserve(int(request.headers.get("content-length", 0)))
            if self._intake.seconds_behind() > _MAX_SECONDS_BEHIND:
                raise HTTPException(503, _BUSY)
            stream, size = request.stream(), 0
            while chunk := await _next_chunk(stream):
                reserve(size := size + len(chunk))
                chunks.append(chunk)
            export.body = b"".join(chunks)
            chunks.clear()
            if failure := await asyncio.wrap_future(self._intake.submit(export)):
                raise HTTPException(*failure)
        finally:
            chunks.clear()
            export.body = b""
            self._waiting_bytes -= reserved
        return export.response()


async def _next_chunk(stream: AsyncIterator[bytes]) -> bytes:
    try:
        async with asyncio.timeout(_SILENCE_SECONDS):
            return await anext(stream, b"")
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "the sender stopped before the end of the body") from None
