"""What a released version stored opens whole. `version_1` has a finished run, and one that was killed."""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from support import Folder, assert_outputs_agree, nodes, run_command, span, tool_attributes

from otel_agent_report import analysis, load_run, load_runs
from otel_agent_report.cli.main import main


@pytest.fixture
def old(tmp_path):
    return Folder(shutil.copytree(Path(__file__).with_name("version_1"), tmp_path / "report"))


def test_it_is_read_as_it_is(old):
    runs = load_runs(old.path)
    assert [(run.name, run.outcome, run.tokens) for run in runs] == [
        ("finished", "ok", 220),
        ("killed", "interrupted", 110),
    ]
    assert runs[1].focus.name == "stuck"
    assert [analysis.stats(old.path)["total"][field] for field in ("calls", "tokens")] == [6, 330]


def test_a_rebuild_keeps_every_stored_field(old):
    (before,), records = old.reports(), old.records()
    assert main(["rebuild", str(old.path)]) == 0
    for stored, rebuilt in zip(nodes(before), nodes(old.reports()[0]), strict=True):
        assert rebuilt["data"].items() >= stored["data"].items()
    rebuilt = {record["step_id"]: record for record in old.records()}
    assert all(rebuilt[record["step_id"]].items() >= record.items() for record in records)
    assert_outputs_agree(old)


def test_it_takes_new_runs_and_late_spans(old, make_app):
    (finished,) = old.reports()
    late = span(5, int(finished["id"], 16), "t", 0, 1, tool_attributes(), trace=int(finished["runId"], 16))
    make_app(dir=old.path).send(span(1, None, "t", 2, 3, tool_attributes()), late).provider.shutdown()
    assert [report["data"]["toolCalls"] for report in old.reports()] == [3, 1, 1]
    assert_outputs_agree(old)


def test_a_score_repeats_no_record_of_a_gzipped_day(old):
    (finished,), (day,) = old.reports(), old.path.glob("steps/*")
    day.with_suffix(".jsonl.gz").write_bytes(gzip.compress(day.read_bytes()))
    day.unlink()
    for value in ("good=true", "good=false"):
        assert main(["score", finished["runId"], value, "--dir", str(old.path)]) == 0
        unzipped = b"".join(gzip.decompress(file.read_bytes()) for file in old.path.glob("steps/*.gz"))
        assert unzipped.count(b"\n") + len(old.records()) == 6


def test_an_attribute_whose_name_has_become_a_field_stays_an_attribute(old, tmp_path):
    (report,) = old.reports()
    report["data"] |= {"scores": [1, 2], "evaluation": True}
    (path := tmp_path / "saved.json").write_text(json.dumps(report))
    run = load_run(path)
    assert run.attributes.items() >= {"attr.scores": [1, 2], "attr.evaluation": True}.items()
    assert run.scores == {} and "finished" in analysis.show(run)


def test_a_report_without_its_journal_gets_the_links_that_the_page_needs(tmp_path):
    assert run_command("demo", "--dir", tmp_path / "demo").returncode == 0
    (report,) = (each for each in Folder(tmp_path / "demo").reports() if each["name"] == "refund-order")
    links = ("newMessages", "callAt", "answeredIn", "answerAt")
    expected = [{name: node["data"].pop(name, None) for name in links} for node in nodes(report)]
    (path := tmp_path / "saved.json").write_text(json.dumps(report))
    assert [{name: node.data.get(name) for name in links} for node in load_run(path).walk()] == expected
    assert any(each["answeredIn"] for each in expected)


def test_a_rebuild_says_which_runs_it_had_no_journal_for(old, capsys):
    (next(old.path.glob("*/report.json")).parent / ".journal").unlink()
    (old.path / ("a" * 32)).mkdir()  # A writer has just begun this one.
    assert main(["rebuild", str(old.path)]) == 0
    assert "1 run with no journal" in capsys.readouterr().err
