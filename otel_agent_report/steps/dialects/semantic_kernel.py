"""Semantic Kernel, which follows GenAI but sends its messages through Python's `logging`."""

from .base import Dialect, ParsedSpan

_LOOP = "AutoFunctionInvocationLoop"
_HINT = (
    "Set SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE=true, and give the "
    "semantic_kernel logger the level INFO and OpenTelemetry's LoggingHandler."
)


def _read(parsed: ParsedSpan) -> None:
    parsed.plumbing = parsed.span.name == _LOOP
    parsed.hint, parsed.omits_cache = _HINT, True


DIALECT = Dialect(
    20,
    _read,
    name_prefixes=(_LOOP,),
    scopes=("semantic_kernel.utils.telemetry.model_diagnostics.decorators",),
)
