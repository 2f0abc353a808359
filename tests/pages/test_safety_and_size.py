"""Trace text stays text; pages work with no scripts; small pages are small and large ones open."""

import json
import re
import shutil
import subprocess

import pytest
from browser import eventually
from playwright.sync_api import expect
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report._json import dumps
from otel_agent_report.render import pages, shell

MARKUP = "--></script><!--<script>\"'><img src=x onerror=alert(1)> [a](javascript:alert(1)) &amp;"


def test_markup_in_any_field_stays_text(visit, app):
    parts = [
        {"type": "text", "content": MARKUP},
        {"type": "uri", "modality": "image", "uri": "file:///nothing.png"},
        {"type": "blob", "mime_type": "image/svg+xml", "content": "PHN2Zy8+"},
        {"type": "constructor", "__proto__": MARKUP},
    ]
    own = {MARKUP: MARKUP, "__proto__": 1, f"agent_report.meta.{MARKUP}": MARKUP, "session.id": MARKUP}
    app.send(
        span(
            2,
            1,
            "c",
            0,
            1,
            chat_attributes(1, 1, MARKUP, [{"role": "user", "parts": parts}], [message("assistant", MARKUP)]),
        ),
        span(
            3,
            1,
            "t",
            1,
            2,
            tool_attributes(MARKUP, {MARKUP: MARKUP}, MARKUP),
            error=MARKUP,
            events=[(MARKUP, own)],
        ),
        span(1, None, "a", 0, 2, agent_attributes(MARKUP) | own, error=MARKUP),
    )
    run = app.path / app.report()["runId"] / "index.html"
    for path in (app.path / "index.html", run):
        fallback = visit(path, java_script_enabled=False)
        assert MARKUP[:60] in fallback.inner_text("#fallback")
        expect(fallback.locator("img")).to_have_count(0)
    page = visit(app.path / "index.html")
    expect(page.locator("a.run b")).to_have_text(MARKUP)
    page.locator("a.run").click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_role("tree").wait_for()
    for key in ("Home", "j", "j", "j", "2", "3", "4"):
        page.keyboard.press(key)
        expect(page.locator("img, a[href^=javascript]")).to_have_count(0)


def test_policy_stops_other_scripts_and_markup(visit, trip_page):
    page = visit(trip_page)
    policy = page.locator("meta[http-equiv]").get_attribute("content")
    assert policy.startswith("default-src 'none'")
    assert "unsafe" not in policy
    assert "connect-src" not in policy
    attempt = "() => { try { document.body.innerHTML = '<b>' } catch (error) { return error.name } }"
    assert page.evaluate(attempt) == "TypeError"
    (violation,) = eventually(lambda: page.evaluate("1") and page.problems)  # Events come during a call.
    assert "TrustedHTML" in violation
    page.problems.clear()


def test_without_scripts_a_summary_and_an_outline_remain(visit, trip_page):
    page = visit(trip_page.parent.parent / "index.html", java_script_enabled=False)
    page.get_by_role("link", name="trip").click()
    expect(page.get_by_role("heading")).to_have_text("trip: failed")
    expect(page.locator("#fallback")).to_contain_text("6,500 tokens, estimated cost ≥$0.0125, 1 error")
    assert "\n      tool book  2.5 s  ERROR " in page.inner_text("pre")


def test_page_works_in_a_sandbox_with_no_storage(visit, trip_page, tmp_path):
    (outer := tmp_path / "outer.html").write_text(
        f'<iframe sandbox="allow-scripts" width=1200 height=800 src="{trip_page.as_uri()}"></iframe>'
    )
    frame = visit(outer).frame_locator("iframe")
    frame.get_by_role("treeitem").nth(3).click()
    frame.get_by_role("button", name="light and dark").click()
    expect(frame.locator(".detail h2")).to_have_text("big #1")


def test_small_page_is_small_and_holds_its_content_once(trip_page):
    page = trip_page.read_bytes()
    assert len(page) < 90_000
    assert page.count(b"quayside") == 1


