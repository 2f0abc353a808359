"""What a dialect is, and the ParsedSpan that it fills in."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from ..._json import maybe_json
from ...model.scores import Score
from ...model.span import Event, Log, Span
from ...model.step import EMBEDDING, RETRIEVAL
from ..messages.parse import as_list
from ..messages.responses import Response, read_request, read_response
from ..messages.usage import Counts, amount, merge_counts

_KINDS = {
    **dict.fromkeys(("llm", "chat_model", "generation"), "chat"),
    **{kind: kind for kind in ("tool", "agent", "workflow", EMBEDDING)},
    "retriever": RETRIEVAL,
}


class ParsedSpan(Struct, gc=False):
    """What the dialects understood of one span. Values are raw: unmasked, and of any type or shape.

    A dialect removes from `attributes` what it consumes; the rest lands in the node's data.
    """

    span: Span
    attributes: dict[str, Any]
    events: tuple[Event, ...] = ()
    raw_values: tuple[Any, ...] = ()  # The attributes' values, before any was consumed.

    kind: str = "step"  # One of KINDS or OPERATIONS in model/step.py.
    name: Any = None
    title: Any = None  # A name with content formatted into it, used only when content is on.
    role: str | None = None  # See model/step.py.
    plumbing: bool = False  # A framework's internal step, which the page folds away.
    ignored: bool = False  # Leave the span out of the report.
    incidental: bool = False  # Of a log record: it does not make its trace a run.
    session: Any = None
    agent: Any = None
    workflow: Any = None
    failed: bool = False
    error: Any = None
    error_type: Any = None
    hint: str | None = None  # How to make this emitter record content.

    model: Any = None
    request_model: Any = None
    provider: Any = None
    response_id: Any = None
    stop_reason: Any = None
    provider_error: Any = None
    counts: Counts = {}  # Every count that the span states; see `add_counts`.
    usage: Counts | None = None  # The counts reconciled, once every dialect has read.
    omits_cache: bool = False  # The producer never states cache reads, so their number is unknown.
    omits_zero: bool = False  # The producer states cache reads whenever there are any.
    estimated: str | None = None  # See model/step.py.
    cost: Any = None
    is_cached: bool = False  # The counts are those of an earlier request.
    is_unfinished: bool = False  # The output count is that of the stream's start.
    special_rate: bool = False
    attempts: Any = None
    first_chunk_seconds: Any = None
    stream_seconds: Any = None
    system: Any = None
    prompt: Any = None
    reply: Any = None
    tools: Any = None

    tool: Any = None
    call_id: Any = None
    description: Any = None
    input: Any = None
    output: Any = None
    output_bytes: Any = None

    evaluation: Any = None  # The span's name as an evaluation, if it is one.
    scores: tuple[Score, ...] = ()

    message: Any = None  # Of a log record: one message of a prompt.
    target: str | None = None  # Of a log record: the kind of step that it is about.

    data: dict[str, Any] | None = None  # Fields for the node, written unmasked: never content.
    meta: dict[str, Any] | None = None

    def take(self, fields: Mapping[str, str | None]) -> None:
        """Move attributes into fields; the first value for a field stays. A field of None discards."""
        attributes = self.attributes
        for key in filter(attributes.__contains__, fields):
            value, field = attributes.pop(key), fields[key]
            if field is not None and getattr(self, field) is None and (value != "" or field == "output"):
                setattr(self, field, value)

    def take_prefixed(self, prefix: str) -> dict[str, Any]:
        """Remove the attributes under *prefix* and return them without it."""
        attributes, length = self.attributes, len(prefix)
        return {key[length:]: attributes.pop(key) for key in list(attributes) if key.startswith(prefix)}

    def put_back(self, prefix: str, values: dict[str, Any]) -> None:
        """Return the unused part of `take_prefixed` to the attributes."""
        self.attributes.update({prefix + key: value for key, value in values.items()})

    def take_flattened(self, prefix: str) -> list[Any] | None:
        """Remove attributes such as `prefix.0.role` and return them as a nested list."""
        attributes = self.attributes
        tree: dict[Any, Any] = {}
        branch, length = tree, len(prefix)
        branch_path: tuple[str | int, ...] = ()
        for key in [key for key in attributes if key.startswith(prefix)]:
            path, leaf = _path(key, length)
            if path != branch_path:  # The fields of one item come together.
                branch, branch_path = tree, path
                for name in path:
                    if type(below := branch.get(name)) is not dict:
                        below = branch[name] = {}
                    branch = below
            branch[leaf] = attributes.pop(key)
        return in_order(tree) or None

    def take_events(self, *names: str) -> list[Event]:
        taken = [event for event in self.events if event.name in names]
        self.events = tuple(event for event in self.events if event.name not in names)
        return taken

    def add_counts(self, counts: Counts) -> None:
        self.counts = merge_counts(self.counts, counts)

    def add_cost_parts(self, *parts: Any) -> None:
        """Take the sum of *parts* as the cost, unless a whole cost is stated."""
        if self.cost is None and (numbers := [part for part in map(amount, parts) if part is not None]):
            self.cost = sum(numbers)

    def add_request(self, raw: Any) -> None:
        """Fill the fields that are still empty from a provider's whole request."""
        request = read_request(raw)
        if self.prompt is None:
            self.prompt, self.system = request.messages, self.system or request.system
        self.tools = self.tools or request.tools
        self.request_model = self.request_model or request.model

    def add_response(self, response: Response) -> None:
        self.reply = self.reply or response.messages or None
        self.add_counts(response.counts)
        self.is_cached |= response.is_cached
        self.is_unfinished |= response.is_unfinished
        self.cost = response.cost if self.cost is None else self.cost
        self.model = self.model or response.model
        self.response_id = self.response_id or response.id
        self.stop_reason = self.stop_reason or response.stop_reason

    def add_exchange(self, request: Any, response: Any) -> None:
        self.add_request(request)
        self.add_response(read_response(response))

    def set_data(self, field: str, value: Any) -> None:
        if value is not None:
            self.data = {**(self.data or {}), field: value}


