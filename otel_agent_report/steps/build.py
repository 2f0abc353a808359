"""Turning a ParsedSpan into a Step. Everything that is ever written passes through here and is masked."""

from operator import is_
from typing import Any
from zlib import crc32

from msgspec.structs import replace

from .._json import SORT_KEYS, dumps, json_of, maybe_json
from ..model.contents import Contents
from ..model.error_results import error_in
from ..model.scores import Score
from ..model.step import EMBEDDING, ENTRY, FETCH, HTTP_CLIENT, LOG, OPERATIONS, Facts, Step
from ..options import Options
from .dedupe import ContentDeduper
from .dialects.base import ParsedSpan
from .digests import digest, input_digests
from .failure import add_failure
from .masking.attributes import allowed_attributes, is_identifier
from .masking.masker import Masker
from .messages.documents import read_documents, read_texts
from .messages.parameters import OWN_PARAMETERS, read_api, read_parameters
from .messages.parse import Part, as_list, read_message
from .messages.payloads import read_payload, without_vectors
from .messages.responses import STOP_REASONS, read_stop_word
from .messages.usage import amount, count
from .pricing import add_price, add_provider_tools, host_in

_DROPPED_NOTE = (
    "The SDK dropped {} of this span's attributes. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT to keep them."
)
_CUT_JSON_NOTE = (
    "The messages were cut mid-JSON and are shown as text. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT."
)

_ASGI_MESSAGES = (" http send", " http receive", " websocket send", " websocket receive")


