"""The commands that read whole runs, the served tabs, replay and the idle pytest plugin, at two sizes."""

import json
import multiprocessing
import random
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import build_opener

from analysis import COMMAND, timed
from opentelemetry.sdk.trace import TracerProvider
from serve import serving
from work import emit_run, make_run

from otel_agent_report import ReportProcessor, replay, score, tool, workflow

Line = tuple[str, str, str]
RUNS = (1_000, 10_000)
TURNS = (30, 300)
_PRICES = 'unit = "per_1m"\n["gpt-test"]\ninput = 2\noutput = 8\n'
_TABS = ("stats", "findings", "compare?by=meta.variant", "diff?a={}&b={}", "search?text=nowhere")


def _write_trials(folder: Path, runs: int) -> None:
    """Runs of three turns under four variants, each with a score."""
    provider, generator = TracerProvider(), random.Random(0)
    provider.add_span_processor(ReportProcessor(dir=folder, format="json", quiet=True))
    for number in range(runs):
        with workflow("eval", tracer_provider=provider) as run:
            run.meta(variant=f"v{number % 4}", case=f"c{number // 4}")
            emit_run(provider.get_tracer("benchmark"), make_run(number, turns=3))
            score("correct", generator.random() < 0.9)
    provider.shutdown()


def _commands(folder: Path) -> dict[str, float]:
    """The CPU seconds of each command, and of the server for each tab."""
    prices = folder.with_suffix(".toml")
    prices.write_text(_PRICES)
    one, other, *_ = (path.parent.name for path in folder.glob("*/report.json"))
    rare = make_run(7, turns=1)[0].tool["gen_ai.tool.call.result"][:40]
    commands = {
        "`stats`": ["stats"],
        "`stats --prices`": ["stats", "--prices", prices],
        "`list --prices`": ["list", "--prices", prices],
        "`findings`": ["findings"],
        "`compare`": ["compare", "--by", "meta.variant"],
        "`grep`, text in one run": ["grep", rare],
        "`grep`, text in every run": ["grep", "invoice"],
        "`grep -E`": ["grep", "-E", re.escape(rare) + ".*"],
        "`score`": ["score", one, "helpful=1"],
    }
    seconds = {name: timed(*COMMAND, *words, "--dir", folder).cpu for name, words in commands.items()}
    with serving(folder=folder) as server:
        server.ask("/")
        for tab in _TABS:
            before = server.cpu_seconds()
            while True:
                response, body = server.ask("/" + tab.format(one, other))
                assert response.status == 200
                if not body.startswith(b"{") or json.loads(body)["complete"]:
                    break
            seconds[f"Served {tab.partition('?')[0]}"] = server.cpu_seconds() - before
    return seconds


def _replay_ms(folder: Path, turns: int) -> tuple[float, float]:
    """CPU of the server and the shim for a model call with its tool call, and for a megabyte of requests."""
    provider, run = TracerProvider(), make_run(0, turns)
    provider.add_span_processor(ReportProcessor(dir=folder, format="json", quiet=True))
    emit_run(provider.get_tracer("benchmark"), run)
    provider.shutdown()
    search = tool("search")(lambda query, offset: None)
    bodies = [
        f'{{"model": "gpt-test", "messages": {turn.chat["gen_ai.input.messages"]}}}'.encode() for turn in run
    ]
    with replay(folder, strict=True) as model:
        opener, start = build_opener(), time.process_time()
        for body, turn in zip(bodies, run, strict=True):
            with opener.open(f"{model.url}/chat/completions", body) as response:
                assert response.read()
            assert search(**json.loads(turn.tool["gen_ai.tool.call.arguments"]))
        milliseconds, sent = (time.process_time() - start) * 1000, sum(map(len, bodies))
    return milliseconds / turns, milliseconds / sent * 1e6


def _idle_plugin_ms(folder: Path) -> float:
    (folder / "test_nothing.py").write_text("def test_nothing(): pass\n")
    pytest = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", folder / "test_nothing.py"]
    plugin = ["-p", "otel_agent_report.testing.plugin"]
    return statistics.median(timed(*pytest, *plugin).cpu - timed(*pytest).cpu for _ in range(21)) * 1000


def measure() -> Iterator[Line]:
    # In a process of its own: a child starts with the peak memory of its parent.
    with tempfile.TemporaryDirectory() as name, multiprocessing.get_context("spawn").Pool(1) as pool:
        scratch = Path(name)
        pool.starmap(_write_trials, [(scratch / str(runs), runs) for runs in RUNS])
        usual, large = (_commands(scratch / str(runs)) for runs in RUNS)
        for what in usual:
            figure = f"{usual[what]:.2f} and {large[what]:.2f} s of CPU"
            yield f"{what}, {RUNS[0]:,} and {RUNS[1]:,} runs", figure, ""
        for turns, target in zip(TURNS, ("", "5 ms a call"), strict=True):
            a_call, a_megabyte = pool.apply(_replay_ms, (scratch / f"replay {turns}", turns))
            yield f"`replay`, {turns:,} turns", f"{a_call:.1f} ms a call, {a_megabyte:.0f} ms a MB", target
        yield "pytest's start-up with the plugin idle", f"{_idle_plugin_ms(scratch):+.0f} ms", "10 ms"
