"""The libraries that we can trace unasked, and the switches of those that trace themselves."""

import os
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pkgutil import resolve_name
from typing import Any, NamedTuple

from ..._patches import around
from . import agents_sdk


class Library(NamedTuple):
    name: str  # Its instrumentors' entry points have this name, or one of `aliases`.
    module: str  # Once this is imported, the program uses the library.
    # A framework's packages, by the start of their names. Instrumentors import them, and they import clients.
    packages: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    # Turns on its own tracing, with content or without, on a provider or else the global one.
    # False if this release has none.
    switch: Callable[[bool, Any], bool] | None = None
    # A class of its settings, and the keyword whose False says that traces are to have no content.
    content_setting: tuple[str, str] | None = None
    # Called as it is imported, whoever traces it, with the function that tells the user.
    prepare: Callable[[Callable[[str], None]], None] = lambda _: None
    while_on: Callable[[], AbstractContextManager[object]] = nullcontext  # Around an instrumentor of ours.
    # The variable that stops its own spans, which an instrumentor would repeat.
    switch_off: str | None = None
    needs: "Library | None" = None  # The client whose instrumentor must trace its model calls.
    suggested: str | None = None  # The package to install, if not OpenInference's.
    is_general: bool = False  # Programs import it for other work too, so its being untraced is no news.

    @property
    def advice(self) -> str:
        package = self.suggested or "openinference-instrumentation-" + self.name.replace("_", "-")
        return f"{self.name} is not traced. To trace it: pip install {package}"


_PYDANTIC_AI_SETTINGS = "pydantic_ai.models.instrumented:InstrumentationSettings"
_ANTHROPIC_SWITCH = "ANTHROPIC_OPEN_TELEMETRY"


def _pydantic_ai(content: bool, provider: Any) -> bool:
    agent = resolve_name("pydantic_ai:Agent")
    if agent._instrument_default is False:  # Otherwise the program has chosen its own settings.
        settings = resolve_name(_PYDANTIC_AI_SETTINGS)
        agent.instrument_all(settings(include_content=content, tracer_provider=provider))
    return True


class _UntilWithdrawn:
    def __bool__(self) -> bool:
        return not _withdrawn


def _agent_framework(content: bool, _: Any) -> bool:
    if os.environ.get("ENABLE_INSTRUMENTATION", "").lower() not in _OFF:
        enable = resolve_name("agent_framework.observability:enable_instrumentation")
        is_chosen = "ENABLE_SENSITIVE_DATA" in os.environ
        enable(enable_sensitive_data=content and (None if is_chosen else _UntilWithdrawn()))
    return True


def _haystack(content: bool, provider: Any) -> bool:
    try:
        tracer = resolve_name("haystack_integrations.tracing.opentelemetry:OpenTelemetryTracer")
    except (ImportError, AttributeError):
        return False
    tracing = resolve_name("haystack.tracing:")
    if not tracing.is_tracing_enabled():
        tracing.tracer.is_content_tracing_enabled = content
        get_tracer = resolve_name("opentelemetry.trace:get_tracer")
        tracing.enable_tracing(tracer(get_tracer("haystack", tracer_provider=provider)))
    return True


def _anthropic(_: bool, provider: Any) -> bool:
    tracing: Any = sys.modules.get("anthropic._tracing")
    if tracing is None or os.environ.get(_ANTHROPIC_SWITCH, "").lower() == "false":
        return False
    read = tracing.env_open_telemetry  # A client keeps the content switch as it was when the client was made.
    tracing.env_open_telemetry = lambda: (
        read() | ({"tracer_provider": provider} if _ANTHROPIC_CONTENT in _set_by_us() else {})
    )
    return True


def _langchain(_: object) -> None:
    from .langchain_parents import adopt_spans_in_langchain

    adopt_spans_in_langchain()


def _litellm(_: object) -> None:
    """OpenInference states a cached reply's tokens, and not that it was cached."""

    def mark_cached(convert: Any, *args: Any, **named: Any) -> Any:
        span = resolve_name("opentelemetry.trace:get_current_span")()
        if (scope := getattr(span, "instrumentation_scope", None)) and scope.name.endswith(".litellm"):
            span.set_attribute("litellm.cache_hit", True)
        return convert(*args, **named)

    with suppress(ImportError, AttributeError):  # Another release may lack it.
        handler = resolve_name("litellm.caching.caching_handler:LLMCachingHandler")
        around(handler, "_convert_cached_result_to_model_response")(mark_cached)


