"""Sending the model requests of Python's HTTP clients to the server, whatever their host.

Each client is patched where it would use the network, so in-process transports and mocks work as before.
"""

import json
import re
from base64 import b64encode
from collections.abc import Callable, Coroutine, Mapping
from io import BytesIO
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from . import functions, network
from .link import CONTROL, HEADER, UNCOVERED, Answer, Link, patch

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


class _Client(NamedTuple):
    """How one client handles one request. For an async client, a response or a body may be an awaitable."""

    error: Callable[[str], Exception]  # For a connection that fails.
    send: Callable[[bytes | None], Any]  # Sends it for real, with another body if it gets one.
    read: Callable[[Any], tuple[int, Mapping[str, str], Any]]  # A real response's status, headers and body.
    respond: Callable[[Answer], Any]  # Makes a response.


async def _exchange(server: Link, client: _Client, url: object, body: object) -> Any:
    """The response to a request: the server's, or a real one if the request is allowed or goes live."""
    address = urlsplit(str(url))
    host = (address.hostname or "").rstrip(".")
    port = address.port or (443 if address.scheme == "https" else 80)
    body = body.encode() if isinstance(body, str) else body
    if not (isinstance(body, bytes) and _is_for_model(address.path, body)):
        is_allowed = network.is_named if _UNSERVED_PATH.search(address.path) else network.is_allowed
        if not is_allowed(server, host, port):  # The connection may be open already.
            raise client.error(network.refusal(server, host, port))
        with network.opened(server, host):
            return await _result(client.send(None))
    try:  # The query may hold a key, and only this much of it matters.
        answer = verdict = server.post(address.path + "?alt=sse" * ("alt=sse" in address.query), body)
    except ConnectionError as error:  # As the recorded call failed.
        raise client.error(str(error)) from None
    if live_id := answer.headers.get(HEADER):
        with network.opened(server, host):
            status, headers, content = client.read(await _result(client.send(answer.body or body)))
        answer = Answer(status, _without_encoding(headers), await _result(content))
        # The server sees the reply first, and may stop the program before it acts on it.
        verdict = server.post(CONTROL + "live", answer.body, f"{live_id} {status}")
    for tool in json.loads(verdict.headers.get(UNCOVERED, "[]")):
        functions.block_named(server, tool)
    return await _result(client.respond(answer))


async def _result(value: Any) -> Any:
    return await value if hasattr(value, "__await__") else value


def _blocking(function: Callable[..., Coroutine[Any, Any, Any]]) -> Callable[..., Any]:
    """For a blocking client, with which *function* has nothing to wait for."""

    def run(*args: Any, **named: Any) -> Any:
        try:
            function(*args, **named).send(None)
        except StopIteration as done:
            return done.value

    return run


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
    async def handle(server: Link, original: Any, transport: Any, request: Any) -> Any:
        read_body = methodcaller("read" if isinstance(transport, httpx.HTTPTransport) else "aread")

        def send(body: bytes | None) -> Any:
            if body is None:
                return original(transport, request)
            named = {"headers": _without_encoding(request.headers), "extensions": request.extensions}
            return original(transport, httpx.Request(request.method, request.url, content=body, **named))

        def respond(answer: Answer) -> Any:
            return httpx.Response(answer.status, headers=answer.headers, stream=httpx.ByteStream(answer.body))

        body = await _result(read_body(request)) if _MODEL_PATH.search(request.url.path) else None
        client = _Client(
            httpx.ConnectError, send, lambda it: (it.status_code, it.headers, read_body(it)), respond
        )
        return await _exchange(server, client, request.url, body)

    patch(httpx.HTTPTransport, "handle_request", _blocking(handle))
    patch(httpx.AsyncHTTPTransport, "handle_async_request", handle)
    _hide_our_proxy(httpx._utils)


def patch_requests(requests: Any) -> None:
    from urllib3 import HTTPResponse

    def handle(server: Link, original: Any, adapter: Any, request: Any, *args: Any, **named: Any) -> Any:
        def send(body: bytes | None) -> Any:
            if body is None:
                return original(adapter, request, *args, **named)
            (edited := request.copy()).prepare_body(body, None)
            return original(adapter, edited, *args, **named)

        def respond(answer: Answer) -> Any:
            raw = HTTPResponse(BytesIO(answer.body), answer.headers, answer.status, preload_content=False)
            return adapter.build_response(request, raw)

        client = _Client(
            requests.ConnectionError, send, attrgetter("status_code", "headers", "content"), respond
        )
        return _exchange(server, client, request.url, request.body)

    patch(requests.adapters.HTTPAdapter, "send", _blocking(handle))
    _hide_our_proxy(requests.utils)


def patch_urllib(module: Any) -> None:
    from http.client import HTTPMessage, responses

    def handle(server: Link, original: Any, handler: Any, connection: Any, request: Any, **named: Any) -> Any:
        def send(body: bytes | None) -> Any:
            if body is not None:
                request.data = body
            return original(handler, connection, request, **named)

        def respond(answer: Answer) -> Any:
            headers = HTTPMessage()
            for name, value in answer.headers.items():
                headers[name] = value
            response = module.addinfourl(BytesIO(answer.body), headers, request.full_url, answer.status)
            response.msg = responses.get(answer.status, "")
            return response

        client = _Client(module.URLError, send, lambda it: (it.status, it.headers, it.read()), respond)
        return _exchange(server, client, request.full_url, request.data)

    patch(module.AbstractHTTPHandler, "do_open", _blocking(handle))
    _hide_our_proxy(module)


def patch_aiohttp(aiohttp: Any) -> None:
    def handle(server: Link, original: Any, session: Any, method: str, url: Any, **named: Any) -> Any:
        def send(body: bytes | None) -> Any:
            if body is not None:
                data = aiohttp.BytesPayload(body, content_type="application/json")
                named.update(
                    json=None, data=data, headers=_without_encoding(dict(named.get("headers") or {}))
                )
            return original(session, method, url, **named)

        def respond(answer: Answer) -> Any:
            """Only aiohttp itself can make one of its responses, so have the server send this one back."""
            data = json.dumps([answer.status, answer.headers, b64encode(answer.body).decode()]).encode()
            echo = f"http://127.0.0.1:{server.settings['port']}{server.settings['prefix']}{CONTROL}echo"
            raises = named.get("raise_for_status")
            return original(session, "POST", echo, data=data, headers={HEADER: "1"}, raise_for_status=raises)

        body = named.get("data") if named.get("json") is None else session.json_serialize(named["json"])
        client = _Client(
            aiohttp.ClientConnectionError, send, lambda it: (it.status, it.headers, it.read()), respond
        )
        return _exchange(
            server, client, session._build_url(url).extend_query(named.get("params") or {}), body
        )

    patch(aiohttp.ClientSession, "_request", handle)
    _hide_our_proxy(aiohttp.helpers)
