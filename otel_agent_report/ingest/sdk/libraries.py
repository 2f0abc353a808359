"""The libraries that we can trace unasked, and the switches of those that trace themselves."""

import os
import sys
from collections.abc import Callable
from typing import NamedTuple


class Library(NamedTuple):
    name: str  # Its instrumentors' entry points have this name, or one of `aliases`.
    module: str  # Once this is imported, the program uses the library.
    # A framework's packages, by the start of their names. Instrumentors import them, and they import clients.
    packages: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    # Turns on its own tracing, with content or without; False if this release has none.
    switch: Callable[[bool], bool] | None = None
    needs: str | None = None  # The client whose instrumentor must trace its model calls.
    is_general: bool = False  # Programs import it for other work too, so its being untraced is no news.

    @property
    def instrumentor(self) -> str:
        """The package that we suggest."""
        return "openinference-instrumentation-" + self.name.replace("_", "-")


def _pydantic_ai(content: bool) -> bool:
    from importlib import import_module

    agent = sys.modules["pydantic_ai"].Agent
    if agent._instrument_default is False:  # Otherwise the program has chosen its own settings.
        settings = import_module("pydantic_ai.models.instrumented").InstrumentationSettings
        agent.instrument_all(settings(include_content=content))
    return True


def _agent_framework(content: bool) -> bool:
    from importlib import import_module

    if os.environ.get("ENABLE_INSTRUMENTATION", "true").lower() not in _OFF:
        chosen = None if "ENABLE_SENSITIVE_DATA" in os.environ else content
        import_module("agent_framework.observability").enable_instrumentation(enable_sensitive_data=chosen)
    return True


def _always_on(_: bool) -> bool:
    return True


LIBRARIES = (
    Library("agent_framework", "agent_framework", ("agent_framework",), switch=_agent_framework),
    Library("agno", "agno.agent", ("agno",)),
    Library("crewai", "crewai", ("crewai",), needs="openai"),
    Library("dspy", "dspy", ("dspy",)),
    Library("google_adk", "google.adk.agents", ("google.adk",), switch=_always_on),
    Library("haystack", "haystack.core", ("haystack",)),
    Library("langchain", "langchain_core.callbacks", ("langchain", "langgraph")),
    Library("litellm", "litellm", ("litellm",)),
    Library("llama_index", "llama_index.core", ("llama_index",)),
    Library("openai_agents", "agents.tracing.provider", ("agents",)),  # Many programs have an `agents` too.
    Library("pydantic_ai", "pydantic_ai", ("pydantic_ai",), switch=_pydantic_ai),
    Library("smolagents", "smolagents", ("smolagents",)),
    Library("strands", "strands.agent", ("strands",), switch=_always_on),
    Library("anthropic", "anthropic", switch=lambda _: "anthropic._tracing" in sys.modules),
    Library("bedrock", "boto3", is_general=True),
    Library("cohere", "cohere"),
    Library("google_genai", "google.genai", aliases=("google_generativeai",)),
    Library("groq", "groq"),
    Library("mistralai", "mistralai.client"),
    Library("ollama", "ollama"),
    Library("openai", "openai"),
    Library("together", "together"),
)

_OFF = ("false", "0", "no", "off", "no_content", "metadata_only")
# Each family's switch for content: its value for on, and for off.
_CONTENT_SWITCHES = {
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": ("SPAN_ONLY", "NO_CONTENT"),
    "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE": ("content", "metadata_only"),
    "TRACELOOP_TRACE_CONTENT": ("true", "false"),
    "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": ("true", "false"),
}
_HIDING_SWITCHES = ("OPENINFERENCE_HIDE_INPUTS", "OPENINFERENCE_HIDE_OUTPUTS")


def set_content_switches(wanted: bool) -> bool:
    """Set those that the user has not, and say whether content is on.

    The user cannot know which family we will choose, so turning off one family's content turns off all.
    """
    is_on = wanted and not (
        any(os.environ.get(name, "").lower() in _OFF for name in _CONTENT_SWITCHES)
        or all(os.environ.get(name, "").lower() == "true" for name in _HIDING_SWITCHES)
    )
    for name, (on, off) in _CONTENT_SWITCHES.items():
        os.environ.setdefault(name, on if is_on else off)
    for name in () if is_on else _HIDING_SWITCHES:
        os.environ.setdefault(name, "true")
    return is_on