def _always_on(*_: object) -> bool:
    return True


_OPENAI = Library("openai", "openai")
LIBRARIES = (
    Library("agent_framework", "agent_framework", ("agent_framework",), switch=_agent_framework),
    Library("agno", "agno.agent", ("agno",)),
    Library("crewai", "crewai", ("crewai",), needs=_OPENAI),
    Library("dspy", "dspy", ("dspy",)),
    Library("google_adk", "google.adk.agents", ("google.adk",), switch=_always_on),
    Library("haystack", "haystack.core", ("haystack",), switch=_haystack, suggested="opentelemetry-haystack"),
    Library("langchain", "langchain_core.callbacks", ("langchain", "langgraph"), prepare=_langchain),
    Library("litellm", "litellm", ("litellm",), prepare=_litellm),
    Library("llama_index", "llama_index.core", ("llama_index",)),
    Library(
        "openai_agents",
        agents_sdk.MODULE,
        ("agents",),
        content_setting=("agents:RunConfig", "trace_include_sensitive_data"),
        prepare=agents_sdk.prepare,
        while_on=agents_sdk.keep_processor,
    ),
    Library(
        "pydantic_ai",
        "pydantic_ai",
        ("pydantic_ai",),
        switch=_pydantic_ai,
        content_setting=(_PYDANTIC_AI_SETTINGS, "include_content"),
    ),
    Library("smolagents", "smolagents", ("smolagents",)),
    Library("strands", "strands.agent", ("strands",), switch=_always_on),
    Library("anthropic", "anthropic", switch=_anthropic, switch_off=_ANTHROPIC_SWITCH),
    Library("bedrock", "boto3", is_general=True),
    Library("cohere", "cohere"),
    Library("google_genai", "google.genai", aliases=("google_generativeai",)),
    Library("groq", "groq"),
    Library("mistralai", "mistralai.client"),
    Library("ollama", "ollama"),
    _OPENAI,
    Library("together", "together"),
)

_OFF = ("false", "0", "no", "off", "no_content", "metadata_only")
_ANTHROPIC_CONTENT = "ANTHROPIC_OPEN_TELEMETRY_TRACES_CONTENT_MODE"
# Each family's switch for content: its value for on, and for off.
_CONTENT_SWITCHES = {
    "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": ("SPAN_ONLY", "NO_CONTENT"),
    _ANTHROPIC_CONTENT: ("content", "metadata_only"),
    "TRACELOOP_TRACE_CONTENT": ("true", "false"),
    "ADK_CAPTURE_MESSAGE_CONTENT_IN_SPANS": ("true", "false"),
}
_HIDING_SWITCHES = ("OPENINFERENCE_HIDE_INPUTS", "OPENINFERENCE_HIDE_OUTPUTS")
_FRAMEWORK_SWITCHES = (
    "ENABLE_SENSITIVE_DATA",
    "HAYSTACK_CONTENT_TRACING_ENABLED",
    "OPENAI_AGENTS_TRACE_INCLUDE_SENSITIVE_DATA",
)
_OURS = "OTEL_AGENT_REPORT_SWITCHES"  # Names those that we set. A variable, since children inherit them.
_withdrawn = False


def allows_content() -> bool:
    """The user cannot know which family we will choose, so any family's switch speaks for all."""
    return not (
        any(os.environ.get(name, "").lower() in _OFF for name in (*_CONTENT_SWITCHES, *_FRAMEWORK_SWITCHES))
        or any(os.environ.get(name, "").lower() == "true" for name in _HIDING_SWITCHES)
    )


def set_content_switches(is_on: bool) -> None:
    """Those that the user has set stay as they are."""
    values = {name: on if is_on else off for name, (on, off) in _CONTENT_SWITCHES.items()}
    for name, value in (values if is_on else values | dict.fromkeys(_HIDING_SWITCHES, "true")).items():
        if (name not in os.environ or name in _set_by_us()) and not (is_on and _withdrawn):
            os.environ[name] = value
            os.environ[_OURS] = " ".join({*_set_by_us(), name})


def withdraw_content_switches() -> None:
    """The program has tracing of its own, into which our switches must not put content."""
    global _withdrawn
    _withdrawn = True
    for name, (on, _) in _CONTENT_SWITCHES.items():
        if name in _set_by_us() and os.environ.get(name) == on:
            del os.environ[name]
            os.environ[_OURS] = " ".join(_set_by_us() - {name})


def _set_by_us() -> set[str]:
    return set(os.environ.get(_OURS, "").split())
