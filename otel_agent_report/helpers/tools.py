"""The step of one tool call."""

from collections.abc import Collection
from typing import Any

from opentelemetry.trace import TracerProvider

from .base import innermost
from .decorators import Helper, helper_function


class Tool(Helper):
    """What `tool()` gives."""

    _KIND, _OPERATION, _NAME_KEY = "tool", "execute_tool", "gen_ai.tool.name"
    _INPUT_KEY, _OUTPUT_KEY = "gen_ai.tool.call.arguments", "gen_ai.tool.call.result"
    _call_id: str | None = None
    _description: str | None = None

    def fail(self, error: str | BaseException = "failed") -> None:
        """Mark the call as failed without raising, as when the error goes back to the model."""
        self._set("error.type", "tool_error")
        super().fail(error)

    def cost(self, usd: float) -> None:
        """State what the call cost, as with a paid search."""
        self._set("agent_report.cost_usd", usd)

    def _start_attributes(self) -> dict[str, Any]:
        return {"gen_ai.tool.call.id": self._call_id, "gen_ai.tool.description": self._description}


@helper_function
def tool(
    name: str | None = None,
    input: object = None,
    *,
    call_id: str | None = None,
    description: str | None = None,
    omit: Collection[str] = (),
    tracer_provider: TracerProvider | None = None,
) -> Tool:
    """One tool call. As a decorator it records the arguments, except those in *omit*, and the result."""
    step = Tool()
    step._call_id, step._description = call_id, description
    return step._take_arguments(name, omit, tracer_provider, input)


def current_tool() -> Tool:
    """The tool step that this code runs in, for a decorated function. Outside one, it records nothing."""
    return innermost(Tool)
