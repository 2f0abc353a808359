"""What a model call's request held besides its prompt and tools, and which API it was sent to."""

from math import isfinite
from typing import Any

from ..._json import DecodeError, loads, maybe_json

# A request's body. Of the prompt's fields only the types are read, so the helpers leave them empty.
OWN_PARAMETERS = "agent_report.chat.parameters"
PROMPT_FIELDS = ("messages", "input", "contents", "prompt", "system", "instructions")
# A client's arguments that are no part of the body. The headers may hold credentials.
_CLIENT_OPTIONS = ("extra_headers", "extra_query", "extra_body", "timeout", "api_key", "api_base", "base_url")
_UNSET = ("NoneType", "NotGiven", "Omit")

# Where the body is not recorded. A framework's settings include its own, so only known names are taken.
_OBJECTS = (
    OWN_PARAMETERS,
    "llm.invocation_parameters",
    "invocation_params",
    "langfuse.observation.model.parameters",
)
_NUMBERS = """temperature top_p top_k seed frequency_penalty presence_penalty max_tokens n
    max_completion_tokens""".split()
_STRUCTURED = "tool_choice response_format thinking reasoning text output_config logit_bias".split()
_OTHERS = "stop parallel_tool_calls reasoning_effort verbosity service_tier previous_response_id".split()
SETTINGS = {name: name for name in _NUMBERS + _STRUCTURED + _OTHERS} | {
    "max_output_tokens": "max_tokens",
    "stop_sequences": "stop",
    "reasoning.level": "reasoning_effort",
    "choice.count": "n",
}
_SCHEMA = "gen_ai.request.structured_output_schema"
_ATTRIBUTES = {f"gen_ai.request.{stated}": name for stated, name in SETTINGS.items()} | {
    "openai.request.service_tier": "service_tier",
    _SCHEMA: "response_format",
}
# Spans that name the API. LiteLLM takes the form of Chat Completions for every provider.
_APIS = dict.fromkeys(("Response", "openai.response"), "responses") | dict.fromkeys(
    ("ChatCompletion", "openai.chat", "completion", "acompletion", "litellm_request"), "chat_completions"
)


def body_of(arguments: dict[str, Any]) -> dict[str, Any]:
    """What a client sends when it is called with these keyword arguments."""
    extra = arguments.get("extra_body")
    return {
        name: value
        for name, value in (arguments | extra if isinstance(extra, dict) else arguments).items()
        if name not in _CLIENT_OPTIONS and type(value).__name__ not in _UNSET
    }


def is_content(name: str, value: Any) -> bool:
    """Whether a field of a request is recorded apart. In the Responses API, `prompt` names a template."""
    return name in ("model", "tools") or (
        name in PROMPT_FIELDS and not (name == "prompt" and type(value) is dict)
    )


def read_parameters(attributes: dict[str, Any]) -> tuple[dict[str, Any], dict[str, str]]:
    """The parameters and, if they are those of the request's own body, the form of its prompt's fields."""
    if isinstance(body := maybe_json(attributes.get(OWN_PARAMETERS)), dict):
        content = {name for name, value in body.items() if is_content(name, value)}
        forms = {
            name: "text" if type(body[name]) is str else "list" for name in PROMPT_FIELDS if name in content
        }
        if forms:
            return {name: value for name, value in body.items() if name not in content}, forms
    found = {_ATTRIBUTES[key]: value for key, value in attributes.items() if key in _ATTRIBUTES}
    if _SCHEMA in attributes:
        schema = {"name": "response", "schema": maybe_json(attributes[_SCHEMA])}
        found["response_format"] = {"type": "json_schema", "json_schema": schema}
    for key in _OBJECTS:
        if isinstance(settings := maybe_json(attributes.get(key)), dict):
            found |= {SETTINGS[name]: value for name, value in settings.items() if name in SETTINGS}
    for name in found.keys() & _STRUCTURED:
        found[name] = maybe_json(found[name])  # An attribute holds an object as JSON text.
    for name in found.keys() & _NUMBERS:
        found[name] = _number(found[name])
    if found.get("max_completion_tokens") is not None:  # Reasoning models refuse the older name.
        found.pop("max_tokens", None)
    return {name: value for name, value in found.items() if value is not None}, {}


def read_api(
    forms: dict[str, str], attributes: dict[str, Any], span_name: str, provider: Any, response_id: Any
) -> str | None:
    """`responses`, Anthropic's `messages` or `chat_completions`; None if nothing shows which."""
    stated = attributes.get("openai.api.type") or _APIS.get(span_name)
    if stated == "responses" or "input" in forms or str(response_id).startswith("resp_"):
        return "responses"
    if stated == "chat_completions":
        return "chat_completions"
    return "messages" if "system" in forms or str(provider).startswith("anthropic") else None


def _number(value: Any) -> float | None:
    """Langfuse states numbers as text, and a missing limit as "Infinity"."""
    if type(value) is str:
        try:
            value = loads(value)
        except DecodeError:
            return None
    return value if type(value) in (int, float) and isfinite(value) else None
