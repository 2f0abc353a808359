"""How soon the pages show their first rows in headless Chromium, how they scroll and search, and their size.

Each page opens in a browser that has just started.

Run it by itself with `python benchmarks/pages.py`. It needs Playwright, and Chromium on PATH.
"""

import random
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from opentelemetry.sdk.trace import TracerProvider
from work import emit_run, make_run, text

from otel_agent_report import ReportProcessor
from otel_agent_report._json import dumps, loads
from otel_agent_report.render.pages import index_page, run_page
from otel_agent_report.store.folder import Folder
from otel_agent_report.store.index_rows import read_rows

Line = tuple[str, str, str]
_TRIES = 3
_NEEDLE = "a needle in the last step"
# The time from the start of navigation to the end of the first frame that has rows in it.
_NOTE_FIRST_ROWS = """window.firstRows = new Promise((resolve) => {
  const look = () => document.querySelector(".sheet > *") ? setTimeout(() => resolve(performance.now()))
    : requestAnimationFrame(look);
  requestAnimationFrame(look);
})"""
_SCROLL = """async () => {
  const list = document.querySelector(".rows"), frames = [];
  let last = await new Promise(requestAnimationFrame);
  for (let frame = 0; frame < 120; frame++) {
    list.scrollTop += 200;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    last = now;
  }
  return frames.sort((a, b) => a - b)[114];
}"""
_SEARCH = """async (query) => {
  const input = document.querySelector("input"), began = performance.now();
  let last = began, longest = 0;
  input.value = query;
  input.dispatchEvent(new Event("input"));
  do {
    await new Promise(requestAnimationFrame);
    longest = Math.max(longest, performance.now() - last);
    last = performance.now();
  } while (!/^1 (found$|of )/.test(document.querySelector("[role=status]").textContent));
  return [last - began, longest];
}"""


def measure() -> list[Line]:
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        report, row = _standard_run(Path(scratch) / "report")
        encoded, hundred = dumps(report), _many_rows(row, 100)
        lines = [
            ("Page of the standard run", f"{len(run_page(report, encoded)) / 1000:.0f} KB", "under 120 KB"),
            ("CPU to make that page", _cpu_of(lambda: run_page(report, encoded)), "about 100 µs"),
            ("CPU to make an index of 100 runs", _cpu_of(lambda: index_page(hundred, 0)), "about 1,000 µs"),
        ]
        launch = partial(playwright.chromium.launch, executable_path=shutil.which("chromium"))
        path = Path(scratch) / "page.html"
        path.write_text('<div class="sheet"><p>One row</div>')
        lines.append(("A page of one row and no script: first rows", _first_rows(launch, path), "the floor"))
        for steps, target in ((10_000, "0.5 s"), (100_000, "2 s")):
            large = _large_report(report, steps)
            path.write_bytes(run_page(large, dumps(large)))
            lines += _browse(launch, path, f"Run of {steps:,} steps", target)
        path.write_bytes(index_page(_many_rows(row, 100_000), 0))
        return lines + _browse(launch, path, "Index of 100,000 runs", "1 s")


def _standard_run(folder: Path) -> tuple[dict, dict]:
    provider = TracerProvider(shutdown_on_exit=False)
    provider.add_span_processor(ReportProcessor(dir=folder))
    emit_run(provider.get_tracer("benchmark"), make_run(0))
    provider.shutdown()
    (row,), _ = read_rows(Folder(folder))
    return loads((folder / row["id"] / "report.json").read_bytes()), row


def _large_report(report: dict, steps: int) -> dict:
    """The standard run's turns, content and all, again and again under new ids."""
    turns, children = dumps(report["children"]), []
    ids = [node["id"].encode() for agent in report["children"] for node in (agent, *agent["children"])]
    for copy in range(-(-steps // len(ids))):
        renamed = turns
        for number, old in enumerate(ids):
            renamed = renamed.replace(old, b"%012x%04x" % (copy, number))
        children += loads(renamed)
    children[-1]["children"][-1]["data"]["output"] = _NEEDLE
    return {**report, "children": children}


def _many_rows(row: dict, count: int) -> list[dict]:
    generator = random.Random(0)
    messages = [text(generator, generator.randrange(30, 200)) for _ in range(1000)]
    failure = {"outcome": "failed", "error": "TimeoutError: no answer in 10 s", "signals": {"errors": 1}}
    return [
        {
            **row,
            "id": f"{generator.getrandbits(128):032x}",
            "startedAt": row["startedAt"] - (count - number) * 20_000,
            "durationMs": round(generator.lognormvariate(8, 1), 3),
            "firstMessage": generator.choice(messages) if number else _NEEDLE,
            "sessionId": f"session-{number // 4}",
            "costUsd": round(generator.random() / 10, 6),
            "meta": {"tenant": f"tenant-{number % 12}"},
            **(failure if number % 20 == 0 else {}),
        }
        for number in range(count)
    ]


def _cpu_of(work: Callable[[], object]) -> str:
    times = []
    for _ in range(5):
        began = time.process_time()
        for _ in range(200):
            work()
        times.append((time.process_time() - began) / 200)
    return f"{statistics.median(times) * 1e6:,.0f} µs"


def _open(browser, path: Path):
    page = browser.new_page(viewport={"width": 1440, "height": 900})
    page.add_init_script(_NOTE_FIRST_ROWS)
    page.goto(path.as_uri(), timeout=300_000)
    return page


def _first_rows(launch, path: Path) -> str:
    times = []
    for _ in range(_TRIES):
        with launch() as browser:
            times.append(_open(browser, path).evaluate("firstRows"))
    return f"{statistics.median(times) / 1000:.2f} s"


def _browse(launch, path: Path, what: str, target: str) -> list[Line]:
    with launch() as browser:
        page = _open(browser, path)
        frame, (searched, longest) = page.evaluate(_SCROLL), page.evaluate(_SEARCH, _NEEDLE)
    size = f"{path.stat().st_size / 1e6:.0f} MB"
    return [
        (f"{what} ({size}): first rows", _first_rows(launch, path), target),
        (f"{what}: p95 frame while scrolling", f"{frame:.0f} ms", "smooth"),
        (
            f"{what}: search of everything",
            f"{searched / 1000:.2f} s, longest pause {longest:.0f} ms",
            "smooth",
        ),
    ]


if __name__ == "__main__":
    for line in measure():
        print("{:<56} {:<32} {}".format(*line))
