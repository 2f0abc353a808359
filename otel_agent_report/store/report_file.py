"""Reading a stored report. It may have been edited or damaged, so it is checked once, for all readers."""

from collections.abc import Iterator
from functools import cache
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, Required, TypedDict, Union

from msgspec import Meta, ValidationError, convert

from .._json import loads, loads_foreign
from ..model.fields import CLASH_PREFIX, FIELDS, FORMAT_VERSION, OPERATION_FIELDS
from .folder import REPORT
from .old_reports import NEWLY_RESERVED, add_whole_texts, link_messages

_Json = dict[str, Any]
_SCHEMA: _Json = loads((Path(__file__).parents[1] / "schemas" / "report.schema.json").read_bytes())
_DEFINITIONS: _Json = _SCHEMA["$defs"]
_SCALARS = {
    "string": str,
    "boolean": bool,
    "integer": Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)],
    "number": Annotated[float, Meta(ge=-1e300, le=1e300)],  # Which excludes NaN.
}
_MAX_TIME_MS = 2**64 / 1e6  # The most that a span can state.
_STEP_IDS = """errorFrom focus answerFrom firstMessageIn lastReplyIn continues toolDefinitionsFrom requestIn
    askedBy answeredIn repeatOf cycleOf calledBy errorAfter"""
_REFERENCES = {kind: fields.intersection(_STEP_IDS.split()) for kind, fields in FIELDS.items()}


def parse_report(data: bytes, file: object) -> _Json:
    """The content of a report.json, `checked`."""
    try:
        report = loads_foreign(data)
    except ValueError as error:
        raise ValueError(f"{file} is not valid JSON: {error}") from None
    return checked(report, file)


def checked(report: Any, file: object) -> _Json:
    """*report*, if it has the schema's types and every step that it refers to. Else raises ValueError."""
    if not isinstance(report, dict) or "runId" not in report:
        raise ValueError(f"{file} is not a run's {REPORT}, nor its whole page")
    if (version := report.get("version")) != FORMAT_VERSION:
        raise ValueError(f"{file} has format version {version}, and this release reads {FORMAT_VERSION}")
    nodes: dict[str, _Json] = {}
    node, stack = report, [report]
    try:
        convert(report, _root_type())
        while stack:
            _check_node(node := stack.pop(), nodes)
            nodes[node["id"]] = node
            stack += reversed(node["children"])
        for node in nodes.values():
            if missing := set(_references(node)).difference(nodes):
                raise ValidationError(f"It refers to step {min(missing)}, which is not there")
    except ValidationError as error:
        raise ValueError(f"{file} is damaged in step {node.get('id', 'with no id')}: {error}") from None
    sources = {id: [item["from"] for item in _messages(node) if "from" in item] for id, node in nodes.items()}
    try:
        TopologicalSorter({id: each for id, each in sources.items() if each}).prepare()
    except CycleError as error:
        raise ValueError(f"{file} is damaged in step {error.args[1][0]}: Its prompt holds itself") from None
    link_messages(list(nodes.values()))
    add_whole_texts(list(nodes.values()))
    return report


def _check_node(node: _Json, earlier: dict[str, _Json]) -> None:
    convert(node, _node_type())
    data, kind = node["data"], node["kind"]
    if max(abs(node["startedAt"]), abs(node.get("endedAt", 0))) > _MAX_TIME_MS:
        raise ValidationError("Its start or end is not a time in epoch milliseconds")
    if node["id"] in earlier or ("parentId" in node and node["parentId"] not in earlier):
        raise ValidationError("Its id is taken, or its parent is not there")
    for name in NEWLY_RESERVED.intersection(data, FIELDS[kind]):
        try:
            convert(data[name], _data_types(kind)[name])
        except ValidationError:
            data[CLASH_PREFIX + name] = data.pop(name)
    convert(data, _data_type(kind, is_operation="operation" in data))
    for item in _messages(node):
        convert(item, _named_type("pointer" if "from" in item else "message"))
        for part in () if "from" in item else item["parts"]:
            if part["type"] in ("tool_call", "tool_call_response"):
                convert(part, _named_type("toolPart"))


def _messages(node: _Json) -> list[_Json]:
    """Those of a model call, with the pointers to earlier calls' messages."""
    data = node["data"]
    return data.get("promptDelta", []) + data.get("reply", []) if node["kind"] in ("chat", "agent") else []


def _references(node: _Json) -> Iterator[str]:
    data = node["data"]
    yield from (data[name] for name in _REFERENCES[node["kind"]].intersection(data))
    if node["kind"] == "workflow":
        for step_ids in data.get("signals", {}).values():
            yield from step_ids
    for item in _messages(node):
        if "from" in item:
            yield item["from"]
        else:
            yield from (part["responseFrom"] for part in item["parts"] if "responseFrom" in part)


@cache
def _root_type() -> Any:
    data = {"type": "object", "required": _SCHEMA["properties"]["data"]["required"]}
    properties = _SCHEMA["properties"] | {"data": data}
    return _type({"type": "object", "properties": properties, "required": list(properties)})


@cache
def _node_type() -> Any:
    shallow = {"data": {"type": "object"}, "children": {"type": "array", "items": {"type": "object"}}}
    return _type(_DEFINITIONS["node"] | {"properties": _DEFINITIONS["node"]["properties"] | shallow})


@cache
def _data_types(kind: str) -> _Json:
    names = ["anyData", f"{kind}Data", *["chatData"] * (kind == "agent")]
    return {field: _type(each) for name in names for field, each in _DEFINITIONS[name]["properties"].items()}


@cache
def _data_type(kind: str, *, is_operation: bool) -> Any:
    types = _data_types(kind)
    if kind == "step" and is_operation:
        known = _data_types("workflow") | _data_types("chat")
        types = types | {name: known[name] for name in OPERATION_FIELDS}
    return _typed_dict(types, _DEFINITIONS[f"{kind}Data"].get("required", []))


@cache
def _named_type(name: str) -> Any:
    return _type(_DEFINITIONS[name])


def _type(schema: _Json) -> Any:
    """The msgspec type for a part of the schema. jsonschema would take far longer than the reading."""
    match schema:
        case {"$ref": reference}:
            return _named_type(reference.rpartition("/")[2])
        case {"const": True}:
            return bool
        case {"const": value}:
            return Literal[value]
        case {"enum": values}:
            return Literal[tuple(values)]
        case {"oneOf": _}:
            return dict  # msgspec cannot choose between objects, so `_check_node` does.
        case {"type": list(names)}:
            return Union[tuple(_type(schema | {"type": name}) for name in names)]  # noqa: UP007
        case {"type": "array"}:
            size = Meta(min_length=schema.get("minItems"), max_length=schema.get("maxItems"))
            return Annotated[list[_type(schema.get("items", {}))], size]  # type: ignore[misc]
        case {"type": "object", "additionalProperties": dict(values)}:
            return dict[str, _type(values)]  # type: ignore[misc]
        case {"type": "object"}:
            types = {name: _type(each) for name, each in schema.get("properties", {}).items()}
            return _typed_dict(types, schema.get("required", []))
        case {"type": name}:
            return _SCALARS[name]
    return Any


def _typed_dict(types: _Json, required: list[str]) -> Any:
    fields = types | {name: Required[types.get(name, Any)] for name in required}
    return TypedDict("Object", fields, total=False)  # type: ignore[operator]
