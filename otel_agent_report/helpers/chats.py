"""The step of one model call."""

import time
from collections.abc import Collection
from copy import copy
from functools import partial
from typing import Any, Literal, overload

from opentelemetry.trace import SpanKind, Tracer, TracerProvider

from ..steps.messages.parameters import PROMPT_FIELDS, SETTINGS
from ..steps.messages.responses import Response
from .accumulator import StreamAccumulator
from .base import T, guarded, innermost
from .chat_attributes import (
    USAGE_KEYS,
    asks_for_tool,
    client_json,
    read_reply,
    request_attributes,
    response_attributes,
)
from .decorators import F, Helper
from .streams import is_stream, watch

_CLIENTS = ("openai", "anthropic", "ollama")
_PROMPT_NAMES = ("messages", "input", "contents", "prompt")


class Chat(Helper):
    """What `chat()` gives."""

    _KIND, _OPERATION, _NAME_KEY = "chat", "chat", "gen_ai.request.model"
    _SPAN_KIND = SpanKind.CLIENT
    _READS_DEFAULTS = True
    _request: dict[str, Any]
    _is_whole = True  # False for a function of the application's, whose arguments are not the request.
    _vendor: str | None = None
    _started = 0.0
    _response: Response
    _billed: dict[object, Response]  # A block may ask several times, as until a reply is valid.
    _stated_usage: dict[str, int]
    _rescued: list[dict[str, Any]]
    _accumulator: StreamAccumulator | None = None
    _stream: Literal["none", "unread", "reading", "abandoned", "complete"] = "none"
    _ends_with_stream = False  # True if the block ended before the stream was read.

    def __call__(self, function: F) -> F:
        step = copy(self)
        step._is_whole = str(getattr(function, "__module__", "")).partition(".")[0] in (*_CLIENTS, "litellm")
        return Helper.__call__(step, function)

    def response(self, response: T) -> T:
        """Record a client's response, as an object or a dict, or else the reply's text. It is returned."""
        if response is not None and self._accepts_values():
            if is_stream(response):
                return self.stream(response)
            self._read(response)
        return response

    def result(self, value: T) -> T:
        """The same as `response`."""
        return self.response(value)

    def stream(self, stream: T) -> T:
        """Record a stream as you read it: `for chunk in call.stream(s)`, or `async for`.

        If the `with` block ends before the first chunk is read, the step lasts until the stream does.
        """
        if not self._accepts_values():
            return stream
        self._note_billed()
        self._accumulator, self._stream = StreamAccumulator(), "unread"
        self._record_provider(stream)
        proxy: T = watch(stream, self._chunk_arrived, partial(self._stream_ended, self._accumulator))
        return proxy

    def usage(
        self,
        input_tokens: int | None = None,
        output_tokens: int | None = None,
        *,
        cached_tokens: int | None = None,
        cache_write_tokens: int | None = None,
        reasoning_tokens: int | None = None,
    ) -> None:
        """State token counts by hand. The input includes the cache, and the output the reasoning."""
        if self._accepts_values():
            counts = (input_tokens, output_tokens, cached_tokens, cache_write_tokens, reasoning_tokens)
            self._stated_usage |= {f: n for f, n in zip(USAGE_KEYS, counts, strict=True) if n is not None}

    def cost(self, usd: float) -> None:
        """State what the call cost. It is used when the model has no row in `prices`."""
        self._set("agent_report.cost_usd", usd)

    def attempts(self, count: int) -> None:
        """State how many requests the call took, the one that succeeded included."""
        self._set("agent_report.chat.attempts", count)

    @guarded
    def rescued(
        self, name: str | None = None, arguments: object = None, *, call_id: str | None = None
    ) -> None:
        """State that the model wrote a tool call as text, and which call you made of it."""
        if self._accepts_values():
            call = {"type": "tool_call", "id": call_id, "name": name, "arguments": arguments}
            self._rescued.append(
                client_json({key: value for key, value in call.items() if value is not None})
            )

    def _start(self, tracer: Tracer) -> None:
        self._response, self._billed, self._stated_usage, self._rescued = Response(), {}, {}, []
        self._accumulator, self._stream = None, "none"
        self._started = time.perf_counter()
        super()._start(tracer)

    def _start_attributes(self) -> dict[str, Any]:
        return {"gen_ai.provider.name": self._vendor}

    def _record_input(self) -> None:
        self.span.set_attributes(request_attributes(self._request, is_whole=self._is_whole))

    def _called(self, name: str, arguments: dict[str, Any]) -> None:
        given = {key: value for key, value in arguments.items() if key not in self._omit}
        if isinstance(model := given.pop("model", None), str):
            self._name = model
        request = {key: value for key, value in self._request.items() if value is not None} | given
        first = next(iter(given.values()), None)
        if request.keys().isdisjoint(_PROMPT_NAMES) and isinstance(first, str | list):
            request["messages"] = first
        known = (*SETTINGS, *PROMPT_FIELDS, "tools", "stream", *self._request)
        self._request = request if self._is_whole else {key: request[key] for key in request if key in known}

    def _yielded(self, item: Any) -> None:
        # A generator that has called stream() or response() only passes on what is recorded already.
        if self._stream == "none" and not self._response.messages:
            self._accumulator = self._accumulator or StreamAccumulator()
            self._accumulate(item)

    @guarded
    def _read(self, response: Any) -> None:
        self._record_provider(response)
        self._note_billed()
        self._response, self._accumulator = read_reply(response), None

    @guarded
    def _note_billed(self) -> None:
        response = self._accumulator.response() if self._accumulator else self._response
        if response.counts:
            self._billed[response.id or str(response.counts)] = response

    def _record_provider(self, value: Any) -> None:
        if self._vendor is None and (package := type(value).__module__.partition(".")[0]) in _CLIENTS:
            self._set("gen_ai.provider.name", package)

    def _chunk_arrived(self, chunk: Any) -> None:
        if self._recording and self._stream != "complete":  # A list of chunks can be read twice.
            self._stream = "reading"
            self._accumulate(chunk)

    @guarded
    def _accumulate(self, chunk: Any) -> None:
        if (accumulator := self._accumulator) is not None:
            if not accumulator.chunks:
                self._record_provider(chunk)
                self._set("gen_ai.response.time_to_first_chunk", time.perf_counter() - self._started)
            accumulator.add(chunk)

    @guarded
    def _stream_ended(self, accumulator: object, stream: Any, error: BaseException | None) -> None:
        if complete := isinstance(error, StopIteration | StopAsyncIteration):
            error = None
        # After a retry the step has a new accumulator, and the first stream no longer counts.
        if self._recording and accumulator is self._accumulator and self._stream in ("unread", "reading"):
            if self._stream == "unread":
                self._read_snapshot(stream)
            self._stream = "complete" if complete else "abandoned"
            if self._ends_with_stream:
                self._finish(error)
            elif isinstance(error, Exception) and self._accumulator is not None:
                self._accumulator.error = error  # The block may catch it, and may try again.

    def _read_snapshot(self, stream: Any) -> None:
        """Anthropic's `text_stream` bypasses the proxy, but the stream keeps the message so far."""
        try:
            snapshot = stream.current_message_snapshot
        except (AttributeError, AssertionError):
            return
        if snapshot.stop_reason is not None:
            self._read(snapshot)

    def _finish(self, error: BaseException | None) -> None:
        self._ends_with_stream = error is None and self._stream == "unread" and self._accumulator is not None
        if not self._ends_with_stream:
            super()._finish(error)

    @guarded
    def _fail(self, error: str | BaseException) -> None:
        super()._fail(error)
        # A client's message leaves out the code and the type, by which programs tell errors apart.
        if isinstance(body := getattr(error, "body", None), dict):
            fields = body["error"] if isinstance(body.get("error"), dict) else body
            known = {name: fields[name] for name in ("type", "code", "param") if name in fields}
            self._set("agent_report.chat.provider_error", known or None)

    @guarded
    def _record_output(self, error: BaseException | None) -> None:
        response = self._response
        if (accumulator := self._accumulator) is not None:
            response = accumulator.response()
            if error is None and accumulator.error is not None:
                self._fail(accumulator.error)
            elif error is None and response.stop_reason is None and self._stream not in ("none", "complete"):
                self._set("agent_report.state", "cancelled")  # The stream was abandoned.
        if calls := [call for call in self._rescued if "name" in call]:
            response.messages = response.messages or [{"role": "assistant", "parts": []}]
            response.messages[0]["parts"] += calls
        if self._billed:
            self._note_billed()
        billed = [*self._billed.values()] or [response]
        self.span.set_attributes(response_attributes(response, billed, self._stated_usage))
        if asked := bool(self._rescued) or asks_for_tool(response):
            self._set("agent_report.chat.tool_call_source", "rescued" if self._rescued else "native")
        if error is None and self._outer is not None:
            self._outer._model_call_ended(asked)


@overload
def chat(model: F, /) -> F: ...
@overload
def chat(
    model: str | None = None,
    messages: object = None,
    *,
    system: object = None,
    tools: object = None,
    provider: str | None = None,
    omit: Collection[str] = (),
    tracer_provider: TracerProvider | None = None,
    **request: Any,
) -> Chat: ...
def chat(
    model: Any = None,
    messages: object = None,
    *,
    provider: str | None = None,
    omit: Collection[str] = (),
    tracer_provider: TracerProvider | None = None,
    **request: Any,
) -> Any:
    """One model call. It takes the client's own arguments, so `chat(**request)` works.

    As a decorator it reads them from the function's arguments, and the response from what that returns.
    """
    step = Chat()
    step._request, step._vendor = request | {"messages": messages}, provider
    return step._take_arguments(model, omit, tracer_provider)


def current_chat() -> Chat:
    """The chat step that this code runs in, for a decorated function. Outside one, it records nothing."""
    return innermost(Chat)
