"""Record files as people and programs save them."""

import codecs
import gzip
import json
import random
import re
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest
from step_records import answer, command, refusal
from support import EXTRA_TRACES, chat_attributes, needs_extra_traces, run_command, span

from otel_agent_report import Price
from otel_agent_report.analysis import Source, findings, list_runs, stalled, stats
from otel_agent_report.analysis.records import lines
from otel_agent_report.store.folder import Folder


@pytest.fixture
def clean(log, saved):
    for number in range(6):
        log.run().model(cached_tokens=500, cost_usd=0.25).tool(
            "café", 40 + number, error="bad id" * (number < 4) or None
        )
        if number % 2:
            log.model(2000, ms=700.5, attempts=2)
    return saved()


def everything(path):
    return [question(path) for question in (stats, stalled, findings, list_runs)]


def rewritten(change):
    def rewrite(data):
        records = [json.loads(line) for line in data.splitlines()]
        return "".join(
            json.dumps(record | change(record), ensure_ascii=False) + "\n" for record in records
        ).encode()

    return rewrite


def in_zone(hours):
    zone = timezone(timedelta(hours=hours))
    return rewritten(lambda record: {"ts": datetime.fromisoformat(record["ts"]).astimezone(zone).isoformat()})


FORMS = {
    "bom": lambda data: codecs.BOM_UTF8 + data,
    "crlf": lambda data: data.replace(b"\n", b"\r\n"),
    "cr": lambda data: data.replace(b"\n", b"\r"),
    "blank lines": lambda data: b"\n" + data.replace(b"\n", b"\n \t\n"),
    "corrected in place": lambda data: data.replace(b"\n{", b"\n" + b" " * 400 + b"{") + b" " * 400,
    "no last newline": bytes.rstrip,
    "gzip": gzip.compress,
    "gzip twice joined": lambda data: gzip.compress(data[:500]) + gzip.compress(data[500:]),
    "utf-16": lambda data: data.decode().encode("utf-16"),
    "shuffled": lambda data: b"".join(random.Random(1).sample(each := data.splitlines(True), len(each))),
    "east": in_zone(12.75),
    "west": in_zone(-8),
    "no offset": rewritten(lambda record: {"ts": record["ts"][:-1].replace("T", " ")}),
    "nulls": rewritten(lambda record: dict.fromkeys({"error", "tool", "attempts"} - record.keys())),
    "empty error": rewritten(lambda record: {"error": record.get("error", "")}),
    "error object": rewritten(lambda record: {"error": "error" in record and {"message": record["error"]}}),
    "numbers as text": rewritten(lambda record: {"duration_ms": str(record["duration_ms"])}),
    "counts as floats": rewritten(lambda record: {"output_tokens": 100.0} if "model" in record else {}),
    "python's NaN": rewritten(
        lambda record: {"score": float("nan"), "cost_usd": record.get("cost_usd", float("nan"))}
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_form_of_a_file_makes_no_difference(clean, tmp_path, form):
    (other := tmp_path / "other.jsonl").write_bytes(FORMS[form](clean.read_bytes()))
    assert everything(other) == everything(clean)


def test_nor_does_where_it_is_cut_into_blocks_or_files(log, tmp_path, monkeypatch):
    for number in range(700):
        log.run().model(1000 + number).tool("t", number, error="e" if number % 9 == 0 else None)
    whole = everything(log.save(tmp_path / "all.jsonl"))
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 1)
    (parts := tmp_path / "parts").mkdir()
    rows = log.text().splitlines(True)
    (parts / "a.jsonl").write_text("".join(rows[1::2]))
    (parts / "b.jsonl.gz").write_bytes(gzip.compress("".join(rows[::2]).encode()))
    assert everything(parts) == whole == everything([parts, parts / "a.jsonl"])


BAD_LINES = {
    b'{"ts":"2027-03-05T14:00:00Z","type":"tool_c': "cut short",
    b"[1]": "not a JSON object",
    b'{"type":"tool_call","note":"caf\xe9"}': "not UTF-8",
    b'{"type":"prompt"}': "type is neither",
    b'{"type":"tool_call","duration_ms":-1}': "duration_ms is not",
    b'{"type":"tool_call","duration_ms":"1,5"}': "duration_ms is not",
    b'{"type":"model_call","input_tokens":true}': "input_tokens is not",
    b'{"type":"model_call","input_tokens":1e30}': "input_tokens is not",
    b'{"type":"tool_call","ts":"2027-13-05T14:00:00.000Z"}': "ts is not an ISO 8601",
    b'{"type":"tool_call","ts":"03/05/2027"}': "ts is not an ISO 8601",
    b'{"resourceSpans":[]}': "`import`",
    b'{"type":"tool_call","x":' + b"[" * 5000 + b"]" * 5000 + b"}": "not valid JSON",
}


@pytest.mark.parametrize("bad", BAD_LINES, ids=range(len(BAD_LINES)))
def test_a_bad_line_is_named_counted_and_skipped(clean, bad):
    expected, rows, said = stats(clean), clean.read_bytes().splitlines(True), []
    clean.write_bytes(b"".join([*rows[:4], bad + b"\n", *rows[4:]]))
    assert stats(Source(clean, on_problem=said.append)) == expected | {"bad_lines": 1}
    assert len(said) == 1 and said[0].startswith(f"{clean}: line 5: ") and BAD_LINES[bad] in said[0]


@pytest.mark.parametrize("form", ["bom", "crlf", "gzip", "utf-16"])
@pytest.mark.parametrize("as_array", [False, True])
def test_indented_json_is_refused_by_name(clean, form, as_array):
    records = [json.loads(line) for line in clean.read_bytes().splitlines()]
    text = "\n".join(json.dumps(value, indent=2) for value in ([records] if as_array else records))
    clean.write_bytes(FORMS[form](text.encode()))
    assert "indented JSON" in refusal("stats", clean)


def test_line_numbers_hold_deep_in_a_file(log, tmp_path):
    rows = [log.model(step_id=None).text()] * 9000
    rows[10], rows[8000] = "\n", "oops\n"
    (path := tmp_path / "long.jsonl").write_text("".join(rows))
    said = []
    assert stats(Source(path, on_problem=said.append))["total"]["calls"] == 8998
    assert said == [f"{path}: line 8001: not valid JSON, or cut short"]


@pytest.mark.parametrize(
    ("words", "code"),
    [(["stats"], 0), (["findings"], 0), (["list"], 0), (["stalled"], 1), (["check", "--max-tokens=1M"], 0)],
)
def test_a_torn_line_on_standard_input_leaves_the_exit_code(clean, words, code):
    done = command(*words, "-", "--json", input=clean.read_text() + '{"ts":"20')
    assert (done.returncode, json.loads(done.stdout)["bad_lines"]) == (code, 1)
    assert done.stderr.splitlines() == [
        "standard input: line 16: not valid JSON, or cut short",
        "Skipped 1 bad line.",
    ]


def test_a_pipe_is_read_unasked_only_where_there_is_no_folder(clean, tmp_path, demo_folder):
    assert (
        json.loads(run_command("stats", "--json", input=clean.read_text(), cwd=tmp_path).stdout)["runs"] == 6
    )
    done = run_command("stats", input=clean.read_text(), cwd=demo_folder.parent)
    assert "give - to read standard input" in done.stderr and "scripted" in done.stdout


def test_gzip_that_breaks_off_gives_what_came_before(log, tmp_path):
    for number in range(3000):
        log.tool("t", number)
    (path := tmp_path / "cut.gz").write_bytes(gzip.compress(log.text().encode())[:-2000])
    said = []
    assert 2000 < stats(Source(path, on_problem=said.append))["total"]["calls"] < 3000
    assert "gzip data is cut short" in said[-1]


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(lines, "MAX_LINE_BYTES", 2**20)
    (path := tmp_path / "blob").write_bytes(b"x" * 2**21)
    with pytest.raises(ValueError, match="blob: a line is longer than 1 MB"):
        stats(path)


def test_damage_anywhere_never_raises(clean, tmp_path):
    generator, data = random.Random(5), clean.read_bytes()
    for _ in range(150):
        damaged = bytearray(data)
        for _ in range(6):
            at = generator.randrange(len(damaged))
            damaged[at : at + generator.randrange(3)] = generator.choice(
                [b'"', b"-", b"\xff", b"e9", b"0", b"\\ud800", b""]
            )
        (path := tmp_path / "damaged").write_bytes(damaged)
        results = everything(Source(path, on_problem=lambda _: None))
        json.dumps(results, allow_nan=False)
        assert results[0]["total"]["calls"] + results[0]["bad_lines"] >= 9


def test_records_with_next_to_no_fields(tmp_path):
    (path := tmp_path / "few.jsonl").write_text(
        '{"type":"model_call"}\n{"type":"tool_call","error":true,"prompt_id":7}\n'
    )
    figures, stalls, _, runs = everything(path)
    assert figures["total"] == {
        "calls": 2, "errors": 1, "error_rate": 0.5, "retries": 0,
        "calls_without_usage": 1, "calls_without_cost": 1,
    }  # fmt: skip
    assert [(entry["prompt_id"], entry["error"]) for entry in stalls["stalled"]] == [("7", "error")]
    assert len(runs["runs"]) == 2
    for words in (
        ["stats"],
        ["stats", "--csv"],
        ["stats", "--html", tmp_path / "s.html"],
        ["list"],
        ["findings"],
    ):
        assert command(words[0], path, *words[1:]).returncode == 0


@needs_extra_traces
def test_another_program_s_log():
    sample = EXTRA_TRACES / "samples" / "agent.jsonl"
    models, tools = answer("stats", sample, "--by", "type")["groups"]
    assert (models["calls"], models["duration_ms"]["total"], models["errors"]) == (10, 22_470, 0)
    assert (models["input_tokens"], models["output_tokens"]) == (50_860, 2_630)
    assert (tools["calls"], tools["duration_ms"]["total"], tools["errors"]) == (10, 48_533, 1)
    (found,) = answer("stalled", sample, code=1)["stalled"]
    assert (found["prompt_id"], found["session_id"], found["error"]) == ("p-03", "s-9c7", "ETIMEDOUT")


@pytest.mark.parametrize("field", ["changed_args", "workflow", "agent", "tool_input", "meta"])
@pytest.mark.parametrize("depth", [199, 300, 1010])
def test_a_value_nested_past_the_recursion_limit(tmp_path, field, depth):
    nested = "[" * depth + "]" * depth
    (path := tmp_path / "steps.jsonl").write_text(f'{{"type":"tool_call","tool":"t","{field}":{nested}}}')
    assert findings(path)["runs"] == stalled(path)["runs"] == stats(path, by=field)["total"]["calls"] == 1


def test_a_day_file_and_its_gzipped_copy_hold_each_call_once(app):
    app.send(span(1, 0, "c", 0, 9, chat_attributes(5, 5))).reports()
    (day,) = (app.path / "steps").iterdir()
    day.with_suffix(".jsonl.gz").write_bytes(gzip.compress(day.read_bytes()))
    app.send(span(1, 0, "c", 10, 19, chat_attributes(1, 1), trace=2)).reports()
    assert stats(app.path)["total"]["tokens"] == 12


def test_the_records_of_an_earlier_release_do_not_say_approximate(make_app):
    app = make_app(prices={"m": Price.per_1m(input=1, output=1)})
    cached = chat_attributes(100, 1, **{"gen_ai.usage.cache_read.input_tokens": 50})
    app.send(span(2, 1, "chat m", 1, 2, cached), span(1, None, "job", 0, 9)).provider.shutdown()
    for path in (Path(Folder(app.path).rows), *app.path.glob("steps/*.jsonl")):
        path.write_text(re.sub(r',"tools":\[\]|,"cost_approximate":true', "", path.read_text()))
    total = stats(app.path, where="tools!=mail")["total"]
    assert (total["calls"], total["cost_approximate"]) == (1, True)
