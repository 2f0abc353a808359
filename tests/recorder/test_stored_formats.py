"""What a released version stored opens whole. The folders are named for their journals' versions.

`version_1` is from 0.1.0 (05e82c7): a finished run, and one that was killed. `version_2` is from 0.2.0
(30b41f5): a run with its page and scores, one whose record a late span corrected, and one that was killed.
"""

import gzip
import json
import shutil
from pathlib import Path

import pytest
from step_records import command
from support import (
    START_NS,
    Folder,
    assert_outputs_agree,
    chat_attributes,
    nodes,
    run_command,
    span,
    tool_attributes,
)

from otel_agent_report import analysis, load_run, load_runs
from otel_agent_report._times import ms_of_stamp
from otel_agent_report.cli.main import main


@pytest.fixture
def old(request, tmp_path):
    name = getattr(request, "param", "version_1")
    return Folder(shutil.copytree(Path(__file__).with_name(name), tmp_path / "report"))


both_releases = pytest.mark.parametrize("old", ["version_1", "version_2"], indirect=True)
FIELDS = ("name", "outcome", "model_calls", "tool_calls", "tokens", "cost_usd", "scores", "meta")
RUNS = {
    "version_1": [
        ("killed", "interrupted", 1, 1, 110, 0.00012, None, None),
        ("finished", "ok", 2, 2, 220, 0.00024, None, {"tenant": "acme"}),
    ],
    "version_2": [
        ("killed", "interrupted", 1, 0, 110, 0.12, None, {"variant": "b", "case": "c2"}),
        ("corrected", "ok", 3, 1, 330, 0.353, {"correct": False}, {"variant": "b", "case": "c1"}),
        ("passed", "ok", 2, 1, 320, 0.34, {"correct": True, "helpful": 4}, {"variant": "a", "case": "c1"}),
    ],
}


@pytest.mark.parametrize(("old", "expected"), RUNS.items(), indirect=["old"], ids=RUNS)
def test_every_command_opens_it_whole_before_and_after_a_rebuild(old, expected):
    def output(*words, code=0):
        result = command(*words, cwd=old.path.parent)
        assert result.returncode == code, (words, result.stderr)
        return result.stdout

    for _ in range(2):
        runs = json.loads(output("list", "--json"))["runs"]
        assert [tuple(map(run.get, FIELDS)) for run in runs] == expected
        total = json.loads(output("stats", "--json"))["total"]
        assert total["calls"] == sum(run[2] + run[3] for run in expected)
        assert total["tokens"] == sum(run[4] for run in expected)
        ids = [run["prompt_id"] for run in runs]
        for run_id, (name, outcome, *_) in zip(ids, expected, strict=True):
            assert output("show", run_id).startswith(f"# `{name}`: {outcome}")
        assert ids[0] in output("stalled", code=1) and ids[-1] in output("grep", "shipped")
        assert "killed" in output("diff", ids[0], ids[1]) and output("findings")
        assert "killed" in command("compare", old.path, "--by", "name").stdout
        output("rebuild")
    output("prune", "--keep", "1")
    assert [report["name"] for report in old.reports()] == ["killed"]
    assert_outputs_agree(old)


@pytest.mark.parametrize("old", ["version_2"], indirect=True)
def test_a_report_or_a_page_opens_without_its_journal(old, tmp_path):
    (page,) = old.path.glob("*/index.html")
    for file in (page, page.with_name("report.json")):
        run = load_run(shutil.copy(file, tmp_path))
        assert (run.tokens, run.scores) == (320, {"correct": True, "helpful": 4})
        assert (run.request, run.answer) == ("Where is order A1?", "It has shipped.")
        assert "As in the order book" in analysis.show(run)


def test_it_is_read_as_it_is(old):
    runs = load_runs(old.path)
    assert [(run.name, run.outcome, run.tokens) for run in runs] == [
        ("finished", "ok", 220),
        ("killed", "interrupted", 110),
    ]
    assert runs[1].focus.name == "stuck"
    assert [analysis.stats(old.path)["total"][field] for field in ("calls", "tokens")] == [6, 330]


@both_releases
def test_a_rebuild_keeps_every_stored_field(old):
    before, records = old.reports(), old.records()
    assert main(["rebuild", str(old.path)]) == 0
    for report, after in zip(before, old.reports()[:-1], strict=True):
        for stored, rebuilt in zip(nodes(report), nodes(after), strict=True):
            stored["data"].pop("turn", None)  # These releases numbered turns by agent.
            assert {name: rebuilt["data"].get(name) for name in stored["data"]} == stored["data"]
    rebuilt = {record["step_id"]: record for record in old.records()}
    assert all(rebuilt[record["step_id"]].items() >= record.items() for record in records)
    assert_outputs_agree(old)


def test_it_takes_new_runs_and_late_spans(old, make_app):
    (finished,) = old.reports()
    late = span(5, int(finished["id"], 16), "t", 0, 1, tool_attributes(), trace=int(finished["runId"], 16))
    make_app(dir=old.path).send(span(1, None, "t", 2, 3, tool_attributes()), late).provider.shutdown()
    assert [report["data"]["toolCalls"] for report in old.reports()] == [3, 1, 1]
    assert_outputs_agree(old)


@pytest.mark.parametrize("old", ["version_2"], indirect=True)
def test_a_corrected_record_can_be_corrected_again(old, make_app):
    (call,) = [record for record in old.records() if record.get("input_tokens") == 7]
    start = ms_of_stamp(call["ts"]) - START_NS / 10**6
    ids = {"parent": int(call["step_id"], 16), "trace": int(call["prompt_id"], 16)}
    fuller = chat_attributes(7, 3, **{"gen_ai.usage.cache_read.input_tokens": 5})
    late = span(9, name="c", start=start, end=start + 1, attributes=fuller, scope="other", **ids)
    make_app(dir=old.path).send(late).provider.shutdown()
    assert [record["cached_tokens"] for record in old.records() if record.get("input_tokens") == 7] == [5]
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
