"""What we make of a span: masked, in one vocabulary, and ready for the journal."""

from typing import Any, TypedDict

from msgspec import Struct

KINDS = ("workflow", "loop", "parallel", "agent", "chat", "tool", "step")
# The outcomes of a run with no end, whose duration is only a lower bound.
OPEN_OUTCOMES = ("running", "interrupted", "incomplete")
OUTCOMES = ("ok", "recovered", "failed", "paused", "cancelled", *OPEN_OUTCOMES)
# Calls that have a record, but are nodes of the kind `step`. A node's `data.operation` says which.
OPERATIONS = EMBEDDING, RETRIEVAL = ("embedding", "retrieval")
LOG = "log"  # The kind of a step that came from a log record and only adds to another.

# Roles: how a span relates to its neighbours, where the shape of the tree does not tell.
HTTP_CLIENT = "http_client"  # Under a chat, one attempt.
ENTRY = "entry"  # A served request. As the root, it is named for its agent.
LAYER = "layer"  # A duplicate of the enclosing span of the same kind, from another layer.
PHASE = "phase"  # A part of its parent tool call, whose failure is the call's.
HOLDS_TOOLS = "holds_tools"  # A chat span that stays open while its tools run.
PROVIDER_CLIENT = "provider_client"  # The provider's own client, whose counts beat any other layer's.
STREAM_REQUEST = "stream_request"  # A streamed chat whose reply comes in a later span.
STREAM_RESULT = "stream_result"  # That later span.
ORCHESTRATOR = "orchestrator"  # An agent span that may really be a loop or a parallel step.
UNLABELLED = "unlabelled"  # Taken for a call only because it states usage or names a tool.
QUEUED = "queued"  # A chat that only started a background response.
FETCH = "fetch"  # A request for an earlier response. As a chat, for the result of a background one.
RUNNING_TOTAL = "running_total"  # A tool after which the next chat states the usage of the whole loop.
LACKS_STATUS = "lacks_status"  # Never marked as failed, even when its last step raised through it.
STATED_BY_APP = "has_answer"  # A workflow whose input and output the application stated.
COVERS_SIBLINGS = "covers_siblings"  # An evaluation whose calls are its siblings, within its time.


class Facts(TypedDict, total=False):
    """What assembling the tree needs to know of a step. Unlike `data`, it is not copied to the report."""

    role: str
    writer: str  # Of an open step: the process that will end it.
    remote: bool  # The parent is in another service and may never arrive.
    session: str
    agent: str
    transient: bool  # Whether a failure is of a kind that clients retry, where that can be told.
    request_model: str
    usage: dict[str, int]  # On an agent: counted only if no model call is traced beneath it.
    response_id: str  # On an agent with `usage`.
    estimated: str  # A backend may have estimated the counts: "counts", or "with cost" if the cost too.
    host: str  # Who served a model call: a host name, or a provider that hosts models.
    price: dict[str, Any]
    stated_cost: float
    is_share: bool  # Set by the tree: `stated_cost` is this call's part of a cost stated for several.
    special_rate: bool  # A rate applied that the counts do not show, as of audio or a service tier.
    omits_cache: bool  # The producer never states cache reads.
    omits_lifetime: bool  # Nor which cache writes were for an hour, and there were writes.
    omits_zero: bool  # The producer states cache reads whenever there are any.
    stream_ns: int
    asked: list[list[Any]]  # [call id, tool name] for each tool call in the reply.
    malformed: list[str]  # The tools that the reply asks for with arguments that are not valid JSON.
    blank: bool  # The reply was recorded, and has neither text nor a tool call.
    output_digest: int  # Only where content is off.
    digest: int  # Of a tool's whole input.
    digest_key: int  # Which secret key the digests were made with; 0 for none.
    arguments: dict[str, int]  # A digest for each argument.
    input_bytes: int
    output_bytes: int
    documents: int  # How many a retrieval found.
    scores: list[list[Any]]  # The fields of each Score.
    dropped: int  # How many of its attributes the SDK's limit dropped.
    target: str  # Of a log: the kind of step that it belongs to.
    # Positions in the run's Contents:
    prompt: int  # In `prompts`; the others are in `values`.
    message: int  # Of a log: one message of a prompt.
    reply: list[int]
    tools: int
    output: int


class Step(Struct, gc=False):
    """The order of the fields is the journal's format."""

    id: str
    parent_id: str | None
    name: str
    kind: str
    start_ns: int
    end_ns: int | None
    error: str | None
    origin: int  # Position in Contents of {scope, resource, hint}, which many steps share.
    data: dict[str, Any]  # Fields of the report's node.
    facts: Facts
    attributes: dict[str, Any] | None  # The span attributes that no dialect consumed.
