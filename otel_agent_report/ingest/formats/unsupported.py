"""Naming a file that holds no spans that we read, from its first bytes, and saying what to do."""

import re

_AS_OTLP = "send the spans to `serve` with an OTLP exporter, or save them as OTLP/JSON"
_NOT_TELEMETRY = "not its telemetry; turn on its OpenTelemetry export, and point that at `serve`"
_UNPACK = "unpack it and import the result"
_BINARY = [
    (rb"PK\x03\x04", f"a zip archive; {_UNPACK}"),
    (rb"(?s).{257}ustar[\0 ]", f"a tar archive; {_UNPACK}"),
    (rb"BZh\d1AY", f"compressed with bzip2; {_UNPACK}"),
    (rb"\xfd7zXZ", f"compressed with xz; {_UNPACK}"),
    (rb"PAR1", "a Parquet file; export the spans as JSON instead"),
    (rb"SQLite format 3\0", "a SQLite database; export the spans as JSON instead"),
]
_TEXT = [
    (rb'"(?:root_span_id|span_parents)"', f"Braintrust's own format; {_AS_OTLP}"),
    (
        rb'"(?:trace\.span|span_data)"',
        "the OpenAI Agents SDK's own trace format; record the program with `otel-agent-report run`",
    ),
    (
        rb'"(?:parentUuid|leafUuid|file-history-snapshot|parent_tool_use_id|claude_code_version)"',
        f"a Claude Code transcript, {_NOT_TELEMETRY}",
    ),
    (rb'"(?:session_meta|response_item|thread\.started)"', f"a Codex session log, {_NOT_TELEMETRY}"),
    (rb'"projectHash"', f"a Gemini CLI session log, {_NOT_TELEMETRY}"),
    (rb'"copilotVersion"', f"a Copilot CLI session log, {_NOT_TELEMETRY}"),
    (rb'"sessionID": ?"ses_', f"an OpenCode session log, {_NOT_TELEMETRY}"),
    (rb'"type": ?"session".{0,300}"cwd"|"ATIF-v', f"a coding agent's session log, {_NOT_TELEMETRY}"),
    (
        rb'(?s)\A(?=.*"prompt_id").*"(?:model|tool)_call"',
        "a log of step records, which needs no import; give it to `stats` or `findings`",
    ),
    (rb'"runId"', "a finished report, which needs no import; give it to `show`"),
    (rb'"localEndpoint"', f"Zipkin's format; {_AS_OTLP}"),
    (
        rb'"(?:Segments|subsegments)"',
        "X-Ray's format; export the log group aws/spans from CloudWatch instead",
    ),
    (rb'"traceEvents"', f"Chrome's trace format; {_AS_OTLP}"),
    (rb'(?s)\A(?!.*"start_?[tT]ime").*"projectId"', "a Langfuse table; download each trace from its page"),
    (rb'"rootServiceName"', "a Tempo search result, which only lists traces; download each trace instead"),
    (rb'"(?:frames|series)"', "a Grafana data frame; use the trace view's export as JSON instead"),
    (rb"ResourceSpans #\d", "the output of the Collector's debug exporter; use its file exporter instead"),
    (rb"traceId: '", f"the output of Node's console exporter, which is not JSON; {_AS_OTLP}"),
    (
        rb"(?i)\A\W*(?:!doctype )?html",
        "a web page, perhaps a sign-in page; download the trace's JSON instead",
    ),
    (
        rb"\A[^\n{]{1,200}(?:[,;\t][^\n{,;\t]{1,200}){3}",
        "a CSV table, it seems; export the spans as JSON instead",
    ),
]


def name_binary(head: bytes) -> str | None:
    return next((f"it is {what}" for pattern, what in _BINARY if re.match(pattern, head)), None)


def name_text(head: bytes) -> str | None:
    return next((f"it is {what}" for pattern, what in _TEXT if re.search(pattern, head)), None)
