"""LangSmith's export of runs. Each becomes the span that LangSmith's OpenTelemetry mode would send for it.

A run may come whole, or in two records in either order: a post when it starts, and a patch when it ends.
"""

from typing import Any

from ...model.span import Log, Span
from ..otlp import fields
from ..otlp.decode import new_span, read_each
from .reading import Reading

_UUID_CHARS = 36
_COUNTS = {
    "prompt_tokens": "input_tokens",
    "completion_tokens": "output_tokens",
    "prompt_token_details": "input_token_details",
    "completion_token_details": "output_token_details",
    "total_cost": "cost",
}


def matches(document: dict[str, Any]) -> bool:
    is_patch = document.get("operation") == "patch" or ("outputs" in document and "name" not in document)
    is_run = is_patch or "run_type" in document or "dotted_order" in document
    has_time = "start_time" in document or "end_time" in document
    return is_run and has_time and isinstance(_id(document), str)


def decode(document: dict[str, Any], reading: Reading) -> tuple[list[Span], list[Log]]:
    records, whole = [document], []
    for record in records:
        run = reading.partial_runs.pop(str(_id(record)), {})
        run |= {key: value for key, value in record.items() if value is not None}
        around = {"trace_id": _trace_id(run), "parent_run_id": _id(run)}
        children = fields.sequence(run.pop("child_runs", None), "child_runs")
        records += [around | fields.mapping(child, "a child run") for child in children]
        if {"run_type", "inputs", "end_time"} <= run.keys() and ("outputs" in run or run.get("error")):
            whole.append(run)
        else:
            reading.partial_runs[str(_id(record))] = run
    return read_each(_span, whole, reading.reject), []


def finish(reading: Reading) -> list[Span]:
    """The runs that are still partial at the end of the file."""
    runs = [run for run in reading.partial_runs.values() if "run_type" in run]
    if lacking := len(reading.partial_runs) - len(runs):
        reading.reject(f"the post is missing for {lacking:,} of its patches; join the files that hold both")
    return read_each(_span, runs, reading.reject)


def _id(run: dict[str, Any]) -> Any:
    return run.get("id") or run.get("run_id")


def _trace_id(run: dict[str, Any]) -> Any:
    """A trace has the id of its first run, with which a dotted order begins."""
    first = str(run.get("dotted_order", "")).partition(".")[0][-_UUID_CHARS:]
    return run.get("trace_id") or first or run.get("parent_run_id") or _id(run)


def _span(run: dict[str, Any]) -> Span:
    get = run.get
    extra = fields.mapping(get("extra"), "extra")
    metadata = fields.mapping(extra.get("metadata") or get("metadata"), "the metadata")
    attributes = {
        "langsmith.span.kind": get("run_type"),
        "langsmith.span.tags": get("tags") or None,
        "gen_ai.prompt": get("inputs"),
        "gen_ai.completion": get("outputs"),
        **{f"langsmith.metadata.{key}": value for key, value in metadata.items()},
    }
    if get("run_type") in ("llm", "embedding"):  # Other runs repeat the counts of those beneath.
        settings = dict(fields.mapping(extra.get("invocation_params"), "invocation_params"))
        attributes["gen_ai.tool.definitions"] = settings.pop("tools", None)
        attributes["gen_ai.system"] = metadata.get("ls_provider")
        attributes |= {f"gen_ai.request.{key}": value for key, value in settings.items() if key != "_type"}
        attributes |= {f"gen_ai.usage.{name}": get(key) or None for key, name in _COUNTS.items()}
    return new_span(
        trace_id=fields.trace_id(_trace_id(run)),
        id=fields.span_id(_id(run)),
        parent_id=fields.span_id(get("parent_run_id"), "the parent's id"),
        name=fields.text(get("name"), "the name"),
        start_ns=fields.time_ns(get("start_time"), "the start time"),  # LangSmith's times are in UTC.
        end_ns=fields.time_ns(get("end_time"), "the end time"),
        attributes={key: value for key, value in attributes.items() if value is not None},
        scope="langsmith",
        failed=bool(get("error")),
        status_message=str(get("error") or ""),
    )
