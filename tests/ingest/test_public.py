"""Files that people saved from many tools, with their right figures, from EXTRA_TRACES."""

import json

import pytest
from support import EXTRA_TRACES, Folder, assert_outputs_agree, needs_extra_traces

from otel_agent_report.cli.main import main

PUBLIC = EXTRA_TRACES / "public"
FILES = json.loads((PUBLIC / "truth.json").read_bytes()) if PUBLIC.is_dir() else {}
# Two instrumentations each recorded the whole run, in a trace of its own.
TRACED_TWICE = ("mono__test_adk_single_agent",)


@needs_extra_traces
@pytest.mark.parametrize("name", FILES)
def test_file(name, tmp_path):
    assert main(["import", str(PUBLIC / f"{name}.json.gz"), "--dir", str(tmp_path)]) == 0
    folder, truth = Folder(tmp_path), FILES[name]["truth"]
    totals = [report["data"] for report in folder.reports()]
    for runs in [[data] for data in totals] if name in TRACED_TWICE else [totals]:
        assert {key: sum(data.get(key, 0) for data in runs) for key in truth} == truth
    assert any(data["outcome"] == "cancelled" for data in totals) == FILES[name].get("cancelled", False)
    assert_outputs_agree(folder)
