"""The OTLP/HTTP endpoints: reading bodies within fixed memory, and answering once they are stored."""

import asyncio
import time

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


class Receiver:
    """Only the event loop touches it."""

    def __init__(self, intake: Intake) -> None:
        self._intake = intake
        self._reserved_bytes: dict[ExportRequest, int] = {}
        self._queued_at: dict[ExportRequest, float] = {}  # Oldest first.

    def routes(self) -> list[Route]:
        return [Route(path, self._receive, methods=["POST"]) for path in ("/v1/traces", "/v1/logs")]

    async def _receive(self, request: Request) -> Response:
        export = ExportRequest(request)
        try:
            # Reserve the whole body at once, or many half-read requests could block each other.
            self._reserve(export, stated := int(request.headers.get("content-length", 0)))
            chunks = request.stream()
            while chunk := await asyncio.wait_for(anext(chunks, b""), _SILENCE_SECONDS):
                export.body.write(chunk)
                if export.body.tell() > stated:
                    self._reserve(export, export.body.tell())
            self._queued_at[export] = time.monotonic()
            if refusal := await asyncio.wrap_future(self._intake.submit(export)):
                raise HTTPException(*refusal)
        except (TimeoutError, ClientDisconnect):
            raise HTTPException(408, "the sender stopped before the end of the body") from None
        finally:
            export.body.close()  # An exception's traceback would keep it in memory.
            self._reserved_bytes.pop(export, None)
            self._queued_at.pop(export, None)
        return export.response()

    def _reserve(self, export: ExportRequest, body_bytes: int) -> None:
        check_size(body_bytes)
        self._reserved_bytes[export] = _REQUEST_BYTES + body_bytes
        now = time.monotonic()
        is_behind = now - next(iter(self._queued_at.values()), now) > _MAX_SECONDS_BEHIND
        if is_behind or sum(self._reserved_bytes.values()) > MAX_WAITING_BYTES:
            raise HTTPException(503, "more is arriving than can be written; send it again in a moment")
