"""A record that a late span changes is corrected in place, and every reader sees each call once."""

import gzip
import json

import pytest
from support import START_NS, Folder, agent_attributes, assert_outputs_agree, chat_attributes, tool_attributes

from otel_agent_report import analysis
from otel_agent_report.cli.main import main
from otel_agent_report.model.span import Log, Span
from otel_agent_report.options import resolve_options
from otel_agent_report.recorder import record_sync
from otel_agent_report.recorder.flush_mode import FlushMode
from otel_agent_report.recorder.recorder import Recorder
from otel_agent_report.store import day_files
from otel_agent_report.store import folder as layout
from otel_agent_report.store.corrections import open_snapshots

DAY_MS = 86_400_000


def step(trace, number, parent, start_ms, attributes):
    ids = f"{trace:032x}", f"{number:016x}", parent and f"{parent:016x}"
    return Span(*ids, "step", START_NS + start_ms * 10**6, START_NS + (start_ms + 5) * 10**6, attributes)


def usage_log(trace, tokens=7):
    name, usage = "gen_ai.client.inference.operation.details", {"gen_ai.usage.input_tokens": tokens}
    return Log(f"{trace:032x}", f"{1:016x}", name, START_NS, None, usage)


def write(path, spans=(), logs=()):
    """As a new process would."""
    recorder = Recorder(resolve_options(dir=path, format="json", quiet=True))
    recorder.add(spans, logs)
    assert recorder.close()


def calls_without_usage(path, runs):
    write(path, [step(trace, 1, None, 0, chat_attributes()) for trace in range(1, runs + 1)])
    return path / "steps" / "2027-01-01.jsonl"


def tokens(path):
    assert_outputs_agree(Folder(path))
    return {int(record["prompt_id"], 16): record.get("input_tokens") for record in Folder(path).records()}


def test_a_follower_keeps_its_file_and_sees_the_record_again(tmp_path):
    with calls_without_usage(tmp_path, 3).open("rb") as following:
        assert len(following.readlines()) == 3
        write(tmp_path, logs=[usage_log(2)])
        assert [json.loads(line)["input_tokens"] for line in following] == [7]
    assert tokens(tmp_path) == {1: None, 2: 7, 3: None}


def test_a_correction_reads_no_other_records(tmp_path, monkeypatch):
    calls_without_usage(tmp_path, 3)
    monkeypatch.setattr(day_files, "run_of_line", pytest.fail)
    write(tmp_path, logs=[usage_log(2)])
    assert tokens(tmp_path)[2] == 7


def test_a_score_reads_no_records_even_after_prune_has_moved_them(tmp_path, monkeypatch):
    calls_without_usage(tmp_path, 3)
    assert main(["prune", str(tmp_path), "--keep", "2"]) == 0
    monkeypatch.setattr(day_files, "run_of_line", pytest.fail)
    assert main(["score", "latest", "good=true", "--dir", str(tmp_path)]) == 0
    assert tokens(tmp_path) == {2: None, 3: None}


def test_a_reader_sees_each_call_once_while_records_are_corrected(tmp_path):
    day = calls_without_usage(tmp_path, 40)
    before = day.read_bytes()
    with open_snapshots(layout.Folder(tmp_path), [str(day)]) as (stream,):
        read = b""
        for trace in range(1, 21):
            read += stream.raw.read(333)  # Pieces that end in mid-line.
            write(tmp_path, logs=[usage_log(trace), usage_log(41 - trace)])
        assert read + stream.raw.read() == before
    assert analysis.stats(tmp_path)["total"]["calls"] == 40


def test_a_record_that_moves_across_midnight_during_a_read_counts_once(tmp_path):
    midnight = DAY_MS - START_NS // 10**6 % DAY_MS
    root, call = step(1, 1, None, 0, agent_attributes()), step(1, 2, 1, midnight + 5, chat_attributes(5, 1))
    write(tmp_path, [root, call, step(2, 1, None, 0, chat_attributes(1, 1))])
    attempt = step(1, 3, 1, midnight - 10, chat_attributes(**{"error.type": "RateLimitError"}))
    source = analysis.Source(tmp_path, on_progress=lambda _: write(tmp_path, [attempt]))
    assert analysis.stats(source)["total"]["calls"] == 2
    assert {record["ts"][:10] for record in Folder(tmp_path).records()} == {"2027-01-01"}