class Dialect(NamedTuple):
    """A convention. It reads a span that has any of its attribute prefixes, name prefixes or scopes."""

    order: int  # Lower reads first; a later dialect fills gaps and corrects the kind.
    read: Callable[[ParsedSpan], None] = lambda parsed: None
    attribute_prefixes: tuple[str, ...] = ()
    name_prefixes: tuple[str, ...] = ()
    scopes: tuple[str, ...] = ()
    read_log: Callable[[Log, ParsedSpan], bool] | None = None  # Returns whether it knew the record.


def kind_of(stated: Any, default: str = "step") -> str:
    """The kind of step for a word that most conventions share."""
    return _KINDS.get(str(stated).lower(), default)


def as_object(raw: Any) -> dict[str, Any]:
    """The object that *raw* is or spells in JSON, or else an empty one."""
    return value if isinstance(value := maybe_json(raw), dict) else {}


def objects_in(raw: Any) -> list[dict[str, Any]]:
    return [item for item in as_list(raw) if isinstance(item, dict)]


def is_object_list(value: Any, *keys: str) -> bool:
    """Whether *value* is a list of nothing but objects, each with all of *keys*."""
    is_list = isinstance(value, list)
    return is_list and all(isinstance(item, dict) and item.keys() >= {*keys} for item in value)


def in_order(indexed: Any) -> list[Any]:
    """The items of a flattened list. The SDK's attribute limit can leave gaps in the indexes.

    Some producers leave out the index of an only item, or give the list whole, as JSON.
    """
    if not isinstance(indexed, dict):
        return objects_in(indexed)
    indexes = sorted([key for key in indexed if type(key) is int])
    return [indexed[index] for index in indexes] if indexes or not indexed else [indexed]


def is_true(value: Any) -> bool:
    return value.lower() not in ("", "false", "0") if isinstance(value, str) else bool(value)


@lru_cache(maxsize=16_384)
def _path(key: str, start: int) -> tuple[tuple[str | int, ...], str | int]:
    names = key[start:].split(".", 12)
    *path, leaf = (int(name) if name.isdecimal() and len(name) < 10 else name for name in names)
    return tuple(path), leaf
