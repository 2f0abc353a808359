"""Access control. The server holds prompts, and any web page or local user can send a request to loopback."""

import hashlib
import hmac
import ipaddress
import re
import secrets
from urllib.parse import quote, urlencode

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from .._peer import Address, can_tell_users, is_own_socket

_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")
_NO_GRPC = "this server takes OTLP over HTTP, not gRPC; set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf"
_OTHER_USER = "only the user who started this server may read; to let others in, give it a --token"
_NO_TOKEN = (
    "this server needs its token: open the link that it printed, or send the header "
    "`Authorization: Bearer <token>`"
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Access:
    """Admits those who have the *token*. With none, any local sender is admitted, and only this user reads.

    Where the system cannot tell users apart, readers need a token that is made here.
    """

    def __init__(self, token: str | None, listening_on: Address) -> None:
        self._is_local = token is None
        self.token = token or (None if can_tell_users(listening_on) else secrets.token_urlsafe(16))

    def check(self, request: Request) -> Response | None:
        """Raise if the request is refused. A link with the token gets a redirect that sets the cookie."""
        if request.method == "PRI":  # How HTTP/2, and so gRPC, opens a connection.
            raise HTTPException(505, _NO_GRPC)
        self._check_host_and_origin(request)
        if self._is_local and request.method == "POST":  # A Collector often runs as a user of its own.
            return None
        if self.token is not None:
            return _check_token(request, self.token)
        if not (request.client and is_own_socket(request.client, request.scope["server"])):
            raise HTTPException(403, _OTHER_USER)
        return None

    def _check_host_and_origin(self, request: Request) -> None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        # The Host check stops DNS rebinding. A token stops it too, so with one any name is accepted.
        if self._is_local and not ((match := _HOST.fullmatch(host)) and is_loopback(match[1] or match[2])):
            raise HTTPException(403, "the Host must be localhost or a loopback address, or give a --token")
        # An image or a frame has no Origin, and the time that a search takes would betray its result.
        is_embedded = request.headers.get("sec-fetch-dest", "document") != "document"
        is_foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
        is_own_origin = origin is None or origin.lower() in (f"http://{host}", f"https://{host}")
        if (is_embedded and is_foreign) or not is_own_origin:
            raise HTTPException(403, "requests from pages of another origin are refused")


def _check_token(request: Request, token: str) -> Response | None:
    scheme, _, given = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and _same(given.strip(), token):
        return None
    if request.method in ("GET", "HEAD"):
        # A browser sends a cookie to every port of a host, so the cookie is not the token and cannot write.
        cookie = f"otel-agent-report-{request.scope['server'][1]}"
        value = hashlib.sha256(f"reader {token}".encode()).hexdigest()
        if _same(request.query_params.get("token", ""), token):
            rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
            path = quote("/" + request.scope["path"].lstrip("/"))  # Two slashes would name a host.
            response = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
            response.set_cookie(cookie, value, httponly=True, samesite="lax")
            return response
        if _same(request.cookies.get(cookie, ""), value):
            return None
    raise HTTPException(401, _NO_TOKEN)


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
