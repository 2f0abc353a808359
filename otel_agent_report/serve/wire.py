"""OTLP/HTTP on the wire: the bodies of requests, and answers in the sender's own encoding."""

import gzip
import zlib
from dataclasses import dataclass, field
from io import BytesIO

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTracePartialSuccess,
    ExportTraceServiceResponse,
)
from starlette.datastructures import Headers
from starlette.responses import Response

from .._json import dumps, loads_foreign
from ..ingest.otlp import protobuf
from ..ingest.otlp.decode import decode_request
from ..model.span import Log, Span

MAX_BODY_BYTES = 64 * 2**20  # As sent, and again once inflated.
JSON = "application/json"
PROTOBUF = "application/x-protobuf"

_ENCODINGS = ("identity", "gzip", "deflate")
_EXTRA_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "1"}}


class Refusal(Exception):
    """A request that is not taken. Senders try again after 429 and 503, and give up after the others."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    def answer(self, headers: Headers) -> Response:
        """A google.rpc.Status for an exporter, and plain text for anybody else."""
        kind, message = media_type(headers), str(self)
        if kind == PROTOBUF:  # Status is in another package. This message has the same field 2.
            body = ExportTracePartialSuccess(error_message=message).SerializeToString()
        elif kind == JSON:
            body = dumps({"message": message})
        else:
            body, kind = message.encode() + b"\n", "text/plain"
        return Response(body, self.status, _EXTRA_HEADERS.get(self.status), kind)


def media_type(headers: Headers) -> str:
    return headers.get("content-type", "").partition(";")[0].strip().lower()


def check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise Refusal(413, f"the body is over {MAX_BODY_BYTES // 2**20} MiB; send smaller batches")


@dataclass
class Export:
    """One request to /v1/traces or /v1/logs."""

    is_logs: bool
    kind: str
    encoding: str
    body: bytes = field(default=b"", repr=False)
    inflated_bytes: int = 0
    rejected: int = 0
    first_cause: str = ""

    @classmethod
    def announced_by(cls, headers: Headers, *, is_logs: bool) -> "Export":
        """Refuse a format that we do not read, before its body is sent."""
        kind, encoding = (
            media_type(headers),
            headers.get("content-encoding", "").strip().lower() or "identity",
        )
        if kind not in (PROTOBUF, JSON):
            raise Refusal(415, f"Content-Type must be {PROTOBUF} or {JSON}")
        if encoding not in _ENCODINGS:
            raise Refusal(415, "Content-Encoding must be gzip or deflate, or absent")
        return cls(is_logs, kind, encoding)

    def decode(self) -> tuple[list[Span], list[Log]]:
        """This uses the body up."""
        body, self.body = _inflate(self.body, self.encoding), b""
        self.inflated_bytes = len(body)
        check_size(len(body))
        try:
            if self.kind == JSON:
                return decode_request(loads_foreign(body or b"{}"), self._reject)
            if self.is_logs:
                return [], protobuf.decode_logs(body, self._reject)
            return protobuf.decode_spans(body, self._reject), []
        except ValueError as error:
            raise Refusal(400, f"the body cannot be read as {self.kind}: {error}") from None

    def _reject(self, cause: str) -> None:
        self.rejected += 1
        self.first_cause = self.first_cause or cause

    def answer(self) -> Response:
        if self.kind == JSON:
            counted = "rejectedLogRecords" if self.is_logs else "rejectedSpans"
            partial = {counted: str(self.rejected), "errorMessage": self.first_cause}
            return Response(dumps({"partialSuccess": partial} if self.rejected else {}), media_type=JSON)
        message = ExportTraceServiceResponse()  # The one for logs differs in its names alone.
        if self.rejected:
            message.partial_success.rejected_spans = self.rejected
            message.partial_success.error_message = self.first_cause
        return Response(message.SerializeToString(), media_type=PROTOBUF)


def _inflate(body: bytes, encoding: str) -> bytes:
    """It stops one byte past the limit."""
    try:
        if encoding == "gzip":
            return gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_BODY_BYTES + 1)
        if encoding == "deflate":
            stream = zlib.decompressobj()
            body = stream.decompress(body, MAX_BODY_BYTES + 1)
            if not stream.eof and len(body) <= MAX_BODY_BYTES:
                raise EOFError
    except (OSError, EOFError, zlib.error):
        raise Refusal(400, f"the body is not whole {encoding} data") from None
    return body
