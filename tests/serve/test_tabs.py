"""The index's tabs: answered by the server, or offered as commands by the file."""
# ruff: noqa: F811

import json
import re
import shlex
from datetime import UTC, datetime

import pytest
from browser import chromium, visit  # noqa: F401
from serve.serving import posix_only, run_id
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report import Price, score
from otel_agent_report.cli.main import main
from otel_agent_report.serve.search import RunSearch
from otel_agent_report.store.folder import Folder
from otel_agent_report.store.index_rows import read_rows

expect = pytest.importorskip("playwright.sync_api").expect
ODD = """it's "$HOME" <b>"""


def record(app, number, tenant, variant, result, **more):
    """Two model calls of *number* dollars each, around a tool that fails if it has no *result*."""
    at, ids = number * 100, {"trace": number}
    calls = [
        chat_attributes(
            number, 0, prompt=[message("user", f"Question {number}")], reply=[message("assistant", text)]
        )
        for text in ("One moment.", f"Answer {number}")
    ]
    tool = tool_attributes("lookup" if number < 4 else "refund", {"order": 7}, result)
    meta = {"metadata": json.dumps({"tenant": tenant, "variant": variant})}
    app.send(
        span(2, 1, "chat", at + 1, at + 2, calls[0], **ids),
        span(3, 1, "tool", at + 3, at + 4, tool, **ids, error=None if result else "Timeout"),
        span(4, 1, "chat", at + 5, at + 6, calls[1], **ids),
        span(1, None, "a", at, at + 9, agent_attributes(f"run{number}", **meta, **more), **ids),
    )
    app.reports()


@pytest.fixture
def app(make_app, tmp_path):
    app = make_app(dir=tmp_path / "served", prices={"m": Price.per_1m(input=1e6, output=0)})
    record(app, 1, "acme", "v1", "shipped by barge", **{"session.id": ODD})
    record(app, 2, "acme", "v2", None, **{"session.id": ODD})
    record(app, 3, ODD, "v1", "a Barge sank")
    record(app, 4, ODD, "v2", "paid")
    return app


