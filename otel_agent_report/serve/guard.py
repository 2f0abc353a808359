"""Who gets in. Prompts pass through this server, and any web page can send a request to loopback."""

import hashlib
import hmac
import ipaddress
import re
from urllib.parse import quote, urlencode

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from .._log import warn_once
from .wire import Refusal

_HOST = re.compile(r"(?:\[([^\]]+)\]|([^:]+))(?::\d+)?")
_NO_TOKEN = (
    "this server needs its token: open the link that it printed, or send the header "
    "`Authorization: Bearer <token>`"
)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Guard:
    """Stands before every route."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self._app = app
        self._token = token
        # A browser sends a cookie to every port of a host, so ours is not the token, and can only read.
        self._pass = hashlib.sha256(f"reader {token}".encode()).hexdigest()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        try:
            self._check_names(request)
            answer = self._check_token(request, self._token) if self._token else None
        except Refusal as refusal:
            if request.method == "POST":
                warn_once(f"guard {refusal}", f"answered {refusal.status} to a sender: {refusal}")
            answer = refusal.answer(request.headers)
        await (answer or self._app)(scope, receive, send)

    def _check_names(self, request: Request) -> None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        # A page whose own name was pointed at loopback has no token. With one, any name of ours will do.
        if not self._token and not ((match := _HOST.fullmatch(host)) and is_loopback(match[1] or match[2])):
            raise Refusal(403, "the Host must be localhost or a loopback address; other names need --token")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}"):
            raise Refusal(403, "requests from pages of another origin are refused")

    def _check_token(self, request: Request, token: str) -> Response | None:
        """Return a response if the token came in a link, to be exchanged for a cookie."""
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer" and _same(given.strip(), token):
            return None
        if request.method in ("GET", "HEAD"):
            cookie = f"otel-agent-report-{request.scope['server'][1]}"
            if _same(request.query_params.get("token", ""), token):
                rest = urlencode([pair for pair in request.query_params.multi_items() if pair[0] != "token"])
                path = quote("/" + request.scope["path"].lstrip("/"))  # With two, it would name a host.
                response = RedirectResponse(f"{path}?{rest}" if rest else path, 303)
                response.set_cookie(cookie, self._pass, httponly=True, samesite="lax")
                return response
            if _same(request.cookies.get(cookie, ""), self._pass):
                return None
        raise Refusal(401, _NO_TOKEN)


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())
