"""Work on whole folders: finishing a run among many, long runs, corrections, `import` and `rebuild`."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from recording import HERE, Line

from otel_agent_report.recorder.index import rewrite_index
from otel_agent_report.store.folder import Folder
from otel_agent_report.store.index_rows import read_rows

_FINISH = """
import sys, time
from opentelemetry.sdk.trace import TracerProvider
from otel_agent_report import ReportProcessor
from work import emit_run, make_run

provider, run = TracerProvider(), make_run(0, int(sys.argv[2]), content=sys.argv[2] == "10")
provider.add_span_processor(ReportProcessor(dir=sys.argv[1], quiet=True, keep=int(sys.argv[4]) or None))
for _ in range(int(sys.argv[3])):
    start = time.process_time()
    emit_run(provider.get_tracer("benchmark"), run)
    provider.force_flush(600_000)
    print(time.process_time() - start)
"""


def _finish(folder: Path, turns: int = 10, runs: int = 10, keep: int = 0) -> list[float]:
    """The CPU seconds of each run of one fresh process."""
    command = [sys.executable, "-c", _FINISH, folder, str(turns), str(runs), str(keep)]
    return [*map(float, subprocess.run(command, cwd=HERE, check=True, stdout=subprocess.PIPE).stdout.split())]


def _pruning(folder: Path, keep: int) -> Line:
    """The CPU of 500 more runs in a folder that is full, with `keep` and without."""
    kept, grown = (sum(_finish(folder / str(most), runs=keep + 500, keep=most)[keep:]) for most in (keep, 0))
    return f"CPU a run with `keep={keep}`, against none", f"{kept / grown:.2f}x", ""


def _fill(path: Path, count: int) -> None:
    """As many folders and index rows as *count* runs would leave."""
    _finish(path, runs=1)
    ids = [os.urandom(16).hex() for _ in range(count)]
    for run_id in ids:
        (path / run_id).mkdir()
    (row,), _ = read_rows(Folder(path))
    rewrite_index(Folder(path), [row | {"id": run_id} for run_id in ids])


def _cpu_seconds(*words: object) -> float:
    before = os.times()
    subprocess.run([sys.executable, *map(str, words)], cwd=HERE, check=True, stdout=subprocess.DEVNULL)
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system


def _correct(folder: Path, runs: int) -> float:
    """The CPU seconds to import, after their spans, log records that state the usage of every call."""
    chat = [{"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}}]
    usage = [{"key": "gen_ai.usage.input_tokens", "value": {"intValue": "7"}}]
    at, event = "1798761600000000000", "gen_ai.client.inference.operation.details"
    calls = [{"traceId": os.urandom(16).hex(), "spanId": os.urandom(8).hex()} for _ in range(runs)]
    spans = [
        ids | {"name": "chat", "startTimeUnixNano": at, "endTimeUnixNano": at, "attributes": chat}
        for ids in calls
    ]
    logs = [ids | {"eventName": event, "timeUnixNano": at, "attributes": usage} for ids in calls]
    path = folder.with_suffix(".json")
    for document in (
        {"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]},
        {"resourceLogs": [{"scopeLogs": [{"logRecords": logs}]}]},
    ):
        path.write_text(json.dumps(document))
        seconds = _cpu_seconds("-m", "otel_agent_report", "import", path, "--dir", folder)
    assert sum(day.read_text().count('"input_tokens":7') for day in folder.glob("steps/*")) == runs
    return seconds


def measure() -> Iterator[Line]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        _fill(scratch / "full", 100_000)
        empty = [_finish(scratch / f"empty{number}") for number in range(3)]
        full = [_finish(scratch / "full") for _ in range(3)]
        for what, part in (("from a fresh process", slice(1)), ("after the first", slice(1, None))):
            among_many, alone = (min(min(times[part]) for times in tries) for tries in (full, empty))
            yield (
                f"Finishing a run among 100,000, {what}",
                f"{among_many / alone:.2f}x an empty folder",
                "1.5x",
            )

        yield from (_pruning(scratch / f"keep{keep}", keep) for keep in (200, 2_000))

        short, long = (_finish(scratch / f"long{turns}", turns, 2)[1] / turns for turns in (3_000, 30_000))
        yield "CPU a step in a run of 90,000 steps, against 9,000", f"{long / short:.2f}x", "linear: 1x"

        few, many = (_correct(scratch / f"late{runs}", runs) for runs in (2_000, 20_000))
        yield "Correcting 20,000 records, against 2,000", f"{many / few:.1f}x ({many:.1f} s of CPU)", "10x"

        for work, spans in (("start-up", 31), ("standard", 6_200)):
            dump, report = scratch / f"dump {work}", scratch / f"report {work}"
            _cpu_seconds("trial.py", "peer", work, dump)
            size = f"{spans:,} spans, {(dump / 'spans.jsonl').stat().st_size / 1e6:.1f} MB"
            seconds = _cpu_seconds("-m", "otel_agent_report", "import", dump / "spans.jsonl", "--dir", report)
            yield f"`import`, {size}", f"{seconds:.2f} s of CPU", ""
            yield (
                "`rebuild` of the same",
                f"{_cpu_seconds('-m', 'otel_agent_report', 'rebuild', report):.2f} s of CPU",
                "",
            )
