"""Sending the model requests of Python's HTTP clients to the server, whatever their host.

Each client is patched where it would use the network, so in-process transports and mocks work as before.
"""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from io import BytesIO
from typing import Any
from urllib.parse import urlsplit

from . import network
from .link import CONTROL, HEADER, Answer, Link, patch

# More than the server speaks, so that a model on loopback is not called in another way.
_MODEL_PATH = re.compile(
    r"(?:/(?:completions|responses|input_tokens|messages|count_tokens|api/chat|api/generate)"
    r"|:(?:\w*[gG]enerateContent|countTokens|\w*[rR]awPredict))/?$"
)
# These are refused even on loopback, where a gateway may pass them on to a provider.
_UNSERVED_PATH = re.compile(
    r"/(?:embeddings|moderations|images/(?:generations|edits)|audio/(?:speech|trans\w+))$"
)
_MODEL_IN_PATH = re.compile("/(?:deployments|models|endpoints)/")
_PROMPT_KEYS = (b'"messages"', b'"input"', b'"contents"', b'"prompt"')
_OF_THE_ENCODING = ("content-encoding", "content-length", "transfer-encoding")


class _Exchange:
    """One request of the program. If `answer` is None, send `body` for real, inside `permit`."""

    def __init__(self, server: Link, url: object, body: object, refused: Callable[[str], Exception]) -> None:
        address = urlsplit(str(url))
        host, port = address.hostname or "", address.port or (443 if address.scheme == "https" else 80)
        self.answer: Answer | None = None
        self.body = body.encode() if isinstance(body, str) else body
        self.permit = network.opened(server, host.rstrip("."))
        self._server, self.live_id = server, ""
        is_allowed = network.is_named if _UNSERVED_PATH.search(address.path) else network.is_allowed
        if isinstance(self.body, bytes) and _is_for_model(address.path, self.body):
            # The query may hold a key, and only this much of it matters.
            path = address.path + "?alt=sse" * ("alt=sse" in address.query)
            try:
                answer = server.post(path, self.body)
            except ConnectionError as error:  # As the recorded call failed.
                raise refused(str(error)) from None
            self.live_id = answer.headers.get(HEADER, "")
            self.answer, self.body = (None, answer.body or self.body) if self.live_id else (answer, None)
        elif not is_allowed(server, host.rstrip("."), port):  # The connection may be open already.
            raise refused(network.refusal(server, host, port))

    def received(self, status: int, headers: Mapping[str, str], body: bytes) -> Answer:
        """Show a live reply to the server, which may stop the program before it acts on it."""
        self._server.post(CONTROL + "live", body, f"{self.live_id} {status}")
        return Answer(status, _without_encoding(headers), body)


def _is_for_model(path: str, body: bytes) -> bool:
    """A mail service has a /messages too."""
    return bool(
        _MODEL_PATH.search(path)
        and (b'"model"' in body or _MODEL_IN_PATH.search(path))
        and any(key in body for key in _PROMPT_KEYS)
    )


def _without_encoding(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name.lower() not in _OF_THE_ENCODING}


def _hide_our_proxy(module: Any) -> None:
    """It is for other programs. Here it would refuse live calls, and outlive the replay in cached clients."""
    patch(module, "getproxies", lambda server, _: dict(server.settings["proxies"]))


