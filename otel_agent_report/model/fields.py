"""The names in a node's `data` that are ours. Every other name there is a span attribute."""

from .step import KINDS

FORMAT_VERSION = 1
CLASH_PREFIX = "attr."  # Put before an attribute whose name is one of ours.
TOKEN_FIELDS = ("promptTokens", "completionTokens", "cachedTokens", "cacheWriteTokens", "reasoningTokens")

_ANY = """state meta events errorType stackTrace errorFrom retried plumbing gap handoff concurrent notes
    spanName mergedSpans usage input output evaluation"""
_USAGE = """promptTokens completionTokens cachedTokens cacheWriteTokens reasoningTokens tokens costUsd
    costApproximate"""
_CALL = f"""{_USAGE} model provider stopReason responseId attempts toolCallSource costSource price turn
    firstChunkMs promptDelta continues systemChanged trimmedMessages reply toolDefinitions
    toolDefinitionsFrom"""
_BY_KIND = {
    "workflow": f"""{_USAGE} chatCalls toolCalls toolErrors callsWithoutUsage callsWithoutCost elapsedMs
        budget exceeded exceededLimits sessionId service resource outcome focus signals models modelMs toolMs
        firstMessage lastReply contentOff lostSpans cutSteps callsOverLimit scores scoreDetails judging""",
    "loop": "iterations maxIterations exhausted tokens costUsd",
    "parallel": "tokens costUsd",
    "agent": f"{_CALL} turns reportedByAgent",
    "chat": _CALL,
    "tool": "isError callId askedBy repeatOf description costUsd costSource",
    "step": "",
}
FIELDS = {kind: frozenset(f"{_ANY} {_BY_KIND[kind]}".split()) for kind in KINDS}
