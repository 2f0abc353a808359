"""Text from traces stays text: in a pipe, on a terminal, in a spreadsheet and on the pages."""

import csv
import io
import os
import re
import subprocess
import sys

import pytest
from browser import chromium, visit  # noqa: F401
from step_records import command
from support import App, agent_attributes, chat_attributes, message, run_command, span, tool_attributes

from otel_agent_report import load_runs
from otel_agent_report.analysis import diff, diff_page, stats_page

NASTY = "=cmd|x;@SUM(1) [bold red]x[/] \x1b]0;t\x07\x9b31m\u202e <img src=x onerror=alert(1)> :smile:"
UNSAFE = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]")
COMMANDS = [
    ["stats"],
    ["stats", "--by", "tool,meta.x,session_id"],
    ["stalled"],
    ["findings"],
    ["list"],
    ["show"],
    ["diff"],
    ["check", "--max-p95", "1ms"],
]


@pytest.fixture(scope="module")
def nasty_folder(tmp_path_factory):
    app = App(dir=tmp_path_factory.mktemp("nasty") / "report")
    for trace in (1, 2, 3):
        text, start = f"{NASTY} {trace}", trace * 1000
        chat = chat_attributes(5, 5, NASTY, [message("user", text)])
        about = agent_attributes(NASTY, **{"gen_ai.conversation.id": NASTY, "agent_report.meta.x": NASTY})
        app.send(
            span(2, 1, "c", start, start + 10, chat, trace=trace << 100),
            span(
                3,
                1,
                "t",
                start + 20,
                start + 30,
                tool_attributes(NASTY, {NASTY: text}),
                trace=trace << 100,
                error=NASTY,
            ),
            span(1, 0, "a", start, start + 40, about, trace=trace << 100),
        )
    app.provider.shutdown()
    return app.path


@pytest.mark.parametrize("words", COMMANDS, ids=" ".join)
@pytest.mark.parametrize("flags", [[], ["--json"]], ids=["text", "json"])
def test_in_a_pipe(nasty_folder, words, flags, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("COLUMNS", "30")
    done = command(*words, *flags, cwd=nasty_folder.parent)
    assert done.returncode in (0, 1) and not UNSAFE.search(done.stdout)
    assert words[0] == "check" or "[bold red]x[/]" in done.stdout
    assert words[0] in ("check", "show") or ":smile:" in done.stdout  # Nothing is cut off.


def on_terminal(words, folder, **environment):
    import pty

    ours, theirs = pty.openpty()
    program = [sys.executable, "-m", "otel_agent_report", *words]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "", **environment}
    shown = b""
    with subprocess.Popen(program, stdout=theirs, stderr=theirs, cwd=folder.parent, env=environment):
        os.close(theirs)
        try:
            while data := os.read(ours, 65536):
                shown += data
        except OSError:  # Linux's way to say that the other end is closed.
            pass
    os.close(ours)
    return shown.decode().replace("\r\n", "\n")


@pytest.mark.skipif(sys.platform == "win32", reason="no pty")
@pytest.mark.parametrize("words", [["stats"], ["findings"], ["diff"]], ids=" ".join)
def test_on_a_terminal(nasty_folder, words):
    colour = re.compile(r"\x1b\[(\d;)?3\dm")
    shown = on_terminal(words, nasty_folder)
    assert colour.search(shown) and "[bold" in shown
    assert not UNSAFE.search(re.sub(r"\x1b\[[\d;]+m", "", shown))
    assert not colour.search(on_terminal(words, nasty_folder, NO_COLOR="1"))


@pytest.mark.skipif(sys.platform == "win32", reason="no pty")
@pytest.mark.parametrize(("name", "spare"), [("list", "retried"), ("stats", "max")])
def test_tables_fit_eighty_columns_and_name_what_they_leave_out(demo_folder, name, spare):
    def lines(columns):
        return re.sub(r"\x1b\[[\d;]+m", "", on_terminal([name], demo_folder, COLUMNS=columns)).splitlines()

    narrow, wide = lines("80"), lines("200")
    assert max(len(line) for line in narrow if "  " in line) <= 80
    assert any(line.startswith("A wider terminal") and spare in line for line in narrow)
    assert any(spare in line for line in wide) and not any("A wider" in line for line in wide)


def test_a_console_that_is_not_unicode(nasty_folder):
    done = run_command("diff", cwd=nasty_folder.parent, env=os.environ | {"PYTHONIOENCODING": "ascii"})
    assert done.returncode == 0 and "<- they part here" in done.stdout


@pytest.mark.parametrize(
    "words", [["stats"], ["list"], ["sql", """select tool as "=1", -1 as n from steps"""]]
)
@pytest.mark.parametrize("separator", ",;")
def test_a_spreadsheet_sees_no_formula(nasty_folder, words, separator):
    if words[0] == "sql":
        pytest.importorskip("duckdb")
    text = command(*words, "--csv", cwd=nasty_folder.parent).stdout
    cells = [cell for row in csv.reader(io.StringIO(text), delimiter=separator) for cell in row]
    assert "cmd|x" in text and not UNSAFE.search(text)
    assert not any(cell.startswith(("=", "@", "+")) for cell in cells)


def test_the_pages_keep_text_as_text(nasty_folder, tmp_path, visit):  # noqa: F811
    stats_page(nasty_folder, tmp_path / "stats.html")
    diff_page(diff(*load_runs(nasty_folder)[:2]), tmp_path / "diff.html")
    for name in ("stats.html", "diff.html"):
        page = visit(tmp_path / name)
        assert page.locator("img, main script").count() == 0
        assert "<img src=x onerror=alert(1)>" in page.inner_text("main")


def test_the_stats_page_has_charts_findings_and_links(demo_folder, tmp_path, visit):  # noqa: F811
    path = tmp_path / "a folder #1" / "stats.html"
    assert command("stats", demo_folder, "--html", path).stdout == f"Wrote {path.resolve().as_uri()}\n"
    page = visit(path, viewport={"width": 390, "height": 800}, color_scheme="dark")
    assert (
        page.locator("figure svg").count() == 4
        and page.locator("figure rect").first.bounding_box()["height"] > 1
    )
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    assert page.evaluate("getComputedStyle(document.body).backgroundColor") != "rgb(255, 255, 255)"
    page.locator("article", has_text="page by page").locator("a").click()
    page.wait_for_url("**/index.html*")
    assert "audit-catalog" in page.title()


def test_the_diff_page_marks_where_they_part_and_links_to_the_step(demo_folder, tmp_path, visit):  # noqa: F811
    command("diff", "--dir", demo_folder, "--where", "name=support-chat", "--html", cwd=tmp_path)
    page = visit(tmp_path / "diff.html")
    assert "they part here" in page.inner_text("#first") and "create_shipment" in page.inner_text(".notice")
    assert page.locator("tr.added").count() > 0 and page.locator("tr.removed").count() > 0
    page.locator("#first .sides a").last.click()
    page.wait_for_url("**/index.html#step=*")
    assert "support-chat" in page.title()
