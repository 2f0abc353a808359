"""Several processes give what one gives."""

import gzip
import multiprocessing
import random

import pytest

from otel_agent_report.analysis import Source, stats
from otel_agent_report.analysis.records import shares
from otel_agent_report.analysis.records.selection import Selection
from otel_agent_report.analysis.significance import quantile
from otel_agent_report.analysis.stats.durations import Durations
from otel_agent_report.analysis.stats.workers import count_in_workers


@pytest.fixture
def files(log, tmp_path, monkeypatch):
    monkeypatch.setattr(shares, "SHARE_BYTES", 20_011)
    generator = random.Random(1)
    for number in range(500):
        log.run(meta={"n": number % 3}).model(
            ms=round(generator.expovariate(0.01), 3), response_id=f"r{number}"
        )
        log.tool(
            generator.choice("ab"), generator.randrange(9), error=f"no {number}" if number % 7 == 0 else None
        )
    rows = log.text().splitlines(True)
    rows[5:5], rows[700:700], rows[900:900] = ["\n"], ["torn\n"], ["{}\r\n"] * 150
    (tmp_path / "a.jsonl").write_text("".join(rows[:-50]) + "{", newline="")
    (tmp_path / "b.jsonl.gz").write_bytes(gzip.compress("".join(rows[-50:]).encode()))
    return tmp_path


def told(path, workers, **options):
    said = []
    return stats(Source(path, on_problem=said.append, workers=workers), **options), said


@pytest.mark.parametrize("options", [{}, {"by": "prompt_id"}, {"by": "meta.n", "where": ["tool=a", "typo="]}])
def test_the_same_figures_and_the_same_bad_lines(files, options):
    assert count_in_workers(Source(files, on_problem=len, workers=2), Selection(), ()) is not None
    assert told(files, 2, **options) == told(files, 1, **options)


def test_where_processes_are_spawned(files):
    usual = multiprocessing.get_start_method(allow_none=True)
    multiprocessing.set_start_method("spawn", force=True)
    try:
        source = Source(files, on_problem=len, workers=2)
        assert count_in_workers(source, Selection(), ()).result(source) == told(files, 1)[0]
    finally:
        multiprocessing.set_start_method(usual, force=True)


def test_a_call_traced_twice_across_shares(files, log):
    expected = told(files, 1)
    log.records = [log.records[0] | {"solo": True, "prompt_id": "other"}]
    log.save(files / "c.jsonl")
    assert told(files, 2) == expected


@pytest.mark.parametrize("size", [1, 2, 7, 8, 9, 100])
def test_every_line_is_in_one_share(tmp_path, monkeypatch, size):
    monkeypatch.setattr(shares, "SHARE_BYTES", size)
    data = b'{"a":1}\n\n{"a":"' + b"x" * 30 + b'"}\r\n{"a":2}\n{"a"'
    (path := tmp_path / "f").write_bytes(data)
    pieces = []
    for share in shares.shares_of([str(path)]):
        with share.open() as stream:
            pieces += stream.read().splitlines(True)
    assert pieces == data.splitlines(True)


@pytest.mark.parametrize("seed", range(10))
def test_percentiles_of_stretches_are_those_of_the_whole(seed):
    generator, whole, values = random.Random(seed), Durations(), []
    for _ in range(generator.randint(1, 12)):
        offset, spread = generator.choice([0, 1000]), generator.choice([1, 5, 10**6])
        values += (more := [offset + generator.randrange(spread) for _ in range(generator.randint(1, 900))])
        (part := Durations()).extend(more)
        whole.absorb(part)
    for share in (0, 0.5, 0.95, 0.99, 1):
        assert whole.quantiles([share]) == [quantile(sorted(values), share)]