def patch_httpx(httpx: Any) -> None:
    def begin(server: Link, request: Any) -> tuple[_Exchange, Any]:
        body = request.content if _MODEL_PATH.search(request.url.path) else None
        exchange = _Exchange(server, request.url, body, httpx.ConnectError)
        if exchange.live_id:
            named = {"headers": _without_encoding(request.headers), "extensions": request.extensions}
            request = httpx.Request(request.method, request.url, content=exchange.body, **named)
        return exchange, request

    def response(answer: Answer) -> Any:
        return httpx.Response(answer.status, headers=answer.headers, stream=httpx.ByteStream(answer.body))

    def send(server: Link, original: Any, transport: Any, request: Any) -> Any:
        if _MODEL_PATH.search(request.url.path):
            request.read()
        exchange, request = begin(server, request)
        if exchange.answer:
            return response(exchange.answer)
        with exchange.permit:
            real = original(transport, request)
        if not exchange.live_id:
            return real
        return response(exchange.received(real.status_code, real.headers, real.read()))

    async def send_async(server: Link, original: Any, transport: Any, request: Any) -> Any:
        if _MODEL_PATH.search(request.url.path):
            await request.aread()
        exchange, request = begin(server, request)
        if exchange.answer:
            return response(exchange.answer)
        with exchange.permit:
            real = await original(transport, request)
        if not exchange.live_id:
            return real
        return response(exchange.received(real.status_code, real.headers, await real.aread()))

    patch(httpx.HTTPTransport, "handle_request", send)
    patch(httpx.AsyncHTTPTransport, "handle_async_request", send_async)
    _hide_our_proxy(httpx._utils)


def patch_requests(requests: Any) -> None:
    from urllib3 import HTTPResponse

    def send(server: Link, original: Any, adapter: Any, request: Any, *args: Any, **named: Any) -> Any:
        exchange = _Exchange(server, request.url, request.body, requests.ConnectionError)
        if (answer := exchange.answer) is None:
            if exchange.live_id:
                (request := request.copy()).prepare_body(exchange.body, None)
            with exchange.permit:
                real = original(adapter, request, *args, **named)
            if not exchange.live_id:
                return real
            answer = exchange.received(real.status_code, real.headers, real.content)
        raw = HTTPResponse(BytesIO(answer.body), answer.headers, answer.status, preload_content=False)
        return adapter.build_response(request, raw)

    patch(requests.adapters.HTTPAdapter, "send", send)
    _hide_our_proxy(requests.utils)


def patch_urllib(module: Any) -> None:
    from http.client import HTTPMessage, responses

    def send(server: Link, original: Any, handler: Any, connection: Any, request: Any, **named: Any) -> Any:
        exchange = _Exchange(server, request.full_url, request.data, module.URLError)
        if (answer := exchange.answer) is None:
            if exchange.live_id:
                request.data = exchange.body
            with exchange.permit:
                real = original(handler, connection, request, **named)
            if not exchange.live_id:
                return real
            answer = exchange.received(real.status, real.headers, real.read())
        headers = HTTPMessage()
        for name, value in answer.headers.items():
            headers[name] = value
        response = module.addinfourl(BytesIO(answer.body), headers, request.full_url, answer.status)
        response.msg = responses.get(answer.status, "")
        return response

    patch(module.AbstractHTTPHandler, "do_open", send)
    _hide_our_proxy(module)


def patch_aiohttp(aiohttp: Any) -> None:
    async def send(server: Link, original: Any, session: Any, method: str, url: Any, **named: Any) -> Any:
        address = session._build_url(url).extend_query(named.get("params") or {})
        body = named.get("data") if named.get("json") is None else session.json_serialize(named["json"])
        exchange = _Exchange(server, address, body, aiohttp.ClientConnectionError)
        if (answer := exchange.answer) is None:
            if exchange.live_id:
                headers = _without_encoding(dict(named.get("headers") or {}))
                data = aiohttp.BytesPayload(exchange.body, content_type="application/json")
                named |= {"json": None, "data": data, "headers": headers}
            with exchange.permit:
                real = await original(session, method, url, **named)
            if not exchange.live_id:
                return real
            answer = exchange.received(real.status, real.headers, await real.read())
        # Only aiohttp itself can make one of its responses, so have the server send this one back.
        echo = json.dumps([answer.status, answer.headers, b64encode(answer.body).decode()]).encode()
        url = f"http://127.0.0.1:{server.settings['port']}{CONTROL}echo"
        raises = named.get("raise_for_status")
        return await original(session, "POST", url, data=echo, headers={HEADER: "1"}, raise_for_status=raises)

    patch(aiohttp.ClientSession, "_request", send)
    _hide_our_proxy(aiohttp.helpers)
