"""Recordings of real frameworks with their true figures, from EXTRA_TRACES."""

import json
from collections import Counter

import pytest
from support import EXTRA_TRACES, assert_outputs_agree, nodes

CORPUS = EXTRA_TRACES / "corpus"
CASES = sorted(path.parent for path in CORPUS.glob("*/truth.json"))
every_case = pytest.mark.parametrize(
    "case",
    CASES or [pytest.param(None, marks=pytest.mark.skip(reason="EXTRA_TRACES is not set"))],
    ids=lambda case: case and case.name,
)


def files_of(case):
    return sorted(case.glob("*.otlp.jsonl"))


def truth_of(case):
    return json.loads((case / "truth.json").read_bytes())


def assert_matches_truth(case, folder, *, content=True):
    truth, reports = truth_of(case), folder.reports()
    totals = [report["data"] for report in reports]
    found = {
        "runs": len(reports),
        "tools": Counter(node["name"] for report in reports for node in nodes(report, "tool")),
        "models": sorted({node["data"]["model"] for report in reports for node in nodes(report, "chat")}),
    }
    for field in ("chatCalls", "toolCalls", "toolErrors", "promptTokens", "completionTokens", "cachedTokens"):
        figures = [data[field] for data in totals if field in data]
        found[field] = sum(figures) if figures else None
    assert found == {key: truth[key] for key in found}
    assert sum(len(nodes(report, "chat")) for report in reports) == truth["chatCalls"]
    assert {data.get("sessionId") for data in totals} == {truth["sessionId"]}
    assert {record["session_id"] for record in folder.records()} == {truth["sessionId"]}
    assert_outputs_agree(folder)
    everything = folder.all_bytes()
    assert truth["secret"] is None or truth["secret"].encode() not in everything
    for marker in truth["markers"].values():
        assert marker in json.dumps(reports) if content else marker.encode() not in everything
