"""Every recording gives its true figures, through every way in."""

import json

import pytest
from corpus import assert_matches_truth, every_case, files_of
from support import EXTRA_TRACES, Folder, as_sdk_span, needs_extra_traces, nodes

from otel_agent_report.cli.main import main
from otel_agent_report.ingest.otlp.decode import decode_request


def read(case):
    spans, logs = [], []
    for file in files_of(case):
        for line in file.read_bytes().splitlines():
            more_spans, more_logs = decode_request(json.loads(line))
            spans += more_spans
            logs += more_logs
    return spans, logs


@every_case
@pytest.mark.parametrize("content", [True, False])
def test_import(case, content, tmp_path):
    words = ["import", *map(str, files_of(case)), "--dir", str(tmp_path), "--records", "content"]
    assert main([*words, "--content", str(content)]) == 0
    folder = Folder(tmp_path)
    assert_matches_truth(case, folder, content=content)

    before = folder.all_bytes()
    assert main([*words, "--content", str(content)]) == 0
    assert folder.all_bytes() == before


@every_case
def test_the_processor(case, app):
    spans, logs = read(case)
    for log in logs:
        app.sink.writer.put_log(log)
    app.send(*map(as_sdk_span, spans))
    assert_matches_truth(case, app)
    replies = [chat["data"].get("reply", ()) for report in app.reports() for chat in nodes(report, "chat")]
    types = {part["type"] for reply in replies for message in reply for part in message["parts"]}
    assert types <= {"text", "reasoning", "tool_call"}


@needs_extra_traces
@pytest.mark.parametrize(
    ("name", "figures"), [("langchain-rag", (1, 0, 629, 19)), ("openai-research", (6, 0, 17_952, 7_122))]
)
def test_indented_arrays_with_base64_ids(name, figures, tmp_path):
    assert main(["import", str(EXTRA_TRACES / "samples" / f"{name}.otlp.json"), "--dir", str(tmp_path)]) == 0
    data = Folder(tmp_path).report()["data"]
    assert (data["chatCalls"], data["toolCalls"], data["promptTokens"], data["completionTokens"]) == figures
