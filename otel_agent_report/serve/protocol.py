"""The OTLP/HTTP protocol: request bodies, and responses in the sender's own encoding."""

import gzip
import zlib
from io import BytesIO

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from .._json import dumps, loads_foreign
from .._log import warn_once
from ..ingest.otlp import protobuf
from ..ingest.otlp.decode import decode_request
from ..model.span import Log, Span

MAX_BODY_BYTES = 64 * 2**20  # As sent, and again once inflated.
JSON = "application/json"
PROTOBUF = "application/x-protobuf"

_ENCODINGS = ("identity", "gzip", "deflate")
_ERROR_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def error_response(request: Request, error: HTTPException) -> Response:
    """A google.rpc.Status for an exporter, and plain text for anybody else."""
    kind, status, message = _media_type(request), error.status_code, error.detail
    if request.method in ("POST", "PRI"):  # Many exporters keep quiet about an error.
        warn_once(f"answered {status}", f"answered {status} to a sender: {message}")
    if kind == PROTOBUF:  # Status needs another package. This message has the same field 2.
        body = ExportTracePartialSuccess(error_message=message).SerializeToString()
    elif kind == JSON:
        body = dumps({"message": message})
    else:
        body, kind = message.encode() + b"\n", "text/plain"
    return Response(body, status, error.headers or _ERROR_HEADERS.get(status), kind)


def _media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise HTTPException(413, f"the body is over {MAX_BODY_BYTES // 2**20} MiB; send smaller batches")


class ExportRequest:
    """One request to /v1/traces or /v1/logs. An unknown format is refused before the body is read."""

    def __init__(self, request: Request) -> None:
        self.is_logs = request.scope["path"] == "/v1/logs"
        self.kind = _media_type(request)
        self.encoding = request.headers.get("content-encoding", "").strip().lower() or "identity"
        if self.kind not in (PROTOBUF, JSON):
            raise HTTPException(415, f"Content-Type must be {PROTOBUF} or {JSON}")
        if self.encoding not in _ENCODINGS:
            raise HTTPException(415, "Content-Encoding must be gzip or deflate, or absent")
        self.body = BytesIO()
        self.inflated_bytes = self.rejected = 0
        self.first_cause = ""

    def decode(self) -> tuple[list[Span], list[Log]]:
        """Decode the body and release it."""
        with self.body:
            body = _inflate(self.body.getvalue(), self.encoding)
        self.inflated_bytes = len(body)
        check_size(len(body))
        try:
            if self.kind == JSON:
                return decode_request(loads_foreign(body or b"{}"), self._reject)
            if self.is_logs:
                return [], protobuf.decode_logs(body, self._reject)
            return protobuf.decode_spans(body, self._reject), []
        except ValueError as error:
            raise HTTPException(400, f"the body cannot be read as {self.kind}: {error}") from None

    def _reject(self, cause: str) -> None:
        self.rejected += 1
        self.first_cause = self.first_cause or cause

    def response(self) -> Response:
        if self.rejected:
            warn_once("partial success", f"left out of a request: {self.first_cause}")
        if self.kind == JSON:
            counted = "rejectedLogRecords" if self.is_logs else "rejectedSpans"
            partial = {counted: str(self.rejected), "errorMessage": self.first_cause}
            return Response(dumps({"partialSuccess": partial} if self.rejected else {}), media_type=JSON)
        message = ExportTraceServiceResponse()  # The response for logs has the same encoding.
        if self.rejected:
            message.partial_success.rejected_spans = self.rejected
            message.partial_success.error_message = self.first_cause
        return Response(message.SerializeToString(), media_type=PROTOBUF)


def _inflate(body: bytes, encoding: str) -> bytes:
    """Decompress at most one byte more than the limit."""
    try:
        if encoding == "gzip":
            return gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_BODY_BYTES + 1)
        if encoding == "deflate":
            stream = zlib.decompressobj()
            body = stream.decompress(body, MAX_BODY_BYTES + 1)
            if not stream.eof and len(body) <= MAX_BODY_BYTES:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise HTTPException(400, f"the body is not whole {encoding} data") from None
    return body
