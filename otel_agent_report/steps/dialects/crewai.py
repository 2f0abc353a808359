"""CrewAI's crews, tasks and agents, through OpenInference or OpenLLMetry."""

from .base import Dialect, ParsedSpan

_FIELDS = {
    "crewai.crew.name": "workflow",
    "crewai.crew.result": "output",
    "crewai.task.description": "input",
    "crewai.crew.tasks_output": None,
}


def _read(parsed: ParsedSpan) -> None:
    attributes, name = parsed.attributes, parsed.span.name
    parsed.take(_FIELDS)
    if name == "crewai.workflow":
        parsed.kind, parsed.name = "workflow", parsed.workflow
    elif name.endswith(".task") and parsed.kind != "tool":
        # The span is named after the task's description, which is content.
        parsed.kind, parsed.name, parsed.title = "step", "task", name.removesuffix(".task")
    elif parsed.kind == "agent" and "crew_id" in attributes:
        parsed.name = attributes.get("graph.node.id") or parsed.name
    elif parsed.kind == "step" and "kickoff" in (method := name.rpartition("."))[2]:
        parsed.kind, parsed.name = "workflow", method[0] or None


DIALECT = Dialect(
    20, _read, attribute_prefixes=("crewai.",), scopes=("openinference.instrumentation.crewai",)
)
