"""Every option, by argument and by variable."""

import os
import re
import stat

import pytest
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import Price, ReportExporter, ReportProcessor

TOOL = span(1, None, "t", 0, 1, tool_attributes("read", {"path": "a"}, "text"))


def written(app):
    app.send(TOOL).provider.force_flush()
    paths = (path.relative_to(app.path).as_posix() for path in app.path.rglob("*") if path.is_file())
    return {re.sub(r"\w{32}", "RUN", path) for path in paths if not re.search(r"(^|/)\.", path)}


@pytest.mark.parametrize(
    ("options", "absent"),
    [
        ({}, set()),
        ({"format": "html"}, {"RUN/report.json"}),
        ({"format": "json"}, {"RUN/index.html", "index.html"}),
        ({"records": False}, {"steps/2027-01-01.jsonl"}),
    ],
)
@pytest.mark.parametrize("by_variable", [True, False])
def test_which_files_are_written(make_app, monkeypatch, options, absent, by_variable):
    if by_variable:
        for name, value in options.items():
            monkeypatch.setenv(f"OTEL_AGENT_REPORT_{name.upper()}", f" {str(value).upper()} ")
    everything = {"index.html", "RUN/index.html", "RUN/report.json", "steps/2027-01-01.jsonl"}
    assert written(make_app(**({} if by_variable else options))) == everything - absent


def test_an_argument_wins_over_its_variable(make_app, monkeypatch):
    monkeypatch.setenv("OTEL_AGENT_REPORT_RECORDS", "nonsense")
    (record,) = make_app(records="content").send(TOOL).records()
    assert (record["tool_input"], record["tool_response"]) == ({"path": "a"}, "text")


@pytest.mark.parametrize("make", [ReportProcessor, ReportExporter])
@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"format": "xml"}, "'html', 'json', 'both'"),
        ({"content": 1}, "True, False"),
        ({"log": "loud"}, "'verbose'"),
        ({"redact": "sometimes"}, "a function"),
        ({"prices": {"m": 3}}, "Price.per_1m"),
        ({"prices": "missing.toml"}, "missing.toml"),
        *(({"keep": wrong}, "a number of runs") for wrong in (0, -1, 2.5, True, "0d", "30 apples", "")),
        ({"dir": ""}, "path of a folder"),
        ({"folder": "x"}, "the options are dir, format"),
    ],
)
def test_a_wrong_option_names_the_right_ones(make, options, words):
    with pytest.raises((ValueError, TypeError), match=re.escape(words)):
        make(**options)


def test_a_wrong_variable_is_named(monkeypatch):
    monkeypatch.setenv("OTEL_AGENT_REPORT_FORMAT", "xml")
    with pytest.raises(ValueError, match="OTEL_AGENT_REPORT_FORMAT must be"):
        ReportProcessor()


@pytest.mark.parametrize(
    "text",
    [
        'unit = "per_1m"\n["gpt-4.1"]\ninput = 2\noutput = 8\n',
        '\ufeffunit = "per_1k"\r\n[gpt-4.1]\r\ninput = 0.002\r\noutput = 0.008\r\n',
        'unit = "per_1m"\n[models]\n"gpt-4.1" = { input = 2, output = 8 }\n',
        'unit = "per_1m"\n[gpt-4]\ninput = 30\noutput = 60\n[gpt-4.1]\ninput = 2\noutput = 8\n',
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le"])
def test_a_price_file_as_people_type_it(make_app, monkeypatch, tmp_path, text, encoding):
    (tmp_path / "prices.toml").write_bytes(text.encode(encoding))
    monkeypatch.setenv("OTEL_AGENT_REPORT_PRICES", str(tmp_path / "prices.toml"))
    app = make_app().send(span(1, None, "c", 0, 1, chat_attributes(1000, 1000, "gpt-4.1")))
    assert app.report()["data"]["costUsd"] == 0.01


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "it is empty"),
        ("[m]\ninput = 2\noutput = 8", "unit = "),
        ('unit = "per_1m"\n[m]\ninput = 2\nouput = 8', "ouput"),
        ('unit = "per_1m"\n[m]\ninput = "$2"\noutput = 8', "m: the input price must be a number"),
        ('unit = "per_1m"\n[m]\ninput = 2,5\noutput = 8', "line 3"),
    ],
)
def test_a_wrong_price_file_names_the_cause(tmp_path, text, words):
    (tmp_path / "prices.toml").write_text(text)
    with pytest.raises(ValueError, match=re.escape(words)):
        ReportProcessor(prices=tmp_path / "prices.toml")


def test_a_negative_price_is_refused():
    with pytest.raises(ValueError, match="zero or more"):
        Price.per_1k(input=-1, output=1)


def test_the_folder_is_made_absolute_at_once(make_app, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    app = make_app(dir="here")
    monkeypatch.chdir(tmp_path.parent)
    app.send(TOOL).provider.force_flush()
    assert (tmp_path / "here" / "index.html").exists()


@pytest.mark.skipif(os.name == "nt", reason="Windows has no such modes")
def test_a_new_folder_is_private_and_an_old_one_is_left_as_it_is(make_app, tmp_path):
    (old := tmp_path / "old").mkdir(0o755)
    for folder in (old, new := tmp_path / "a" / "new"):
        written(make_app(dir=folder))
    assert (stat.S_IMODE(new.stat().st_mode), (new / ".gitignore").read_text()) == (0o700, "*\n")
    assert (stat.S_IMODE(old.stat().st_mode), (old / ".gitignore").exists()) == (0o755, False)


def test_it_says_once_where_the_reports_are(make_app, capsys):
    for app in (make_app(), make_app(quiet=True)):
        written(app)
        app.send(span(1, None, "t", 0, 1, tool_attributes(), trace=2)).provider.force_flush()
    output = capsys.readouterr()
    assert (output.out, output.err.count("reports are in")) == ("", 1)


def test_other_processors_see_their_spans_unchanged(app):
    others = InMemorySpanExporter()
    app.provider.add_span_processor(SimpleSpanProcessor(others))
    attributes = chat_attributes(5, 1, prompt=[message("user", "postgres://a:hunter22@db")])
    with app.span("c", attributes):
        app.provider.force_flush()
    assert b"hunter22" not in app.all_bytes()
    assert dict(others.get_finished_spans()[0].attributes) == attributes


def test_the_live_tree_needs_no_folder(make_app, capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    app = make_app(dir=None, log="verbose")
    chat = chat_attributes(
        1200, 30, prompt=[message("user", "hello")], reply=[message("assistant", "hi\x1b[2J")]
    )
    app.send(
        span(2, 1, "c", 0, 1500, chat), span(3, 1, "t", 1500, 1520, tool_attributes("[bold]rm"), error="boom")
    )
    app.send(span(1, None, "a", 0, 2000, agent_attributes())).provider.shutdown()
    assert [line.removeprefix("000000 ") for line in capsys.readouterr().err.splitlines()] == [
        "▸ agent helper",
        "│ ✓ chat m  1.5 s · tokens 1,200 in, 30 out",
        "│ │ → hello",
        "│ │ ← hi\\x1b[2J",
        "│ ✗ tool [bold]rm  20 ms  boom",
        "✓ agent helper  2.0 s",
        "recovered  2.0 s · 1 model call · 1 tool call · tokens 1,200 in, 30 out",
    ]
    assert list(tmp_path.iterdir()) == []
