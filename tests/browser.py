"""Real Chromium for tests: `from browser import chromium, visit`, then `page = visit(path_or_url)`."""

import os
import shutil
from pathlib import Path

import pytest

_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


def find_chromium():
    return next(filter(None, map(shutil.which, _NAMES)), None)


@pytest.fixture(
    scope="module"
)  # While Playwright is up, its event loop keeps other tests from running theirs.
def chromium():
    lacking = pytest.fail if os.environ.get("CI") else pytest.skip
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        lacking("playwright is not installed")
    if (path := find_chromium()) is None:
        lacking("no Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(chromium):
    """Opens a file or a URL. The test fails on a console error, or on a request other than going to a page.

    A served page may ask its own server. A test that expects a complaint removes it from `page.problems`.
    Ask for a server's fixture before this one, so that the pages close first.
    Keywords go to Playwright's `new_context`.
    """
    contexts, problems = [], []

    def open_page(target, fragment="", **options):
        url = target.absolute().as_uri() if isinstance(target, Path) else target
        server = "/".join(url.split("/")[:3]) + "/" if url.startswith("http") else None
        options = {
            "viewport": {"width": 1440, "height": 900},
            "locale": "en-US",
            "timezone_id": "UTC",
        } | options
        contexts.append(context := chromium.new_context(**options))
        context.set_default_timeout(15_000)
        page = context.new_page()
        page.problems = problems

        def check(request):
            is_local_page = request.is_navigation_request() and request.url.startswith("file:")
            if not (is_local_page or (server and request.url.startswith(server))):
                problems.append(f"request: {request.url}")

        page.on("request", check)
        page.on("pageerror", lambda error: problems.append(f"exception: {error.stack or error}"))
        page.on("console", lambda said: said.type == "error" and problems.append(f"console: {said.text}"))
        page.goto(url + fragment)
        return page

    yield open_page
    found = problems.copy()
    for context in contexts:
        _close(context)
    assert not found, found


def _close(context):
    """Closing a page in the middle of its own reload can hang Playwright, so leave the page first."""
    from playwright.sync_api import Error

    for page in context.pages:
        for _ in range(3):
            try:
                page.goto("about:blank")
                break
            except Error:
                continue  # The reload cut in.
    context.close()