def test_the_records_of_a_long_run_are_written_and_corrected_in_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(record_sync, "_BATCH_RECORDS", 3)
    write(tmp_path, [step(1, number, 1, number, tool_attributes()) for number in range(2, 12)])
    write(tmp_path, [step(1, 1, None, 0, agent_attributes("late"))])
    assert [record["agent"] for record in Folder(tmp_path).records()] == ["late"] * 10
    assert_outputs_agree(Folder(tmp_path))


def test_a_withdrawn_last_record_leaves_no_blank_line(tmp_path):
    attempt = step(1, 3, 1, 1, chat_attributes(**{"error.type": "RateLimitError"}))
    for late in (step(1, 1, None, 0, agent_attributes()), step(1, 2, 1, 9, chat_attributes(5, 1)), attempt):
        write(tmp_path, [late])
    assert [record["attempts"] for record in Folder(tmp_path).records()] == [2]


def test_records_that_prune_has_moved_are_found(tmp_path):
    write(tmp_path, [step(1, 1, None, 0, tool_attributes())])
    recorder = Recorder(resolve_options(dir=tmp_path, quiet=True))
    recorder.add([step(trace, 1, None, trace, chat_attributes()) for trace in (2, 3, 4)])
    recorder.commit(FlushMode.FLUSH)
    assert main(["prune", str(tmp_path), "--keep", "3"]) == 0
    recorder.add([], [usage_log(2), usage_log(4)])  # It has forgotten the first run, and remembers the last.
    assert recorder.close()
    assert tokens(tmp_path) == {2: 7, 3: None, 4: 7}


def test_long_blanks_are_compacted(tmp_path, monkeypatch):
    monkeypatch.setattr(day_files, "_BLANK_BLOCK", 1024)
    day = calls_without_usage(tmp_path, 30)
    write(tmp_path, logs=map(usage_log, range(1, 31)))
    assert b"  " not in day.read_bytes()
    write(tmp_path, [step(1, 2, 1, 1, chat_attributes(9, 1))])
    assert tokens(tmp_path) == dict.fromkeys(range(1, 31), 7) | {1: 9}


def gzip_day(day):
    day.with_suffix(".jsonl.gz").write_bytes(gzip.compress(day.read_bytes()))
    day.unlink()


def test_a_gzipped_day_is_not_repeated_and_is_corrected_and_pruned(tmp_path):
    write(tmp_path, [step(trace, 1, None, trace, chat_attributes(None, 1)) for trace in (1, 2, 3)])
    gzip_day(tmp_path / "steps" / "2027-01-01.jsonl")
    assert main(["rebuild", str(tmp_path)]) == 0
    assert [file.name for file in (tmp_path / "steps").iterdir()] == ["2027-01-01.jsonl.gz"]
    write(tmp_path, logs=[usage_log(3)])
    assert [analysis.stats(tmp_path)["total"][field] for field in ("calls", "tokens")] == [3, 10]
    assert main(["prune", str(tmp_path), "--keep", "1"]) == 0
    assert [file.name for file in (tmp_path / "steps").iterdir()] == ["2027-01-01.jsonl"]
    assert tokens(tmp_path) == {3: 7}


def test_rebuild_restores_one_deleted_day_of_a_run(tmp_path):
    write(tmp_path, [step(1, number, 9, number * DAY_MS, tool_attributes()) for number in (1, 2)])
    expected = Folder(tmp_path).records()
    (tmp_path / "steps" / "2027-01-03.jsonl").unlink()
    assert main(["rebuild", str(tmp_path)]) == 0
    assert Folder(tmp_path).records() == expected


def test_rebuild_removes_records_that_were_pasted_twice(tmp_path):
    day = calls_without_usage(tmp_path, 2)
    day.write_bytes(day.read_bytes() * 2)
    assert main(["rebuild", str(tmp_path)]) == 0
    assert tokens(tmp_path) == {1: None, 2: None}
