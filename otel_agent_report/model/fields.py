"""The names in a node's `data` that are ours. Every other name there is a span attribute."""

from .step import KINDS

FORMAT_VERSION = 1
CLASH_PREFIX = "attr."  # Put before an attribute whose name is one of ours.
TOKEN_FIELDS = ("promptTokens", "completionTokens", "cachedTokens", "cacheWriteTokens", "reasoningTokens")

_ANY = """state meta events errorType stackTrace errorFrom retried plumbing gap handoff concurrent notes
    spanName mergedSpans usage input output evaluation replayOf calledBy errorInside errorAfter
    scoreDetails"""
_USAGE = """promptTokens completionTokens cachedTokens cacheWriteTokens reasoningTokens tokens costUsd
    costApproximate"""
_CALL = f"""{_USAGE} model provider stopReason responseId attempts timeouts toolCallSource costSource price
    turn cacheWrite1hTokens webSearches
    firstChunkMs promptDelta continues systemChanged trimmedMessages reply toolDefinitions
    toolDefinitionsFrom requestIn requestModel stopWord providerError api parameters promptFields cacheControl
    newMessages parallelLane background
    callsWithoutUsage callsWithoutCost callsRefused unanswered emptyReply errorResult cacheBreak warnings"""
_SUMS = "tokens costUsd costApproximate callsWithoutUsage callsWithoutCost callsRefused"
_BY_KIND = {
    "workflow": f"""{_USAGE} {_SUMS} chatCalls toolCalls toolErrors elapsedMs
        embeddingCalls embeddingTokens retrievals
        budget exceeded exceededLimits sessionId service resource outcome focus signals models modelMs toolMs
        firstMessage lastReply firstMessageIn lastReplyIn wholeRequest wholeReply
        contentOff lostSpans cutSteps callsOverLimit scores
        lastSeenAt answerFrom judging inputSplit instrumentation""",
    "loop": f"{_SUMS} iterations maxIterations exhausted",
    "parallel": _SUMS,
    "agent": f"{_CALL} turns reportedByAgent scores",
    "chat": _CALL,
    "tool": """isError callId askedBy repeatOf description costUsd costSource nestedTotals callAt answeredIn
        answerAt outputSentAs argumentsDiffer resultDiffers errorResult sameResult cycle cycleOf warnings""",
    "step": "nestedTotals operation instructions toolDefinitions",
}
FIELDS = {kind: frozenset(f"{_ANY} {_BY_KIND[kind]}".split()) for kind in KINDS}
# Extra fields of embeddings and retrievals.
OPERATION_FIELDS = frozenset(
    "model provider embeddingTokens costUsd costSource costApproximate callsWithoutCost price".split()
)
