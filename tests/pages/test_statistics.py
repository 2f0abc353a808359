"""The statistics page in a browser."""

from browser import eventually
from playwright.sync_api import expect
from support import span

from otel_agent_report.analysis import stats_page


def test_cost_that_lacks_calls_is_marked_and_tables_sort_by_value(visit, trip_folder, tmp_path):
    stats_page(trip_folder.path, tmp_path / "stats.html")
    page = visit(tmp_path / "stats.html")
    expect(page.locator(".tiles div", has_text="cost")).to_contain_text("≥$0.0125")
    tools = page.locator("table", has_text="ask_local").first
    names = tools.locator("td:first-child")
    tools.get_by_role("button", name="max").click()
    expect(names).to_have_text(["book", "ask_local", "search"])  # 2.5 s, 1.0 s, 500 ms.
    page.keyboard.press("Enter")
    expect(names).to_have_text(["search", "ask_local", "book"])


def test_retrievals_and_embeddings_are_listed(visit, app, tmp_path):
    embedding = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "embedder"}
    app.send(
        span(2, 1, "e", 1, 2, embedding), span(1, None, "find", 0, 3, {"gen_ai.operation.name": "retrieval"})
    )
    app.report()
    stats_page(app.path, tmp_path / "stats.html")
    expect(visit(tmp_path / "stats.html").locator("table").first).to_contain_text("embedder")


def test_a_charts_first_and_last_times_stand_apart_on_a_phone(visit, trip_folder, tmp_path):
    stats_page(trip_folder.path, tmp_path / "stats.html")
    for width in (390, 320):
        first, last = visit(tmp_path / "stats.html", width=width).locator(".ends").first.locator("span").all()
        left, right = eventually(first.bounding_box), eventually(last.bounding_box)
        assert right["x"] - left["x"] - left["width"] > 15