@pytest.fixture
def large(app, monkeypatch):
    """A run of 400 turns, split into blocks as a far larger one would be."""
    monkeypatch.setattr(pages, "_SPLIT_ABOVE_BYTES", 1000)
    history = [message("user", "the first request")]
    for turn in range(400):
        reply = message("assistant", f"answer {turn}.")
        app.send(
            span(2 * turn + 2, 1, "c", turn, turn + 0.5, chat_attributes(10 + turn, 1, "m", history, [reply]))
        )
        attributes = tool_attributes("fetch", {"id": 107505301260286111 + turn}, f"result {turn}.")
        app.send(span(2 * turn + 3, 1, "t", turn + 0.5, turn + 1, attributes))
        history = [*history, reply]
    return app.send(span(1, None, "a", 0, 400, agent_attributes())).report()


def test_large_run_reads_searches_and_downloads_as_a_small_one(show, large):
    html = pages.run_page(large, dumps(large))
    assert html.count(b"result 399.") == 1
    assert html.index(b"result 0.") > html.index(b'"use strict"')
    assert b"Only the first 200 steps are listed." in html
    page = show(large)
    eventually(lambda: 0 < page.get_by_role("treeitem").count() < 60)
    page.keyboard.press("End")
    expect(page.locator(".detail")).to_contain_text("107505301260286510")
    page.keyboard.press("k")
    page.get_by_text("Earlier history").click()
    expect(page.locator(".detail .part .message").first).to_contain_text("the first request")
    page.get_by_role("searchbox").fill("result 200.")
    expect(page.get_by_role("status")).to_have_text("1 found")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download").click()
    assert json.loads(download.value.path().read_bytes()) == large


def test_long_transcript_comes_in_ranges_around_the_selected_step(show, large):
    page = show(large, f"#view=transcript&step={602:016x}")
    expect(page.locator(".transcript").get_by_text("answer 300.")).to_be_in_viewport()
    page.get_by_role("button", name="Show earlier").click()
    expect(page.locator(".transcript").get_by_text("answer 200.")).to_be_attached()
    page.get_by_role("tab", name="Context").click()
    expect(page.locator("figcaption")).to_contain_text("each bar is the largest of 2 turns")


def test_chain_15000_deep_opens_on_its_error(show, app):
    app.send(span(15_000, 14_999, "t", 0, 1, tool_attributes("bottom"), error="boom"))
    app.send(*(span(number, number - 1, "s", 0, 1, error="boom") for number in range(14_999, 0, -1)))
    page = show(app.report())
    expect(page.locator("[role=treeitem][aria-selected=true]")).to_contain_text("level 15000bottom")
    for view in ("Transcript", "Graph"):
        page.get_by_role("tab", name=view).click()
        expect(page.locator(f".{view.lower()}")).to_contain_text("bottom")


@pytest.mark.skipif(not shutil.which("node"), reason="no Node on PATH")
@pytest.mark.parametrize("entry", ["run/main.js", "index/main.js"])
def test_joined_modules_declare_no_name_twice(entry, tmp_path):
    # As a module, where a second function of one name is an error too.
    (path := tmp_path / "joined.mjs").write_text(shell.script(entry), encoding="utf-8")
    assert subprocess.run(["node", "--check", path], capture_output=True, text=True).stderr == ""
    assert not re.search(r"</script|<!--|^import |^export ", shell.script(entry), re.MULTILINE)


def test_index_stamp_is_near_the_top_and_follows_the_code(monkeypatch):
    stamp = pages.index_stamp()
    assert stamp.startswith(pages.STAMP)
    assert stamp in pages.index_page([], 0)[:2048]
    monkeypatch.setattr(shell, "script", lambda entry: "other code")
    monkeypatch.setattr(pages, "_index_release", pages._index_release.__wrapped__)
    assert pages.index_stamp() != stamp
