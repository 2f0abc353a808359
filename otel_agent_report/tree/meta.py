"""The application's own attributes and metadata as meta, for filtering and grouping runs and calls.

This reads steps that are masked already, so under `content=False` it sees numbers and booleans only.
"""

from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from .._json import maybe_json, writable
from .node import TreeNode

Meta = dict[str, Any]
MAX_MORE_VALUES = 20  # Of one name in an index row's `moreMeta`.
_MAX_TEXT_CHARS = 120
_MAX_NAMES = 50  # On one step.
_MAX_ROW_NAMES = 100
_KINDS = ("workflow", "agent", "chat", "tool")

# Attributes that hold the application's metadata: as one object, or flattened under a prefix.
_OBJECTS = ("metadata", "logfire.metadata", "langfuse.trace.metadata", "langfuse.observation.metadata")
_PREFIXES = (
    *(f"{name}." for name in _OBJECTS),
    "ai.settings.context.",
    "ai.telemetry.metadata.",
    "langsmith.metadata.",
    "lmnr.association.properties.metadata.",
    "pydantic_ai.run.metadata.",
    "traceloop.association.properties.",
)
# What each convention calls a user, tags and a prompt.
_ALIASES = {
    attribute: name
    for name, attributes in {
        "user_id": "user.id enduser.id gen_ai.user.id langfuse.user.id lmnr.association.properties.user_id",
        "tags": "tags tag.tags langfuse.trace.tags langsmith.span.tags",
        "prompt_name": "gen_ai.prompt.name langfuse.observation.prompt.name traceloop.prompt.key",
        "prompt_version": """gen_ai.prompt.version langfuse.observation.prompt.version
            traceloop.prompt.version llm.prompt_template.version""",
    }.items()
    for attribute in attributes.split()
}

# Attributes of OpenTelemetry's conventions and of frameworks, by the first part of their names.
_INTERNAL_NAMESPACES = frozenset(
    """agent_report agno ai anthropic any_agent app_server asgi autogen aws az azure client cloud code codex
    container crewai db dspy embedding entity error event exception faas gcp gen_ai genkit github graph
    haystack host http input jsonrpc k8s langchain langfuse langgraph langsmith litellm lk llama_index llm
    lmnr logfire mastra mcp messaging mlflow monocle_apptrace net network openai openinference os otel
    output peer pinecone process pydantic_ai qdrant reranker retrieval rpc server service session
    smolagents span spring strands telemetry test thread tool traceloop url user_agent""".split()
)
_INTERNAL_NAMES = frozenset(
    """agent_name all_messages_events assertion_pass_rate async crew_id crew_key events expected_output
    final_result input_type inputs_count model_name model_request_parameters n_cases request_data
    response_data retry_attempts system_prompt task_duration task_key tool_source tools""".split()
)
_CLAUDE_CODE_MARK = "terminal.type"  # It sets many bare names, and takes no attributes from its users.
_INTERNAL_METADATA = (
    *("_", "langgraph_", "ls_", "lc_", "checkpoint_", "LANGSMITH_", "LANGCHAIN_", "is_langchain_root"),
    *("revision_id", "thread_id", "session_id", "conversation_id", "usage_metadata"),
    *("user_api_key", "requester_", "spend_logs_", "applied_guardrails"),  # LiteLLM's.
)
_INTERNAL_TAGS = ("seq:", "graph:", "map:", "branch:", "langsmith:")  # LangChain's.


