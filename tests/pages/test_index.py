"""The index: its rows, filters, charts and sessions."""

import re
import time

import pytest
from browser import eventually
from opentelemetry.context import Context
from playwright.sync_api import expect
from support import agent_attributes, chat_attributes, message, span

from otel_agent_report.render.pages import extend_index, index_page

HOUR_MS = 3_600_000


def row(number, name, hours_ago, **more):
    started = time.time() * 1000 - hours_ago * HOUR_MS
    usual = {"durationMs": 1000 * number, "outcome": "ok", "chatCalls": 1, "toolCalls": 2, "revision": 10}
    return {"id": f"{number:032x}", "name": name, "startedAt": started, "format": "both", **usual, **more}


def six_rows():
    stuck = {"focus": {"id": "1", "kind": "tool", "name": "slow_query"}}
    return [
        row(1, "old", 100, tokens=100, costUsd=0.5, meta={"tenant": "acme", "user": 107505301260286111}),
        row(2, "refund", 30, outcome="failed", error="Gateway timed out", signals={"errors": 1}, tokens=900),
        row(
            3,
            "chat",
            5,
            outcome="recovered",
            signals={"errors": 2, "retries": 1},
            sessionId="s 1",
            tokens=300,
        ),
        row(4, "plain", 4, format="json", firstMessage="Où est ma théière?", models=["m"], sessionId="s 1"),
        row(5, "killed", 3, outcome="interrupted", costUsd=0.25, callsWithoutCost=2, **stuck),
        row(6, "busy", 0.1, outcome="running", meta={"tenant": "acme corp"}, **stuck),
    ]


@pytest.fixture
def index(visit, tmp_path):
    def open_index(content=None, fragment="", **options):
        (path := tmp_path / "index.html").write_bytes(content or index_page(six_rows(), 0))
        return visit(path, fragment, **options)

    return open_index


def expect_listed(page, names):
    expect(page.locator(".rows .at-name b")).to_have_text(names.split(","))


def run(page, name):
    return page.locator("a.run", has=page.get_by_text(name, exact=True))


@pytest.mark.parametrize(("response_id", "total"), [("r1", "330"), (None, "330"), ("other", "440")])
def test_a_call_traced_twice_counts_once_in_the_sums(app, visit, response_id, total):
    def call(response_id, **options):
        named = {"gen_ai.response.id": response_id} if response_id else {}
        return app.tracer.start_span("chat", attributes=chat_attributes(100, 10, **named), **options)

    with app.span("agent", agent_attributes()):
        outer = call(response_id)
        for _ in range(2):  # Only one of them can be its duplicate.
            call("r1", context=Context()).end()
        outer.end()
    call("r1").end()
    assert len(app.reports()) == 4
    charts = visit(app.path / "index.html").locator(".charts")
    expect(charts.locator("h3:text-is('Tokens') + .headline b")).to_have_text(total)
    assert ("1 duplicate left out" in charts.inner_text()) == (total == "330")


def test_a_duplicate_is_marked_in_an_index_that_grows_by_appending(app, visit, monkeypatch):
    monkeypatch.setattr("otel_agent_report.recorder.index._SMALL_BYTES", 0)
    for trace in range(1, 41):
        call = chat_attributes(100, 10, **{"gen_ai.response.id": f"r{trace}"})
        start = trace * 100
        own = [span(2, 1, "c", start, start + 9, call, trace=trace)]
        own += [span(1, None, "a", start, start + 9, agent_attributes(), trace=trace)]
        twin = [span(1, None, "c", start + 1, start + 8, call, trace=trace + 100)]
        for spans in (own, twin) if trace % 2 else (twin, own):
            app.send(*spans).provider.force_flush()
    expect(visit(app.path / "index.html").locator(".charts")).to_contain_text("40 40 duplicates left out")


def test_rows_tell_runs_apart(index):
    page = index()
    expect_listed(page, "busy,killed,plain,chat,refund,old")
    expect(run(page, "refund")).to_contain_text("failedGateway timed out1 error2.0 s3900–")
    expect(run(page, "killed")).to_contain_text("interruptedlast seen in slow_query")
    expect(run(page, "killed")).to_contain_text("≥5.0 s")
    expect(run(page, "killed").get_by_title("This sum lacks 2 calls")).to_have_text("≥$0.2500")
    expect(run(page, "old")).to_contain_text("user=107505301260286111")
    expect(run(page, "plain")).to_have_attribute("href", f"{4:032x}/report.json")
    colours = page.locator(".outcome").evaluate_all(
        "pills => pills.map((pill) => getComputedStyle(pill).color)"
    )
    assert len(set(colours)) == 5