class StepBuilder:
    """Builds the steps of one run. A ParsedSpan is never changed, so that a failed write can be redone."""

    def __init__(self, options: Options, masker: Masker, contents: Contents) -> None:
        self._options = options
        self._content = options.content
        self._masker = masker
        self._name = masker.name
        self._contents = contents
        self._deduper = ContentDeduper(contents, masker)
        self._origins: dict[tuple[int, str, str, str | None], tuple[int, object]] = {}
        self._prices = options.prices
        self._open: dict[str, tuple[ParsedSpan, Step]] = {}  # By span id.

    def forget_raw_text(self) -> None:
        self._deduper, self._open = ContentDeduper(self._contents, self._masker), {}

    def build(self, parsed: ParsedSpan) -> Step:
        """A step that was built while it was open is built again only if its span has changed."""
        span = parsed.span
        earlier, step = self._open.pop(span.id, (None, None))
        if earlier and step and _has_only_ended(earlier, parsed):
            step.facts.pop("writer", None)  # Only an open step has one.
            return replace(step, end_ns=span.end_ns)
        step = self._build(parsed)
        if span.end_ns is None:
            self._open[span.id] = parsed, step
        return step

    def _build(self, parsed: ParsedSpan) -> Step:
        span = parsed.span
        data = parsed.data.copy() if parsed.data else {}
        facts: Facts = {"role": parsed.role} if parsed.role else {}
        step = Step(
            span.id,
            span.parent_id,
            "",
            LOG if not span.id else "step" if parsed.kind in OPERATIONS else parsed.kind,
            span.start_ns,
            span.end_ns,
            None,
            self._origin(parsed),
            data,
            facts,
            None,
        )
        kind = parsed.target or parsed.kind
        if kind == "chat" or parsed.role == FETCH:  # The tree gives a fetch's result to its call.
            name = self._add_model_call(parsed, step) or parsed.name
        elif kind == "tool":
            name = parsed.tool or parsed.name
            self._add_tool_call(parsed, step)
        elif kind in OPERATIONS:
            name = self._add_operation(parsed, step) or parsed.name
        else:
            name = parsed.name
            self._add_container(parsed, step)
        if name is None or (self._content and parsed.title and kind not in ("chat", "tool")):
            name = (self._content and parsed.title) or span.name
        step.name = self._name("name", name)
        if not span.name.endswith(step.name):
            data["spanName"] = self._name("name", span.name)

        if span.remote_parent:
            facts["remote"] = True
        if parsed.session is not None:
            facts["session"] = self._name("sessionId", parsed.session)
        if parsed.agent is not None and kind != "agent":
            facts["agent"] = self._name("name", parsed.agent)
        if parsed.meta:
            data["meta"] = self._masker.value(None, parsed.meta)
        if parsed.plumbing or (kind == "step" and span.name.endswith(_ASGI_MESSAGES)):
            data["plumbing"] = True
        if parsed.evaluation is not None:
            data["evaluation"] = self._name("name", parsed.evaluation)
        if parsed.scores and (scores := self._masked_scores(parsed.scores)):
            facts["scores"] = scores
        if span.dropped_attributes:
            facts["dropped"] = span.dropped_attributes
            data["notes"] = [*data.get("notes", ()), _DROPPED_NOTE.format(span.dropped_attributes)]
        if parsed.attributes or parsed.events or span.failed or parsed.failed:
            self._add_unconsumed(parsed, step)
        if step.kind == LOG:
            self._identify_log(parsed, step)
        return step

    def _origin(self, parsed: ParsedSpan) -> int:
        span, hint = parsed.span, parsed.hint
        # Some exports have no scopes. The first word of a call's name then tells instrumentations apart.
        scope = span.scope or ("" if parsed.kind == "step" else span.name.partition(" ")[0])
        key = (id(span.resource), span.scope, scope, hint)
        if (known := self._origins.get(key)) is None:
            resource = self._masker.value(None, allowed_attributes(span.resource or {}, self._content))
            origin = {"scope": crc32(json_of(scope)), "resource": resource, "hint": hint}
            if not span.scope:
                origin["unscoped"] = True
            # Keep the resource alive, so that its id() is not reused.
            known = self._origins[key] = (self._contents.add(origin), span.resource)
        return known[0]

    def _masked_scores(self, scores: tuple[Score, ...]) -> list[list[Any]]:
        """With content off, only numbers and booleans are kept."""
        return [
            [
                time_ns,
                self._name("name", name),
                self._name("score", value) if isinstance(value, str) else value,
                self._masker.text("comment", comment) if comment and self._content else None,
                self._name("score", label) if label and self._content else None,
            ]
            for time_ns, name, value, comment, label in scores
            if self._content or not isinstance(value, str)
        ]

    def _add_model(self, parsed: ParsedSpan, step: Step) -> Any:
        """Add the model, its usage and its price, and return the model's name."""
        data, facts = step.data, step.facts
        model = parsed.model or parsed.request_model
        if host := host_in(parsed.attributes, parsed.provider):
            facts["host"] = self._name("host", host)
        add_price(parsed, step, self._prices)
        if parsed.usage:
            data.update(parsed.usage)
        if model is not None:
            data["model"] = self._name("model", model)
        if parsed.request_model is not None:
            facts["request_model"] = self._name("model", parsed.request_model)
        if parsed.provider is not None:
            data["provider"] = self._name("provider", parsed.provider)
        return model

    def _add_operation(self, parsed: ParsedSpan, step: Step) -> Any:
        data, is_embedding = step.data, parsed.kind == EMBEDDING
        data["operation"] = parsed.kind
        if self._content and (texts := read_texts(parsed.input) or read_texts(parsed.prompt)):
            data["input"] = self._masker.value("input", texts)
        if parsed.output is not None and not is_embedding:
            step.facts["documents"] = len(documents := read_documents(parsed.output))
            if self._content:
                data["output"] = self._masker.value("output", documents)
        if is_embedding:
            return self._add_model(parsed, step)
        add_price(parsed, step, self._prices)
        return None

    def _add_model_call(self, parsed: ParsedSpan, step: Step) -> Any:
        data, facts = step.data, step.facts
        model = self._add_model(parsed, step)
        if parsed.estimated:
            facts["estimated"] = parsed.estimated
        if parsed.omits_cache:
            facts["omits_cache"] = True
        elif parsed.omits_zero:
            facts["omits_zero"] = True
        if parsed.response_id is not None:
            data["responseId"] = self._masker.text("responseId", str(parsed.response_id))
        if parsed.attempts is not None and (attempts := count(parsed.attempts) or 0) > 1:
            data["attempts"] = attempts
        if (seconds := amount(parsed.first_chunk_seconds)) is not None:
            data["firstChunkMs"] = round(seconds * 1000, 3)
        if (seconds := amount(parsed.stream_seconds)) is not None:
            facts["stream_ns"] = int(seconds * 1e9)
        if self._content:  # Before the reply, as the deduper matches the prompt against the last reply.
            self._add_prompt(parsed, step)
        reason, parts = parsed.stop_reason, []
        if parsed.reply is not None:
            items = as_list(parsed.reply)
            reason = reason or [item.get("finish_reason") for item in items if isinstance(item, dict)]
            parts = self._add_reply(items, step)
            if "asked" not in facts and items and _is_blank(parts, has_prompt=parsed.prompt is not None):
                facts["blank"] = True
        if reason and (word := read_stop_word(reason)) and (self._content or is_identifier(word)):
            data["stopReason"] = self._name("stopReason", general := STOP_REASONS.get(word, word))
            if word != general:
                data["stopWord"] = word
        if self._content and isinstance(fields := maybe_json(parsed.provider_error), dict):
            data["providerError"] = self._masker.value("error", fields)
        add_provider_tools(parsed, step, parts)
        return model

    def _add_reply(self, items: list[Any], step: Step) -> list[Part]:
        """Add the reply and the tools that it asks for, and return its parts."""
        facts, parts = step.facts, []
        for item in items:
            message = read_message(item, "assistant")
            if self._content:
                facts.setdefault("reply", []).append(self._deduper.reply(item, message))
            parts += message["parts"]
        for part in parts:
            if part["type"] == "tool_call":
                call_id = part.get("id") and self._name("callId", part["id"])
                name = self._name("name", part.get("name", ""))
                facts.setdefault("asked", []).append([call_id, name])
                if type(given := part.get("arguments")) is str and _is_broken_json(given):
                    facts.setdefault("malformed", []).append(name)
        return parts

    def _add_prompt(self, parsed: ParsedSpan, step: Step) -> None:
        facts, raw = step.facts, parsed.prompt
        if raw is not None or (parsed.system is not None and step.kind != "agent"):
            facts["prompt"] = self._deduper.prompt(parsed.system, raw)
            if markers := self._deduper.cache_markers(facts["prompt"]):
                step.data["cacheControl"] = markers
            if type(raw) is str and raw.startswith('[{"') and not raw.rstrip().endswith("]"):
                step.data["notes"] = [_CUT_JSON_NOTE]
        if parsed.message is not None:
            facts["message"] = self._deduper.message("prompt", read_message(parsed.message))
        if parsed.tools:
            facts["tools"] = self._deduper.tools(parsed.tools)
        parameters, forms = read_parameters(parsed.attributes) if parsed.attributes else ({}, {})
        if parameters:
            step.data["parameters"] = self._masker.value("parameters", parameters)
        if forms:
            step.data["promptFields"] = forms
        if api := read_api(forms, parsed.attributes, parsed.span.name, parsed.provider, parsed.response_id):
            step.data["api"] = api

    def _add_tool_call(self, parsed: ParsedSpan, step: Step) -> None:
        data, facts = step.data, step.facts
        if parsed.call_id is not None:
            data["callId"] = self._name("callId", parsed.call_id)
        if parsed.cost is not None:
            add_price(parsed, step, self._prices)
        if parsed.input is not None:
            given = read_payload(parsed.input)
            facts["input_bytes"] = _size(parsed.input)
            if self._content:
                data["input"] = self._masker.value("input", given)
            facts["digest"], facts["digest_key"], arguments = input_digests(given, data.get("input"))
            facts["arguments"] = {
                self._name("name", name): argument
                for name, argument in arguments.items()
                if self._content or is_identifier(str(name))
            }
        if parsed.output is not None:
            if self._content:
                facts["output"] = position = self._deduper.result(parsed.output)
                result = self._contents.values[position]
                if sent_as := self._deduper.result_layout(parsed.output, position):
                    data["outputSentAs"] = sent_as
            else:
                result = read_payload(parsed.output)
                facts["output_digest"] = digest(parsed.output)
            facts["output_bytes"] = _size(parsed.output)
            if error := error_in(result, str(parsed.tool or parsed.name)):
                data["errorResult"] = str(error) if self._content else error.kind
        elif (size := count(parsed.output_bytes)) is not None:
            facts["output_bytes"] = size
        if parsed.description is not None and self._content:
            data["description"] = self._name("description", parsed.description)

    def _add_container(self, parsed: ParsedSpan, step: Step) -> None:
        data, facts = step.data, step.facts
        if (model := parsed.model or parsed.request_model) is not None:
            facts["request_model"] = self._name("model", model)
        if (parsed.usage or parsed.cost is not None) and parsed.kind in ("agent", "workflow"):
            facts["usage"] = parsed.usage or {}
            if parsed.response_id is not None:
                facts["response_id"] = self._masker.text("responseId", str(parsed.response_id))
            add_price(parsed, step, self._prices)
        if (parsed.usage or parsed.cost or (model and parsed.kind == "step")) and parsed.kind != "agent":
            stated = {"model": facts.get("request_model"), "costUsd": amount(parsed.cost)}
            data["usage"] = (parsed.usage or {}) | {key: value for key, value in stated.items() if value}
        if not self._content:
            return
        if parsed.prompt is not None or (parsed.system is not None and parsed.kind == "step"):
            facts["prompt"] = self._deduper.prompt(parsed.system, parsed.prompt)
        if parsed.reply is not None:
            self._add_reply(as_list(parsed.reply), step)
        if parsed.tools and step.kind == "step" and not parsed.plumbing:
            facts["tools"] = self._deduper.tools(parsed.tools)
        if parsed.input is not None:
            data["input"] = self._deduper.state("input", parsed.input, is_plumbing=parsed.plumbing)
        if parsed.output is not None:
            data["output"] = self._deduper.state("output", parsed.output, is_plumbing=parsed.plumbing)

    def _add_unconsumed(self, parsed: ParsedSpan, step: Step) -> None:
        """Add what no dialect consumed: the span's failure, its events and its other attributes."""
        attributes = parsed.attributes.copy() if step.kind != LOG else {}
        if "session.id" in attributes:
            step.facts.setdefault("session", self._name("sessionId", attributes.pop("session.id")))
        if "http.request.method" in attributes or "http.method" in attributes or "rpc.method" in attributes:
            _add_http(step, attributes)
        used = add_failure(parsed, step, self._masker, self._content, self._options.pauses)
        attributes.pop("error.type", None)
        attributes.pop(OWN_PARAMETERS, None)
        if self._content and (events := [event for event in parsed.events if event is not used]):
            step.data["events"] = [
                {
                    "name": self._name("name", event.name),
                    "at": event.time_ns // 1000 / 1000,
                    "attributes": self._masker.value(
                        None, allowed_attributes(without_vectors(event.attributes), True)
                    ),
                }
                for event in events
            ]
        if attributes := allowed_attributes(attributes, self._content):
            step.attributes = self._masker.value(None, without_vectors(attributes))

    def _identify_log(self, parsed: ParsedSpan, step: Step) -> None:
        if parsed.target:
            step.facts["target"] = parsed.target
        if parsed.response_id is not None:
            step.data["responseId"] = self._masker.text("responseId", str(parsed.response_id))
        step.data.pop("spanName", None)
        # A log record has no id; derive one that is the same on every import.
        prompt = self._contents.prompts[step.facts["prompt"]] if "prompt" in step.facts else None
        content = [
            step.data,
            step.facts.get("message", prompt),
            step.facts.get("reply"),
            *step.facts.get("scores", ()),
        ]
        step.id = f"{step.parent_id}:{step.start_ns}:{crc32(dumps([step.name, content], option=SORT_KEYS))}"


