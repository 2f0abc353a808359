"""Access control. The server holds prompts, and any web page can send a request to loopback."""

import hashlib
import hmac
import ipaddress
import re
from urllib.parse import quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from .protocol import error_response

_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")
_NO_GRPC = "this server takes OTLP over HTTP, not gRPC; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
_NO_TOKEN = (
    "this server needs its token: open the link that it printed, or send the header "
    "`Authorization: Bearer <token>`"
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class AuthMiddleware:
    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token
        # A browser sends a cookie to every port of a host, so the cookie is not the token and cannot write.
        self._cookie_value = hashlib.sha256(f"reader {token}".encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            if request.method == "PRI":  # How HTTP/2, and so gRPC, opens a connection.
                raise HTTPException(505, _NO_GRPC)
            self._check_host_and_origin(request)
            response = self._check_token(request, self._token) if self._token else None
        except HTTPException as error:
            response = error_response(request, error)
        await (response or self._app)(scope, receive, send)

    def _check_host_and_origin(self, request: Request) -> None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        # The Host check stops DNS rebinding. A token stops it too, so with one any name is accepted.
        if not self._token and not ((match := _HOST.fullmatch(host)) and is_loopback(match[1] or match[2])):
            raise HTTPException(
                403, "the Host must be localhost or a loopback address; other names need --token"
            )
        # An image or a frame has no Origin, and the time that a search takes would betray its result.
        is_embedded = request.headers.get("sec-fetch-dest", "document") != "document"
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_own_origin = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
        if (is_embedded and is_foreign) or not is_own_origin:
            raise HTTPException(403, "requests from pages of another origin are refused")

    def _check_token(self, request: Request, token: str) -> Response | None:
        """Return a redirect that sets the cookie if the token came in a link."""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(given.strip(), token):
            return None
        if request.method in ("GET", "HEAD"):
            cookie = f"otel-agent-report-{request.scope['server'][1]}"
            if _same(request.query_params.get("token", ""), token):
                rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
                path = quote("/" + request.scope["path"].lstrip("/"))  # Two slashes would name a host.
                response = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
                response.set_cookie(cookie, self._cookie_value, httponly=True, samesite="lax")
                return response
            if _same(request.cookies.get(cookie, ""), self._cookie_value):
                return None
        raise HTTPException(401, _NO_TOKEN)


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