def test_search_words_phrases_and_fields(index):
    page = index()
    for query, names in {
        "THÉIÈRE où": "plain",
        '"timed out"': "refund",
        "acme": "busy,old",
        "tenant=acme": "old",
        'meta.tenant="acme corp"': "busy",
        "user=107505301260286111": "old",
        'session_id="s 1" model=m': "plain",
        "outcome=failed outcome=recovered": "chat,refund",
        "tenant!=acme cost_usd > 0.1": "killed",
        "tenant=acme*": "busy,old",
        f"{2:032x}": "refund",
    }.items():
        page.get_by_role("searchbox").fill(query)
        expect_listed(page, names)
    page.get_by_role("searchbox").fill("tool=search")
    expect(page.locator(".empty")).to_contain_text("tool belongs to a run's calls")
    page.get_by_role("searchbox").fill('constructor=( "')
    expect(page.get_by_text("No run matches.")).to_be_visible()
    page.get_by_role("button", name="Clear filters").click()
    expect(page.get_by_role("status")).to_have_text("6 runs")


def test_filters_combine_and_are_in_the_url(index):
    page = index()
    page.get_by_label("Signal").select_option("errors")
    expect_listed(page, "chat,refund")
    page.get_by_label("Time").select_option("24h")
    expect_listed(page, "chat")
    page.get_by_role("button", name="Clear filters").click()
    page.get_by_role("button", name="1 failed").click()
    page.get_by_role("button", name="1 running").click()
    expect_listed(page, "busy,refund")
    page.get_by_label("Meta").select_option('tenant="acme corp"')
    page.reload()
    expect_listed(page, "busy")


def test_sorting_puts_unknown_figures_last(index):
    page = index()
    page.get_by_role("button", name="Tokens").click()
    expect_listed(page, "refund,chat,old,busy,killed,plain")
    page.get_by_role("button", name="Tokens").click()
    expect_listed(page, "old,chat,refund,busy,killed,plain")
    page.get_by_role("button", name="Name").click()
    expect_listed(page, "busy,chat,killed,old,plain,refund")


def test_charts_follow_the_filter_and_a_bar_narrows_the_time(index):
    page = index()
    expect(page.locator(".headline")).to_have_text(
        [
            "6 1 failed · 1 recovered",
            "3 1 retried call",
            "≥1,300 lacks unfinished steps",
            "≥$0.7500 lacks 2 calls and unfinished steps",
            "p50 2.5 s p95 3.8 s",
        ]
    )
    page.locator(".column", has=page.locator("i.error")).first.click()
    expect_listed(page, "refund")
    expect(page.locator(".headline")).to_have_text(
        ["1 1 failed", "1 0 retried calls", "900", "unknown", "p50 2.0 s p95 2.0 s"]
    )


def test_grouping_by_session(index):
    page = index()
    page.get_by_role("button", name="Group by session").click()
    expect_listed(page, "busy,killed,s 1,chat,plain,refund,old")
    expect(page.locator(".session")).to_contain_text("2 runs")
    expect(page.locator(".session .at-duration")).to_have_text("7.0 s")
    page.locator(".session").click()
    expect_listed(page, "busy,killed,s 1,refund,old")
    page.get_by_role("searchbox").fill("name=chat")
    expect(page.locator(".session")).to_contain_text("2 runs, 1 listed")
    expect(page.locator(".session .at-duration")).to_have_text("7.0 s")


def test_only_a_clean_end_is_green(index):
    limits = {"signals": {"exhausted": 1, "overBudget": 1}}
    rows = [row(1, "fine", 3), row(2, "stopped", 2, **limits), row(3, "silent", 1, outcome="incomplete")]
    page = index(index_page(rows, 0))
    expect(run(page, "stopped").locator(".at-outcome")).to_have_text(
        "hit a limitloop ran out, budget exceeded"
    )
    expect(run(page, "silent")).to_contain_text("incomplete≥3.0 s")
    colours = page.locator(".outcome").evaluate_all("all => all.map((pill) => getComputedStyle(pill).color)")
    assert colours.count(colours[-1]) == 1


def test_choosing_a_day_in_the_readers_zone(index):
    midnight = 1_801_436_400_000  # 2027-02-01T00:00+01:00
    starts = {"before": -1, "first": 0, "last": 24 * HOUR_MS - 1, "after": 24 * HOUR_MS}
    rows = [row(at, name, 0, startedAt=midnight + ms) for at, (name, ms) in enumerate(starts.items())]
    page = index(index_page(rows, 0), timezone_id="Europe/Paris")
    page.get_by_label("Day").fill("2027-02-01")
    expect_listed(page, "last,first")


def test_meta_stays_in_sight_and_its_menu_says_what_it_leaves_out(index):
    rows = [row(n, "a", 200 - n, firstMessage="word " * 40, meta={"name": f"u{n}"}) for n in range(130)]
    page = index(index_page(rows, 0), width=900)
    expect(page.get_by_text("name=u129", exact=True)).to_be_in_viewport(ratio=1)
    expect(page.get_by_label("Meta").locator("option").last).to_contain_text("30 rarer values of name")
    page.get_by_label("Meta").select_option("meta.name=u100")
    expect(page.get_by_role("status")).to_contain_text("1 of 130")


