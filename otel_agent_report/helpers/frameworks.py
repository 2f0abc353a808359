"""What the helpers know of agent frameworks, without importing any."""

import re
import sys
from functools import lru_cache
from typing import Any

from opentelemetry import trace

_PACKAGES = re.compile(
    r"(agents|agent_framework|agno|autogen\w*|claude_agent_sdk|crewai|dspy|fastmcp|google\.adk|haystack|langchain\w*"
    r"|langgraph|livekit|llama_index|mcp|pydantic_ai|semantic_kernel|smolagents|strands|workflows)(\.|$)"
)
_CONTEXT_CLASSES = re.compile(
    r"(Run|Tool|Readonly|(Function)?Invocation)?Context(Wrapper)?|(Tool)?Runtime|CancellationToken|Kernel"
    r"|Base(RunManager|CallbackManager|Store)|(Abstract|Base)?Agent(Base)?"
)
_TOOL_CLASSES = re.compile(r"\w*Tool|KernelFunction")
_INJECTED = re.compile(r"\b(RunnableConfig|Injected(State|Store|ToolArg|ToolCallId))\b")


@lru_cache(maxsize=512)
def _derives_from(kind: type, names: re.Pattern[str]) -> bool:
    return any(names.fullmatch(base.__name__) and _PACKAGES.match(base.__module__) for base in kind.__mro__)


def is_context(value: object) -> bool:
    """Whether *value* is a framework's context or agent, which lead to other agents and to credentials."""
    if type(value) is dict:
        return "configurable" in value and "callbacks" in value  # LangChain's RunnableConfig.
    return _derives_from(type(value), _CONTEXT_CLASSES)  # type: ignore[arg-type]


def is_injected(annotation: object) -> bool:
    """Whether LangChain, and not the model, fills in a parameter with this annotation."""
    return bool(_INJECTED.search(str(annotation)))


def is_tool_object(value: object) -> bool:
    return _derives_from(type(value), _TOOL_CLASSES)  # type: ignore[arg-type]


def current_span() -> trace.Span:
    """The innermost open span. OpenInference's LangChain spans are never current, so ask it for them."""
    span: Any = trace.get_current_span()
    module: Any = sys.modules.get("openinference.instrumentation.langchain")
    if (
        hasattr(module, "get_current_span")
        and "langchain_core.runnables.config" in sys.modules  # get_current_span() raises without it.
        and module.LangChainInstrumentor().is_instrumented_by_opentelemetry
    ):
        offered = module.get_current_span()
        if getattr(offered, "start_time", 0) > getattr(span, "start_time", 0):
            span = offered
    return span  # type: ignore[no-any-return]
