"""MLflow Tracing, where every attribute value is JSON, strings too."""

from ..content.responses import read_request, read_response
from ..content.usage import read_usage_object
from ..model.jsonio import loads_foreign
from . import langchain
from .reading import Dialect, Reading

_KINDS = {"CHAT_MODEL": "chat", "LLM": "chat", "TOOL": "tool", "AGENT": "agent", "WORKFLOW": "workflow"}
_FIELDS: dict[str, str | None] = {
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


def _read(reading: Reading) -> None:
    attributes = reading.attributes
    for key, value in attributes.items():
        try:
            attributes[key] = loads_foreign(value) if isinstance(value, str) else value
        except ValueError:
            continue
    stated = str(attributes.pop("mlflow.spanType", None))
    reading.kind = _KINDS.get(stated, reading.kind)
    reading.take(_FIELDS)
    reading.usage = (
        read_usage_object(attributes.pop("mlflow.chat.tokenUsage", None), native=False) or reading.usage
    )
    if isinstance(costs := attributes.get("mlflow.llm.cost"), dict):
        reading.cost = costs.get("total_cost")
    metadata = attributes["metadata"] if isinstance(attributes.get("metadata"), dict) else {}
    if reading.kind == "chat":
        reading.fill_request(read_request(reading.input))
        response = read_response(reading.output)
        reading.usage = response.usage or reading.usage  # The provider's own object says what it includes.
        reading.fill_response(response)
        reading.input = reading.output = None
        reading.take({"tools": "tools", "model": "request_model"})
        if isinstance(settings := attributes.get("invocation_params"), dict):
            settings.pop("tools", None)
    elif reading.kind == "tool":
        langchain.read_tool(reading, metadata)
    elif stated == "CHAIN":
        langchain.read_chain(reading, reading.span.name, metadata)


DIALECT = Dialect(10, _read, attribute_prefixes=("mlflow.",))
