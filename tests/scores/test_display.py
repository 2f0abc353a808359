"""Scores on the pages, and a run in a notebook."""

import pytest
from browser import chromium, visit  # noqa: F401

from otel_agent_report import analysis, chat, evaluation, load_run, score, workflow

MARKUP = '"></iframe><img src=x onerror=alert(1)>'


@pytest.fixture
def run(app):
    with workflow("eval", tracer_provider=app.provider), evaluation("judge"):
        with chat("m", MARKUP) as call:
            call.usage(30, 4)
        score("stars", 2 / 3)
        score("hallucinated", False)
        score("correct", False, comment=MARKUP)
    return load_run(app.path)


def test_the_index_shows_a_failed_score_first(app, run, visit):  # noqa: F811
    with workflow("eval", tracer_provider=app.provider):
        score("hallucinated", False)
        score("is_toxic", True)
    app.provider.force_flush()
    pills = visit(run.path.parent / "index.html").locator(".rows .score")
    pills.first.wait_for()
    assert pills.all_inner_texts() == ["is_toxic yes", "hallucinated no", "correct", "stars 0.667"]
    tones = [each.get_attribute("class").split()[-1] for each in pills.all()]
    assert tones == ["error", "ok", "error", "neutral"]


def test_a_run_displays_as_its_page_and_show_as_markdown(run, visit, tmp_path):  # noqa: F811
    (notebook := tmp_path / "notebook.html").write_text(f"<meta charset=utf-8>{run._repr_html_()}", "utf-8")
    frame = visit(notebook).frame_locator("iframe")
    assert MARKUP in frame.locator("table.scores").inner_text()
    assert "34 of it judging" in frame.get_by_role("group", name="Tokens").inner_text()
    frame.locator("table.scores a").first.click()
    frame.locator("table.scores").wait_for(state="detached")
    assert "- `hallucinated`: no\n- `correct`: fail" in analysis.show(run)._repr_markdown_()