@pytest.mark.parametrize("name", ["index.html", "agent-report-index.html"])
def test_stepping_through_a_session_and_back_to_the_index(visit, app, name):
    for turn in (1, 2, 3):
        chat = chat_attributes(prompt=[message("user", f"question {turn}")])
        app.send(span(2, 1, "c", turn * 10, turn * 10 + 1, chat, trace=turn))
        app.send(
            span(
                1, None, "a", turn * 10, turn * 10 + 2, agent_attributes(**{"session.id": "s 1"}), trace=turn
            )
        )
    app.reports()
    page = visit((app.path / "index.html").rename(app.path / name))
    page.get_by_role("link", name="question 2").click()
    expect(page.locator(".turns")).to_have_text("Turn 2 of 3")
    page.get_by_role("link", name="Next turn").click()
    expect(page.locator(".detail")).to_contain_text("question 3")
    expect(page.get_by_role("link", name="Next turn")).to_have_count(0)
    page.reload()
    expect(page.locator(".turns")).to_have_text("Turn 3 of 3")
    page.keyboard.press("[")
    expect(page.locator(".detail")).to_contain_text("question 2")
    page.get_by_role("link", name="session s 1").click()
    expect_listed(page, "s 1,helper,helper,helper")
    expect(page).to_have_url(re.compile(f"/{name}#"))


def test_lines_added_to_the_end_are_read(index):
    first, second = row(1, "first", 2), row(2, "second", 1, outcome="running")
    added = [{**second, "outcome": "failed", "revision": 30}, {**second, "revision": 20}, {"lostSpans": 4}]
    html = index_page([first, second], 3)
    for rows in (added, [row(4, "last", 0)]):
        offset, end = extend_index(html, rows)
        html = html[:offset] + end
    page = index(html)
    expect_listed(page, "last,second,first")
    expect(run(page, "second")).to_contain_text("failed")
    expect(page.locator(".notice")).to_contain_text("7 spans could not be written")


def test_list_for_a_browser_without_scripts_keeps_up_with_a_large_index(app):
    app.send(
        *(
            span(1, None, "a", n - 1e9, n - 1e9 + 1, agent_attributes("a" * 70), trace=n)
            for n in range(1, 400)
        )
    ).reports()
    first_file = (path := app.path / "index.html").stat().st_ino
    with app.span("a", agent_attributes("<newest>")):
        app.reports()
    app.reports()
    items = re.findall("<li>.*", path.read_text(encoding="utf-8"))
    assert path.stat().st_ino == first_file  # It was extended, not written anew.
    assert (len(items), sum("newest" in item for item in items)) == (50, 1)
    assert any("&lt;newest&gt;</a>: ok" in item for item in items)


def test_page_cut_off_in_its_last_line_shows_the_rest(index):
    expect_listed(
        index(index_page(six_rows(), 0).rpartition(b"-->")[0][:-30]), "killed,plain,chat,refund,old"
    )


def test_many_runs_by_keyboard(index):
    page = index(index_page([row(number, f"run {number}", 6001 - number) for number in range(1, 6001)], 0))
    expect(page.locator(".headline").first).to_have_text("6,000")
    eventually(lambda: 0 < page.locator("a.run").count() < 60)
    for key, name in (("j", "run 6000"), ("ArrowDown", "run 5999"), ("End", "run 1"), ("k", "run 2")):
        page.keyboard.press(key)
        expect(run(page, name)).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type('name="run 77"')
    expect(page.locator(".headline").first).to_have_text("1")


def test_empty_index_and_phone_width(index):
    expect(index(index_page([], 0)).locator(".empty")).to_have_text(re.compile("No runs yet"))
    page = index(width=390)
    expect(run(page, "busy").locator(".outcome")).to_be_in_viewport(ratio=1)
    expect(page.locator("html")).to_have_js_property("scrollWidth", 390)


def test_back_undoes_a_click_on_a_bar_but_not_each_typed_letter(index):
    page = index()
    page.get_by_role("searchbox").press_sequentially("acme")
    page.locator(".column", has=page.locator("i")).first.click()
    expect_listed(page, "old")
    page.go_back()
    expect_listed(page, "busy,old")


@pytest.mark.parametrize("width", [390, 900, 1440])
def test_a_start_in_an_earlier_year_is_whole(index, width):
    rows = [row(1, "old", 0, startedAt=1_766_618_880_000, sessionId="s")]
    page = index(index_page(rows, 0), "#group=session", width=width)
    expect(page.locator(".rows .at-time")).to_have_text(["Dec 24 2025, 23:28", "Dec 24 2025, 23:28:00"])
    fit = "all => all.every((each) => each.scrollWidth <= each.clientWidth)"
    eventually(lambda: page.locator(".rows .at-time, .ends").evaluate_all(fit))
