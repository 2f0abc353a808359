"""The `import` command."""

import gzip
import json
import shutil

import pytest
from support import START_NS, Folder, chat_attributes, nodes, outline, run_command, run_program

from otel_agent_report.cli.commands import import_
from otel_agent_report.cli.main import main
from otel_agent_report.recorder import recorder


def request(number, parent, attributes, trace=1):
    values = [{"key": key, "value": {"stringValue": str(value)}} for key, value in attributes.items()]
    one = {"traceId": f"{trace:032x}", "spanId": f"{number:016x}", "name": "job", "attributes": values}
    one |= {"parentSpanId": f"{parent:016x}"} if parent else {}
    one |= {"startTimeUnixNano": str(START_NS + number), "endTimeUnixNano": str(START_NS + 10**6)}
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [one]}]}]}) + "\n"


RUN = request(2, 1, chat_attributes(5, 1)) + request(1, None, {})


def test_a_bad_line_is_named_and_the_rest_is_imported(tmp_path):
    (tmp_path / "spans.gz").write_bytes(
        gzip.compress(RUN.replace("\n", '\n{"resourceSpans": [\n', 1).encode())
    )
    result = run_command("import", "spans.gz", cwd=tmp_path)
    assert (result.returncode, "spans.gz: line 2" in result.stderr) == (0, True)
    assert outline(Folder(tmp_path / "report").report()) == ["workflow job", "  chat m"]


def test_standard_input_and_options(tmp_path):
    (tmp_path / "prices.toml").write_text('unit = "per_1k"\n[m]\ninput = 1\noutput = 2\n')
    result = run_command("import", "-", "--no-content", "--prices", "prices.toml", input=RUN, cwd=tmp_path)
    assert "Imported 1 run from 2 spans" in result.stdout
    data = Folder(tmp_path / "report").report()["data"]
    assert (data["costUsd"], data["contentOff"]) == (0.007, True)


@pytest.mark.parametrize(
    ("words", "said"),
    [(["empty"], "holds no spans"), (["absent"], "No such file"), (["empty", "--format", "x"], "'html'")],
)
def test_what_cannot_be_imported_gets_a_clear_message(tmp_path, words, said):
    (tmp_path / "empty").touch()
    result = run_command("import", *words, cwd=tmp_path)
    assert (result.returncode, said in result.stderr, "Traceback" in result.stderr) == (2, True, False)
    assert not (tmp_path / "report").exists()


def test_interleaved_runs_that_do_not_fit_in_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_RUNS_IN_MEMORY", 3)
    monkeypatch.setattr(import_, "_COMMIT_ITEMS", 5)
    layers = [(1, None, {}), (3, 2, chat_attributes(5, 1)), (2, 1, chat_attributes(5, 1)), (4, 1, {})]
    (tmp_path / "spans").write_text(
        "".join(request(*layer, trace) for layer in layers for trace in range(1, 21))
    )
    assert main(["import", str(tmp_path / "spans"), "--dir", str(tmp_path)]) == 0
    assert [outline(report) for report in Folder(tmp_path).reports()] == [
        ["workflow job", "  chat m", "  step job"]
    ] * 20
    assert len(Folder(tmp_path).records()) == 20


def test_the_console_exporters_own_output(tmp_path):
    source = """
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import ConsoleSpanExporter, SimpleSpanProcessor
        trace.set_tracer_provider(provider := TracerProvider())
        provider.add_span_processor(SimpleSpanProcessor(ConsoleSpanExporter(out=open("console.txt", "w"))))
        run(tools=2)
    """
    run_program(tmp_path, source)
    assert run_command("import", "console.txt", cwd=tmp_path).returncode == 0
    assert len(nodes(Folder(tmp_path / "report").report(), "tool")) == 2


@pytest.mark.parametrize(("deleted", "words"), [(f"{1:032x}", ["import", "spans"]), ("steps", ["rebuild"])])
def test_what_was_deleted_by_hand_comes_back_once(tmp_path, deleted, words):
    (tmp_path / "spans").write_text(RUN)
    run_command("import", "spans", cwd=tmp_path)
    shutil.rmtree(tmp_path / "report" / deleted)
    assert run_command(*words, cwd=tmp_path).returncode == 0
    assert "Nothing was new" in run_command("import", "spans", "--no-content", cwd=tmp_path).stdout
    assert (len(Folder(tmp_path / "report").reports()), len(Folder(tmp_path / "report").records())) == (1, 1)
