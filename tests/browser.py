"""Real Chromium for tests: `from browser import chromium, visit`, then `page = visit(path_or_url)`."""

import asyncio
import os
import shutil
from functools import cache
from pathlib import Path

import pytest
from support import wait_until

# The headless shell has no browser window to draw, and opens a page for a quarter of the CPU.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome", "chrome")
_FLAGS = [
    "--disable-gpu",
    # A full Chromium would load its own interface for each page, and replace more on each navigation.
    "--disable-features=PreloadTopChromeWebUI,WebUIOmniboxPopup,WebUIOmniboxAimPopup,InitialWebUI,"
    "BackForwardCache,RenderDocument,PaintHolding,OptimizationHints,Translate,MediaRouter",
]
_PATIENCE_MS = 30_000  # A busy machine is slow, and only a failing test waits this long.
# A page from disk puts off its reload while it is hidden. A served page waits less between its polls.
_PAGE_SETUP = """
if (location.protocol === "file:")
    Object.defineProperty(document, "hidden", { value: true, configurable: true });
else {
    const real = setTimeout;
    window.setTimeout = (call, ms = 0, ...rest) => real(call, ms < 2000 ? ms / 5 : ms, ...rest);
}"""
_USUAL_OPTIONS = {
    "viewport": {"width": 1440, "height": 900},
    "locale": "en-US",
    "timezone_id": "UTC",
    "permissions": ["clipboard-read", "clipboard-write"],
    "reduced_motion": "reduce",  # A spinning icon keeps a core busy.
}


def find_chromium():
    return next(filter(None, map(shutil.which, _NAMES)), None)


@cache
def _launch():
    """One browser serves all the tests of a process, and closes when that ends."""
    try:
        from playwright.sync_api import expect, sync_playwright
    except ImportError:
        lacking("playwright is not installed")
    if (path := find_chromium()) is None:
        lacking("no Chromium on PATH")
    expect.set_options(timeout=_PATIENCE_MS)
    browser = sync_playwright().start().chromium.launch(executable_path=path, args=_FLAGS)
    browser.idle_pages = []
    return browser, asyncio.get_running_loop()


@pytest.fixture
def chromium():
    """Playwright's event loop counts as running only during the test, so that other tests can run theirs."""
    browser, loop = _launch()
    asyncio._set_running_loop(loop)
    yield browser
    asyncio._set_running_loop(None)


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture
def visit(chromium):
    """Opens a file or a URL, and waits for its viewer. The file of a running run waits for `skip_to_reload`.

    The test fails on a console error, or on a request other than going to a page.
    A served page may ask its own server. A test that expects a problem removes it from `page.problems`.
    Ask for a server's fixture before this one, so that the pages close first.
    With `clock`, the test can skip waits with `page.clock`. Other keywords go to Playwright's `new_context`.
    """
    opened, problems = [], []

    def open_page(target, fragment="", *, clock=False, width=1440, height=900, **options):
        url = target.absolute().as_uri() if isinstance(target, Path) else target
        # Starting a page costs more than most tests do, so pages with no options of their own are reused.
        reusable = not (clock or options)
        page = chromium.idle_pages.pop() if reusable and chromium.idle_pages else _new_page(chromium, options)
        opened.append((page, reusable))
        page.problems = problems
        page.server = "/".join(url.split("/")[:3]) + "/" if url.startswith("http") else None
        if "viewport" not in options and page.viewport_size != (size := {"width": width, "height": height}):
            page.set_viewport_size(size)
        if clock:
            page.clock.install()
        page.goto(url + fragment)
        if options.get("java_script_enabled", True):
            page.locator("#fallback").wait_for(state="detached")
        return page

    yield open_page
    found = problems.copy()
    for page, reusable in opened:
        if reusable and page.server:
            page.context.clear_cookies()
        _leave(page)
        chromium.idle_pages.append(page) if reusable else page.context.close()
    assert not found, found


def eventually(condition):
    """For what `expect` cannot wait on, such as a measurement. Returns the condition's first true result."""

    def attempt():
        try:
            return condition()
        except TypeError:  # An element that has just been replaced has no box.
            return None

    return wait_until(attempt, _PATIENCE_MS / 1000)


def skip_to_reload(page):
    """For a page that was opened with `clock`."""
    with page.expect_navigation():
        page.evaluate("delete document.hidden")
        page.clock.fast_forward(60_000)
    page.locator("#fallback").wait_for(state="detached")


def forgive_failed_requests(page):
    """The browser itself logs each one."""
    page.problems[:] = [each for each in page.problems if "Failed to load resource" not in each]


def _new_page(browser, options):
    context = browser.new_context(**_USUAL_OPTIONS | options)
    context.set_default_timeout(_PATIENCE_MS)
    context.add_init_script(_PAGE_SETUP)
    page = context.new_page()

    def check(request):
        is_local_page = request.is_navigation_request() and request.url.startswith("file:")
        if not (is_local_page or (page.server and request.url.startswith(page.server))):
            page.problems.append(f"request: {request.url}")

    page.on("request", check)
    page.on("pageerror", lambda error: page.problems.append(f"exception: {error.stack or error}"))
    page.on("console", lambda said: said.type == "error" and page.problems.append(f"console: {said.text}"))
    return page


def _leave(page):
    """Closing a page in the middle of its own reload can hang Playwright, so leave the page first."""
    from playwright.sync_api import Error

    for _ in range(3):
        try:
            page.goto("about:blank")
            break
        except Error:
            continue  # The reload cut in.