def tab(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    return page.frame_locator("iframe:visible")


def names(page):
    return page.locator("a.run .at-name b")


def test_the_tabs_follow_the_filter(app, server, visit):
    page = visit(server.url)
    search = page.get_by_role("searchbox")
    search.fill("tenant=acme")
    answer = tab(page, "Statistics")
    expect(answer.locator("header")).to_contain_text("2 runs (")
    expect(answer.locator(".tiles")).to_contain_text("$6.00")
    search.fill("cost_usd>5")  # No single call costs that much.
    expect(answer.locator(".tiles")).to_contain_text("$14.00")
    page.get_by_label("Group by").fill("meta.variant")
    tab(page, "Findings")  # The click that leaves the field counts.
    expect(answer.locator("header")).to_contain_text("in 2 runs")
    search.fill("barge")
    expect(tab(page, "Statistics").locator(".tiles")).to_contain_text("$8.00")
    expect(answer.get_by_role("columnheader", name="meta.variant").first).to_be_visible()
    tab(page, "Compare")
    expect(answer.get_by_role("alert")).to_contain_text("meta.variant is v1 in every run")
    page.get_by_role("button", name="Clear filters").click()
    expect(answer.locator("header")).to_contain_text("4 runs")

    record(app, 5, "acme", "v3", "late")
    page.get_by_role("button", name="Runs have changed").click()
    expect(answer.locator("header")).to_contain_text("3 variants")
    page.get_by_role("button", name="Switch between light and dark").click()
    expect(answer.locator("html")).to_have_attribute("data-theme", "dark")


def test_the_compare_tab_takes_a_margin_and_several_scores_where_lower_is_better(app, server, visit):
    for trace in range(1, 5):
        for name in ("toxic", "wordy"):
            score(name, False, run=run_id(trace), dir=app.path)
    page = visit(server.url)
    answer = tab(page, "Compare")
    for label, text in (("Lower is better", "toxic, wordy"), ("Margin", "99%")):
        page.get_by_label(label).fill(text)
        page.get_by_label(label).press("Enter")
    expect(answer.locator(".conclusions")).to_contain_text("v2 is as good as v1 within 99%")
    expect(answer.locator("#grid a.ok").first).to_have_text("toxic no, wordy no")


def test_two_picked_runs_open_their_diff_which_leads_to_the_steps(app, server, visit):
    page = visit(server.url)
    answer = tab(page, "Diff")
    names(page).get_by_text("run3").click()
    expect(page.locator(".run[aria-current]")).to_contain_text("run3")
    names(page).get_by_text("run1").click()
    expect(answer.locator("del", has_text="shipped")).to_be_visible()  # The older run is A.
    answer.locator("tr", has_text="lookup").get_by_role("link", name="B").last.click()
    expect(page.locator(".detail")).to_contain_text("a Barge sank")
    page.go_back()
    expect(answer.get_by_role("heading", level=1)).to_have_text("Two runs compared")


def test_a_session_opens_as_one_conversation(app, server, visit):
    page = visit(server.url)
    answer = tab(page, "Sessions")
    page.locator("a.session").click()
    expect(answer.locator(".message")).to_have_text(["Question 1", "Answer 1", "Question 2", "Answer 2"])
    expect(answer.locator("header")).to_contain_text(re.compile(rf"{re.escape(ODD)}\s+2 runs.*\$6\.00"))
    answer.get_by_role("link", name="run2").click()
    page.get_by_role("link", name="session it's").click()
    expect(answer.locator(".message")).to_have_count(4)


def test_search_covers_content_and_calls(app, server, visit):
    page = visit(server.url)
    search = page.get_by_role("searchbox")
    queries = {"tool=refund": [4], "refund": [4], "barge acme": [1], "promptTokens": [], "BARGE": [3, 1]}
    for query, found in queries.items():
        search.fill(query)
        expect(page.get_by_role("status")).not_to_contain_text("searching")
        expect(names(page)).to_have_text([f"run{number}" for number in found])
    record(app, 5, "acme", "v1", "another barge")
    expect(page.locator("a.run mark")).to_have_text(["barge", "Barge", "barge"])
    names(page).get_by_text("run3").click()
    expect(page.locator(".detail mark").first).to_have_text("Barge")


def test_conditions_see_a_whole_request_and_answer_or_the_file_says_that_it_cannot(app, server, visit):
    said = [[message(role, "word " * 60 + end)] for role, end in (("user", "kettle"), ("assistant", "sent"))]
    chat = chat_attributes(prompt=said[0], reply=said[1])
    app.send(
        span(2, 1, "c", 0, 1, chat, trace=9), span(1, None, "a", 0, 2, agent_attributes("run9"), trace=9)
    )
    app.reports()
    served, file = visit(server.url), visit(app.path / "index.html")
    for where, found in {
        "request=*kettle": [9],
        "answer!=*sent": [4, 3, 2, 1],
        "answer=*sent answer=*1": [1, 9],
    }.items():
        for page in (served, file):
            page.get_by_role("searchbox").fill(where)
        expect(names(served)).to_have_text([f"run{number}" for number in found])
        expect(file.get_by_role("note")).to_contain_text("only the first 200 characters")
    expect(served.get_by_role("note")).to_be_hidden()


def test_a_tab_keeps_its_tables_sort_when_it_is_refreshed(app, server, visit):
    page = visit(server.url)
    answer = tab(page, "Statistics")
    table = answer.locator("table.sortable", has_text="refund").first
    for _ in range(2):
        table.get_by_text("calls", exact=True).click()
    record(app, 5, "acme", "v3", "late")
    page.get_by_role("button", name="Runs have changed").click()
    expect(answer.locator("header")).to_contain_text("5 runs")
    expect(table.locator("th[aria-sort=ascending]")).to_have_text("calls")
    expect(table.locator("td:first-child")).to_have_text(["refund", "lookup"])


def test_a_search_that_runs_out_of_time_goes_on_where_it_stopped(app):
    folder = Folder(app.path)
    search, rows = RunSearch(folder, lambda _: True), read_rows(folder)[0]
    answers = [search.find(rows, ["barge"], seconds=-1) for _ in rows]
    assert [(len(found), is_complete) for found, is_complete in answers] == [
        (0, False),
        (1, False),
        (1, False),
        (2, True),
    ]


@posix_only
def test_the_file_offers_commands_that_select_the_listed_runs(app, visit, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = visit(app.path.rename(tmp_path / "my 'runs'") / "index.html", timezone_id="Asia/Tokyo")

    def run_copied():
        page.get_by_role("button", name="Copy").first.click()
        expect(page.get_by_role("button", name="Copied")).to_be_visible()
        program, *words = shlex.split(page.evaluate("navigator.clipboard.readText()"))
        code = 2 if words[0] == "compare" else 0  # These runs have no scores.
        assert (program, main([*words, "--json"])) == ("otel-agent-report", code)
        return json.loads(capsys.readouterr().out)

    tab(page, "Statistics")
    day = page.evaluate(
        "new Date(document.querySelector('#rows').firstChild.data.split(',')[2] * 1).toLocaleDateString('sv')"
    )
    for fragment, cost in [
        (f"q=tenant={json.dumps(ODD)}", 14),
        ("q=cost_usd>3 tokens<8", 10),
        ("signal=errors", 4),
        ("q=outcome=ok&status=ok.recovered", 16),
        (f"time={day}", 20),
    ]:
        before = page.locator(".command code").first.inner_text()
        page.evaluate("text => location.hash = 'tab=stats&' + text.replaceAll(' ', '+')", fragment)
        expect(page.locator(".command code").first).not_to_have_text(before)
        assert run_copied()["total"]["cost_usd"] == cost, fragment
    tab(page, "Compare")
    expect(page.locator(".command").first).to_contain_text("compare")
    assert run_copied()["by"] == "meta.variant"
    tab(page, "Sessions")
    page.locator("a.session").click()
    expect(page.locator(".command").first).to_contain_text("--session")
    assert run_copied()["session_id"] == ODD
    tab(page, "Runs")
    expect(page.locator(".charts")).to_be_visible()
    page.get_by_role("searchbox").fill("barge tenant=acme")
    assert [match["prompt_id"] for match in run_copied()["matches"]] == [run_id(1)]


def test_a_saved_page_says_when_it_was_made(app, tmp_path):
    for words in (["stats"], ["diff"], ["compare", "--by", "variant"]):
        before = datetime.now(UTC).replace(microsecond=0, tzinfo=None)
        main([*words, "--dir", str(app.path), "--html", str(tmp_path / "page.html")])
        made = re.search("Made on (.{19}) UTC", (tmp_path / "page.html").read_text("utf-8"))[1]
        assert before <= datetime.fromisoformat(made) <= datetime.now(UTC).replace(tzinfo=None)


def test_bad_questions_get_their_cause_and_read_nothing_else(app, server):
    for path, cause in [
        ("/stats?since=soon", "Since takes a day"),
        (f"/stats?against={app.path}", "Against takes a day"),
        ("/stats?against=previous", "needs since"),
        ("/findings?where=oops", "Where takes field=value"),
        ("/findings?text=nowhere", "No run holds these words"),
        ("/compare", "which field names the variant"),
        ("/compare?by=colour", "No run has the field"),
        ("/compare?by=variant&margin=5", "such as 5%"),
        ("/diff?a=1", "Give two runs"),
        (f"/diff?a={run_id(1)}&b=../served/{run_id(2)}", "No run in"),
        ("/session?session=none", "No sessions start with"),
    ]:
        assert cause in server.get(path).body.decode(), path
    assert server.get("/search?where=oops").status == 400
    foreign = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}
    assert server.get("/search?text=barge", foreign).status == 403
    assert server.get("/", foreign | {"Sec-Fetch-Dest": "document"}).status == 200