def _has_only_ended(earlier: ParsedSpan, parsed: ParsedSpan) -> bool:
    if not all(map(is_, earlier.raw_values, parsed.raw_values)):  # Equality alone would take False for 0.
        return False
    return parsed == replace(earlier, span=replace(earlier.span, end_ns=parsed.span.end_ns))


def _add_http(step: Step, attributes: dict[str, Any]) -> None:
    resent = count(attributes.get("http.request.resend_count"))
    if step.kind == "chat" and resent:
        step.data["attempts"] = max(resent + 1, step.data.get("attempts", 0))
    elif step.kind == "step" and step.facts.get("role") != FETCH:
        served = not attributes.keys().isdisjoint(("http.route", "http.target", "url.path", "rpc.method"))
        step.facts["role"] = ENTRY if served and "url.full" not in attributes else HTTP_CLIENT


def _is_blank(parts: list[Part], *, has_prompt: bool) -> bool:
    """A reply with no parts may only have been withheld, unless the prompt shows that content is recorded."""
    said = [
        part.get("content") if part["type"] == "text" else None
        for part in parts
        if part["type"] != "reasoning"
    ]
    return bool(said or has_prompt) and all(type(text) is str and not text.strip() for text in said)


def _is_broken_json(arguments: str) -> bool:
    """Other text is the input of a free-form tool."""
    return (text := arguments.strip()).startswith("{") and maybe_json(text) is text


def _size(raw: Any) -> int:
    if isinstance(raw, str):
        return len(raw) if raw.isascii() else len(raw.encode(errors="replace"))
    return len(json_of(raw))