def add_attribute_meta(nodes: list[TreeNode]) -> None:
    """Add to each node's meta what it does not inherit already. `meta()` wins, here or above."""
    found = {
        node: meta
        for node in nodes
        if node.attributes
        and (node.kind in _KINDS or "operation" in node.data)
        and (meta := _meta_in(node.attributes))
    }
    if not found:
        return
    scopes: dict[TreeNode | None, tuple[Meta, Meta]] = {None: ({}, {})}  # From `meta()`, and from attributes.
    for node in nodes:
        explicit, inferred = scopes[node.parent]
        if "meta" in node.data:
            explicit = explicit | node.data["meta"]
        if node in found and (
            new := {
                name: value
                for name, value in found[node].items()
                if name not in explicit and inferred.get(name) != value
            }
        ):
            inferred = inferred | new
            node.data["meta"] = new | node.data.get("meta", {})
        scopes[node] = explicit, inferred


def _meta_in(attributes: dict[str, Any]) -> Meta:
    found: Meta = {}
    for name, value in _candidates(attributes):
        if name == "tags":
            if tags := _own_tags(maybe_json(value)):
                found[name] = tags[:_MAX_NAMES]
        elif _is_short(value) and len(found) < _MAX_NAMES:
            found[name] = value
    return writable(found) if found else found  # JSON text may spell NaN or a lone surrogate.


def _own_tags(value: Any) -> list[str]:
    given = value.split(",") if isinstance(value, str) else value if isinstance(value, list | tuple) else ()
    tags = (tag.strip() for tag in given if isinstance(tag, str))
    return [tag for tag in tags if _is_short(tag) and not tag.startswith(_INTERNAL_TAGS)]


def _candidates(attributes: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    for key in () if _CLAUDE_CODE_MARK in attributes else filter(_name_of, attributes):
        if key not in _OBJECTS:
            yield _name_of(key), attributes[key]
        elif isinstance(metadata := maybe_json(attributes[key]), dict):
            yield from ((name, metadata[name]) for name in filter(_is_own_metadata, metadata))


@lru_cache(maxsize=4096)
def _name_of(key: str) -> str:
    """The meta name of an attribute, or "" for a framework's own."""
    if key in _ALIASES or key in _OBJECTS:
        return _ALIASES.get(key, key)
    if prefix := next(filter(key.startswith, _PREFIXES), None):
        return name if _is_own_metadata(name := key.removeprefix(prefix)) else ""
    namespace, dot, _ = key.replace(":", ".").partition(".")
    is_internal = namespace in _INTERNAL_NAMESPACES if dot else key in _INTERNAL_NAMES
    return "" if is_internal or not _is_short(key) else key


@lru_cache(maxsize=4096)
def _is_own_metadata(name: str) -> bool:
    return _is_short(name) and not name.startswith(_INTERNAL_METADATA)


def _is_short(value: Any) -> bool:
    """Whether *value* is a number, a boolean, or one short line of text that is not JSON."""
    if isinstance(value, str):
        return (
            0 < len(value) <= _MAX_TEXT_CHARS
            and "\n" not in value
            and not value.startswith(("{", '["', "[{", "[]"))
        )
    return isinstance(value, int | float)


def nodes_of(report: dict[str, Any]) -> list[dict[str, Any]]:
    """A report's nodes, level by level."""
    nodes = [report]
    for node in nodes:
        nodes += node["children"]
    return nodes


def meta_of_run(nodes: list[dict[str, Any]]) -> dict[str, Any]:
    """An index row's `meta`, the outermost value of each name, and `moreMeta`, the names' other values."""
    first: Meta = {}
    more: dict[str, list[Any]] = {}
    labelled = [data for node in nodes if "meta" in (data := node["data"])]
    # A judge's prompt version is not the run's, however near the root the judge is.
    for data in sorted(labelled, key=lambda data: "evaluation" in data):
        for name, value in data["meta"].items():
            if first.setdefault(name, value) != value:
                others = more.setdefault(name, [])
                if len(others) < MAX_MORE_VALUES and value not in others:
                    others.append(value)
    if len(first) > _MAX_ROW_NAMES:  # With no `moreMeta`, the commands search the records.
        return {"meta": dict(islice(first.items(), _MAX_ROW_NAMES))}
    return {"meta": first, "moreMeta": more} if first else {"moreMeta": more}
