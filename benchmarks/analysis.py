"""Times the commands that read a report folder, and `load_run`. Run it by itself, or call `measure()`.

Each figure is of a whole command. `stats` is set against jq doing the same sums, which
leaves out the percentiles, the slowest steps and the checking of each line. Wall times need an idle machine.
"""

import json
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

RECORDS = 1_000_000
COMMAND = [sys.executable, "-m", "otel_agent_report"]
_JQ_SUMS = """reduce inputs as $r ({}; .[$r.tool // $r.model] |= {
    calls: (.calls + 1), errors: (.errors + (if $r.error then 1 else 0 end)), ms: (.ms + $r.duration_ms),
    input_tokens: (.input_tokens + $r.input_tokens), output_tokens: (.output_tokens + $r.output_tokens),
    cached_tokens: (.cached_tokens + $r.cached_tokens), cost_usd: (.cost_usd + $r.cost_usd)})"""
_LOAD = """import sys
from otel_agent_report import load_run
print(sum(len(chat.prompt) for chat in load_run(sys.argv[1]).find("chat")))"""


def write_records(path: Path, count: int) -> None:
    """Records with the fields that the library writes, twenty to a run."""
    generator = random.Random(1)
    with path.open("w", encoding="ascii") as file:
        for number in range(count):
            if number % 20 == 0:
                run_id = f"{generator.getrandbits(128):032x}"
            record = {
                "ts": time.strftime("%Y-%m-%dT%H:%M:%S.250Z", time.gmtime(1_798_761_600 + number)),
                "type": "tool_call" if number % 2 else "model_call",
                "session_id": f"session-{number // 100}",
                "prompt_id": run_id,
                "duration_ms": round(generator.lognormvariate(6, 1), 3),
                "step_id": f"{generator.getrandbits(64):016x}",
                "parent_id": run_id[:16],
                "agent": generator.choice(("support", "research")),
                "service": "shop",
            }
            if number % 2:
                record |= {
                    "tool": f"tool_{generator.randrange(8)}",
                    "tool_use_id": f"call_{number:x}",
                    "input_bytes": generator.randrange(200),
                    "output_bytes": generator.randrange(9000),
                    "changed_args": ["query"],
                }
            else:
                tokens = generator.randrange(500, 20_000)
                record |= {
                    "model": generator.choice(("large", "small")),
                    "stop_reason": "tool_call",
                    "input_tokens": tokens,
                    "output_tokens": generator.randrange(600),
                    "cached_tokens": generator.randrange(tokens),
                    "cost_usd": round(tokens * 3e-6, 6),
                    "response_id": f"chatcmpl-{generator.getrandbits(64):x}",
                }
            if generator.random() < 0.02:
                record["error"] = f"order {generator.randrange(1000)} not found"
            file.write(json.dumps(record | {"v": 1}, separators=(",", ":")) + "\n")


def write_two_runs(folder: str, turns: int) -> None:
    """They differ in every text, which is the most work for `diff`."""
    from opentelemetry.sdk.trace import TracerProvider
    from work import emit_run, make_run

    from otel_agent_report import ReportProcessor

    provider = TracerProvider()
    provider.add_span_processor(ReportProcessor(dir=folder, format="json", quiet=True))
    for seed in (1, 2):
        emit_run(provider.get_tracer("benchmark"), make_run(seed, turns))
    provider.shutdown()


class Timing(NamedTuple):
    wall: float
    cpu: float
    megabytes: float  # At its peak.
    output: bytes


def timed(*command: object) -> Timing:
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, stdin=subprocess.DEVNULL
    ) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1) or not output:
        raise RuntimeError(f"{command} failed")
    megabytes = usage.ru_maxrss / (10**6 if sys.platform == "darwin" else 10**6 / 1024)
    return Timing(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, output)


def _against_jq(path: Path) -> list[tuple[str, str, str]]:
    ours = sorted(timed(*COMMAND, "stats", path, "--json") for _ in range(3))[1]
    wall, cpu = (f"{seconds:.1f} s; jq is not installed" for seconds in ours[:2])
    if program := shutil.which("jq"):
        jq = timed(program, "-n", _JQ_SUMS, path)
        for group in json.loads(ours.output)["groups"]:
            theirs = json.loads(jq.output)[group["tool"] or group["model"]]
            assert all(group.get(name) == theirs[name] for name in ("calls", "errors", "input_tokens"))
        wall, cpu = (
            f"{b / a:.1f} times as fast as jq ({a:.1f} s against {b:.1f} s)"
            for a, b in zip(ours[:2], jq[:2], strict=True)
        )
    return [
        (f"stats, {RECORDS:,} records", wall, "5 times as fast as jq"),
        (f"stats, {RECORDS:,} records, CPU time", cpu, ""),
        (f"stats, {RECORDS:,} records, peak memory", f"{ours.megabytes:.0f} MB", "under 300 MB"),
    ]


def measure() -> list[tuple[str, str, str]]:
    """Rows of what was measured, the figure, and its target."""
    if not hasattr(os, "wait4"):
        return [("analysis", "needs os.wait4, which Windows lacks", "")]

    def row(what: str, *command: object) -> tuple[str, str, str]:
        timing = timed(*command)
        return what, f"{timing.cpu:.2f} s of CPU, {timing.megabytes:.0f} MB", ""

    with tempfile.TemporaryDirectory() as scratch:
        large, small = Path(scratch, "large.jsonl"), Path(scratch, "small.jsonl")
        write_records(large, RECORDS)
        write_records(small, 4_000)
        rows = _against_jq(large)
        for command in ("stats", "findings"):
            rows.append(row(f"{command}, 200 runs", *COMMAND, command, small))
        for words in (["stats", "--by", "prompt_id", "--csv"], ["findings"], ["stalled"]):
            rows.append(row(f"{' '.join(words)}, {RECORDS:,} records", *COMMAND, words[0], large, *words[1:]))
        for turns in (10, 300):
            folder = Path(scratch, f"turns-{turns}")
            # In a process of its own: a child starts with the peak memory of its parent.
            subprocess.run([sys.executable, __file__, str(folder), str(turns)], check=True)
            rows.append(row(f"diff, {turns} turns", *COMMAND, "diff", "--dir", folder))
            rows.append(
                row(f"load_run with every prompt, {turns} turns", sys.executable, "-c", _LOAD, folder)
            )
    return rows


if __name__ == "__main__":
    if len(sys.argv) == 3:
        write_two_runs(sys.argv[1], int(sys.argv[2]))
    else:
        for what, figure, target in measure():
            print(f"{what:50} {figure:42} {target}")
