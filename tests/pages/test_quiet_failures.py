"""Quiet failures and the split of the input, on the run page and in the index."""

from conversations import Call, Turn, record, usage
from playwright.sync_api import expect


def troubled_run(app):
    turns = [
        Turn("", Call("track", {}, {"error": "carrier <b>API</b> 503"}), **usage(2000, 0)),
        Turn("", Call("search", {}, "r" * 9000), system="It is noon.", **usage(2100, 0)),
        Turn(system="It is noon.", **usage(5000, 2048)),
    ]
    return record(app, turns, system="It is 9.", tools=["track", "search", "spare"])


def test_a_signal_leads_to_its_step_and_says_what_happened(visit, app):
    page = visit(troubled_run(app).path / "index.html")
    signals, notice = page.get_by_role("group", name="Signals"), page.locator(".detail .notice.warn")
    for label, said in (
        ("1 error result", "raised none: error field: carrier <b>API</b> 503"),
        ("1 empty reply", "no text and no tool call"),
        ("1 cache break", 'line 1 of the system prompt changed: "It is 9." → "It is noon."'),
    ):
        signals.get_by_text(label).click()
        expect(notice.first).to_contain_text(said)
    expect(page.locator("[role=treeitem] .pill")).to_have_text(["error result", "cache break", "empty"])
    expect(
        visit(app.path / "index.html").locator(".at-signals[title*='1 cache break']").first
    ).to_be_visible()


def test_the_context_view_says_where_the_input_went(visit, app):
    run = troubled_run(app)
    split = visit(run.path / "index.html", "#view=context").get_by_role("region", name="Where the input went")
    tokens = run.data["inputSplit"]["results"]["search"]
    expect(split.get_by_role("row").first).to_contain_text(f"results of search{tokens:,}")
    expect(split).to_contain_text("An estimate")
    expect(split).to_contain_text("Offered and never called: spare (")
