"""MLflow Tracing, where every attribute value is JSON, strings too."""

from ..._json import loads_foreign
from ..messages.usage import read_usage_object
from . import langchain
from .base import Dialect, ParsedSpan, as_object, kind_of

_FIELDS = {
    "mlflow.spanInputs": "input",
    "mlflow.spanOutputs": "output",
    "mlflow.llm.model": "model",
    "mlflow.llm.provider": "provider",
    "mlflow.chat.tools": "tools",
    "mlflow.trace.session": "session",
    "mlflow.traceRequestId": None,
    "mlflow.spanLogLevel": None,
    "mlflow.message.format": None,
    "mlflow.chat.messages": None,
}


def _read(parsed: ParsedSpan) -> None:
    attributes = parsed.attributes
    for key, value in attributes.items():
        try:
            attributes[key] = loads_foreign(value) if isinstance(value, str) else value
        except ValueError:
            continue
    stated = str(attributes.pop("mlflow.spanType", None))
    parsed.kind = kind_of(stated, parsed.kind)
    parsed.take(_FIELDS)
    parsed.add_counts(read_usage_object(attributes.pop("mlflow.chat.tokenUsage", None), native=False))
    if isinstance(costs := attributes.get("mlflow.llm.cost"), dict):
        parsed.cost = costs.get("total_cost")
    metadata = as_object(attributes.get("metadata"))
    if parsed.kind == "chat":
        parsed.add_exchange(parsed.input, parsed.output)
        parsed.take({"tools": "tools", "model": "request_model"})
        as_object(attributes.get("invocation_params")).pop("tools", None)
    elif parsed.kind == "tool":
        langchain.read_tool(parsed, metadata)
    elif stated == "CHAIN":
        langchain.read_chain(parsed, parsed.span.name, metadata)


DIALECT = Dialect(10, _read, attribute_prefixes=("mlflow.",))
