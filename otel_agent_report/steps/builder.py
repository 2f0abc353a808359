"""Turning a reading into a step. Everything that is ever written passes through here and is masked."""

from typing import Any
from zlib import crc32

from ..content.messages import as_list, read_message
from ..content.payloads import read_payload, without_history
from ..content.responses import read_stop_reason
from ..content.usage import count
from ..dialects.reading import Reading
from ..model.contents import Contents
from ..model.jsonio import SORT_KEYS, dumps, json_of
from ..model.options import Options
from ..model.span import Span
from ..model.step import LOG, Facts, Step
from ..privacy.attributes import allowed_attributes, is_identifier
from ..privacy.masker import Masker
from .charges import Charges, amount
from .digests import KEY_TAG, digests
from .interner import Interner
from .leftovers import add_leftovers

_DROPPED_NOTE = (
    "The SDK dropped {} of this span's attributes. Raise OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT to keep them."
)
_CUT_JSON_NOTE = (
    "The messages were cut mid-JSON and are shown as text. Raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT."
)
_ASGI_MESSAGES = (" http send", " http receive", " websocket send", " websocket receive")


class StepBuilder:
    """Builds the steps of one run. Readings stay as they are, so that a failed write can be redone."""

    def __init__(self, options: Options, masker: Masker, contents: Contents) -> None:
        self._options = options
        self._content = options.content
        self._masker = masker
        self._name = masker.name
        self._contents = contents
        self._interner = Interner(contents, masker)
        self._origins: dict[tuple[int, str, str | None], tuple[int, object]] = {}
        self._charges = Charges(options.prices)

    def stop_storing_content(self) -> None:
        self._content = False

    def forget_raw_text(self) -> None:
        self._interner = Interner(self._contents, self._masker)

    def build(self, reading: Reading) -> Step:
        span = reading.span
        data = reading.data.copy() if reading.data else {}
        facts: Facts = {"role": reading.role} if reading.role else {}
        step = Step(
            span.id,
            span.parent_id,
            "",
            reading.kind if span.id else LOG,
            span.start_ns,
            span.end_ns,
            None,
            self._origin(span, reading.hint),
            data,
            facts,
            None,
        )
        kind = reading.target or reading.kind
        if kind == "chat":
            name = self._add_model_call(reading, step) or reading.name
        elif kind == "tool":
            name = reading.tool or reading.name
            self._add_tool_call(reading, step)
        else:
            name = reading.name
            self._add_container(reading, step)
        if name is None or (self._content and reading.title and kind not in ("chat", "tool")):
            name = (self._content and reading.title) or span.name
        step.name = self._name("name", name)
        if not span.name.endswith(step.name):
            data["spanName"] = self._name("name", span.name)

        if span.remote_parent:
            facts["remote"] = True
        if reading.session is not None:
            facts["session"] = self._name("sessionId", reading.session)
        if reading.agent is not None and kind != "agent":
            facts["agent"] = self._name("name", reading.agent)
        if reading.meta:
            data["meta"] = self._masker.value(None, reading.meta)
        if reading.plumbing or (kind == "step" and span.name.endswith(_ASGI_MESSAGES)):
            data["plumbing"] = True
        if span.dropped_attributes:
            data["notes"] = [*data.get("notes", ()), _DROPPED_NOTE.format(span.dropped_attributes)]
        if reading.attributes or reading.events or span.failed or reading.failed:
            add_leftovers(reading, step, self._masker, self._content, self._options.pauses)
        if step.kind == LOG:
            self._identify_log(reading, step)
        return step

    def _origin(self, span: Span, hint: str | None) -> int:
        key = (id(span.resource), span.scope, hint)
        if (known := self._origins.get(key)) is None:
            resource = self._masker.value(None, allowed_attributes(span.resource or {}, self._content))
            origin = {"scope": crc32(json_of(span.scope)), "resource": resource, "hint": hint}
            # Holding the resource keeps its id from being used again.
            known = self._origins[key] = (self._contents.add(origin), span.resource)
        return known[0]

    def _add_model_call(self, reading: Reading, step: Step) -> Any:
        data, facts = step.data, step.facts
        model = reading.model or reading.request_model
        self._charges.add(reading, step)
        if reading.usage:
            data.update(reading.usage)
        if model is not None:
            data["model"] = self._name("model", model)
        if reading.request_model is not None:
            facts["request_model"] = self._name("model", reading.request_model)
        if reading.provider is not None:
            data["provider"] = self._name("provider", reading.provider)
        if reading.response_id is not None:
            data["responseId"] = self._masker.text("responseId", str(reading.response_id))
        if reading.attempts is not None and (attempts := count(reading.attempts) or 0) > 1:
            data["attempts"] = attempts
        if (seconds := amount(reading.first_chunk_seconds)) is not None:
            data["firstChunkMs"] = round(seconds * 1000, 3)
        if (seconds := amount(reading.stream_seconds)) is not None:
            facts["stream_ns"] = int(seconds * 1e9)
        if self._content:  # Before the reply, since it resends the one that the interner saw last.
            self._add_prompt(reading, step)
        reason = reading.stop_reason
        if reading.reply is not None:
            items = as_list(reading.reply)
            reason = reason or [item.get("finish_reason") for item in items if isinstance(item, dict)]
            self._add_reply(items, step)
        if reason and (word := read_stop_reason(reason)) and (self._content or is_identifier(word)):
            data["stopReason"] = self._name("stopReason", word)
        return model

    def _add_reply(self, items: list[Any], step: Step) -> None:
        facts = step.facts
        for item in items:
            message = read_message(item, "assistant")
            if self._content:
                facts.setdefault("reply", []).append(self._interner.reply(item, message))
            for part in message["parts"]:
                if part["type"] == "tool_call":
                    call_id = part.get("id") and self._name("callId", part["id"])
                    facts.setdefault("asked", []).append([call_id, self._name("name", part.get("name", ""))])

    def _add_prompt(self, reading: Reading, step: Step) -> None:
        facts, raw = step.facts, reading.prompt
        if raw is not None or (reading.system is not None and step.kind != "agent"):
            facts["prompt"] = self._interner.prompt(reading.system, raw)
            if type(raw) is str and raw.startswith('[{"') and not raw.rstrip().endswith("]"):
                step.data["notes"] = [_CUT_JSON_NOTE]
        if reading.message is not None:
            facts["message"] = self._interner.message("prompt", read_message(reading.message))
        if reading.tools:
            facts["tools"] = self._interner.tools(reading.tools)

    def _add_tool_call(self, reading: Reading, step: Step) -> None:
        data, facts = step.data, step.facts
        if reading.call_id is not None:
            data["callId"] = self._name("callId", reading.call_id)
        if reading.cost is not None:
            self._charges.add(reading, step)
        if reading.input is not None:
            given = read_payload(reading.input)
            facts["input_bytes"] = _size(reading.input)
            facts["digest"], arguments = digests(given)
            facts["digest_key"] = KEY_TAG
            facts["arguments"] = {
                self._name("name", name): digest
                for name, digest in arguments
                if self._content or is_identifier(str(name))
            }
            if self._content:
                data["input"] = self._masker.value("input", given)
        if reading.output is not None:
            if self._content:
                facts["output"] = self._interner.result(reading.output)
            facts["output_bytes"] = _size(reading.output)
        elif (size := count(reading.output_bytes)) is not None:
            facts["output_bytes"] = size
        if reading.description is not None and self._content:
            data["description"] = self._name("description", reading.description)

    def _add_container(self, reading: Reading, step: Step) -> None:
        data = step.data
        if reading.kind == "agent" and (reading.usage or reading.cost is not None):
            step.facts["usage"] = reading.usage or {}
            self._charges.add(reading, step)
            if (model := reading.model or reading.request_model) is not None:
                step.facts["request_model"] = self._name("model", model)
        elif reading.usage and reading.kind == "step":
            model = reading.model or reading.request_model
            data["usage"] = {**reading.usage, "model": self._name("model", model)} if model else reading.usage
        if not self._content:
            return
        if reading.kind in ("agent", "workflow"):
            if reading.prompt is not None:
                step.facts["prompt"] = self._interner.prompt(reading.system, reading.prompt)
            if reading.reply is not None:
                self._add_reply(as_list(reading.reply), step)
        if reading.input is not None or reading.output is not None:
            for field, raw in (("input", reading.input), ("output", reading.output)):
                if raw is not None:
                    state = without_history(read_payload(raw), any_list=reading.plumbing)
                    data[field] = self._masker.value(field, state)

    def _identify_log(self, reading: Reading, step: Step) -> None:
        if reading.target:
            step.facts["target"] = reading.target
        if reading.response_id is not None:
            step.data["responseId"] = self._masker.text("responseId", str(reading.response_id))
        step.data.pop("spanName", None)
        # A record has no id. This one is the same each time that it is imported.
        told = [step.data, step.facts.get("message"), step.facts.get("reply")]
        step.id = f"{step.parent_id}:{step.start_ns}:{crc32(dumps([step.name, told], option=SORT_KEYS))}"


def _size(raw: Any) -> int:
    if isinstance(raw, str):
        return len(raw) if raw.isascii() else len(raw.encode(errors="replace"))
    return len(json_of(raw))
