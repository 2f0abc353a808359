"""CrewAI's crews, tasks and agents, through OpenInference or OpenLLMetry."""

from .reading import Dialect, Reading

_FIELDS: dict[str, str | None] = {
    "crewai.crew.name": "workflow",
    "crewai.crew.result": "output",
    "crewai.task.description": "input",
    "crewai.crew.tasks_output": None,
}


def _read(reading: Reading) -> None:
    attributes, name = reading.attributes, reading.span.name
    reading.take(_FIELDS)
    if name == "crewai.workflow":
        reading.kind, reading.name = "workflow", reading.workflow
    elif name.endswith(".task") and reading.kind != "tool":
        # The span is named after the task's description, which is content.
        reading.kind, reading.name, reading.title = "step", "task", name.removesuffix(".task")
    elif reading.kind == "agent" and "crew_id" in attributes:
        reading.name = attributes.get("graph.node.id") or reading.name
    elif reading.kind == "step" and "kickoff" in (method := name.rpartition("."))[2]:
        reading.kind, reading.name = "workflow", method[0] or None


DIALECT = Dialect(
    20, _read, attribute_prefixes=("crewai.",), scopes=("openinference.instrumentation.crewai",)
)
