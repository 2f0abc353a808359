"""Small inputs in the shapes of many producers, with their right results, from EXTRA_TRACES."""

import json

import pytest
from support import EXTRA_TRACES, Folder, as_sdk_span, assert_outputs_agree, nodes

from otel_agent_report.cli.main import main
from otel_agent_report.ingest.files import read_file

CASES = sorted(path.parent for path in EXTRA_TRACES.glob("cases/*/expected.json"))
SUMS = {
    "model_calls": "chatCalls",
    "tool_calls": "toolCalls",
    "tool_errors": "toolErrors",
    "input_tokens": "promptTokens",
    "output_tokens": "completionTokens",
    "cache_read_tokens": "cachedTokens",
}
SHOWN = {"chat": ("promptDelta", "reply"), "tool": ("input", "output")}


@pytest.mark.parametrize("way", ["import", "processor"])
@pytest.mark.parametrize(
    "case",
    CASES or [pytest.param(None, marks=pytest.mark.skip(reason="EXTRA_TRACES is not set"))],
    ids=lambda case: case and case.name,
)
def test_case(case, way, make_app, tmp_path):
    prices = next(case.glob("prices.toml"), None)
    if way == "import":
        words = ["import", case / "spans.json", "--dir", tmp_path, *(("--prices", prices) if prices else ())]
        assert main(list(map(str, words))) == 0
        folder = Folder(tmp_path)
    else:
        folder = make_app(prices=prices)
        with (case / "spans.json").open("rb") as file:
            for spans, logs in read_file(file, lambda line, cause: pytest.fail(cause)):
                folder.send(*map(as_sdk_span, spans))
                for log in logs:
                    folder.sink.writer.put_log(log)

    expected, reports = json.loads((case / "expected.json").read_bytes()), folder.reports()
    root = reports[0]["data"]
    shown = [
        [node.get("error"), *map(node["data"].get, fields)]
        for report in reports
        for kind, fields in SHOWN.items()
        for node in nodes(report, kind)
    ]
    found = {key: sum(report["data"].get(field, 0) for report in reports) for key, field in SUMS.items()} | {
        "about": expected["about"],
        "outcome": root["outcome"],
        "cost_approximate": root.get("costApproximate", False),
        "cost_usd": root.get("costUsd"),
        "system_changed": any("systemChanged" in chat["data"] for chat in nodes(reports[0], "chat")),
        "markers": [marker for marker in expected.get("markers", ()) if marker in json.dumps(shown)],
    }
    assert {key: found[key] for key in expected} == expected
    assert_outputs_agree(folder)
