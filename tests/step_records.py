"""Step records as another program would write them, for the tests of the commands that read them."""

import contextlib
import io
import json
import subprocess
from datetime import UTC, datetime, timedelta
from unittest import mock

from otel_agent_report.cli.main import main

START = datetime(2027, 3, 5, 14, tzinfo=UTC)


class Log:
    """Appends calls one after another. `at=` puts one at that millisecond of its run instead."""

    def __init__(self):
        self.records = []
        self.runs = 0
        self.run()

    def run(self, name=None, *, day=0, **fields):
        self.runs += 1
        self.start, self.clock = START + timedelta(days=day, minutes=self.runs), 0
        self.fields = {"session_id": "s", "prompt_id": name or f"run-{self.runs}", **fields}
        return self

    def add(self, ms, at=None, **fields):
        start = self.clock if at is None else at
        self.clock = max(self.clock, start + ms + 5)
        ts = (self.start + timedelta(milliseconds=start)).isoformat(timespec="milliseconds")[:-6] + "Z"
        step = {"ts": ts, **self.fields, "duration_ms": ms, "step_id": f"s{len(self.records)}", **fields}
        self.records.append({name: value for name, value in step.items() if value is not None})
        return self

    def model(self, tokens=4000, ms=1000, **fields):
        usage = {"input_tokens": tokens - 100, "output_tokens": 100} if tokens else {}
        return self.add(ms, **{"type": "model_call", "model": "m", **usage, **fields})

    def tool(self, name, ms=100, **fields):
        return self.add(ms, type="tool_call", tool=name, **fields)

    def text(self):
        return "".join(json.dumps(record) + "\n" for record in self.records)

    def save(self, path):
        path.write_text(self.text(), encoding="utf-8")
        return path


def command(*words, input="", cwd="."):
    """Run a command in this process, which is far quicker than `run_command`."""
    stdin, stdout, stderr = io.TextIOWrapper(io.BytesIO(input.encode())), _Output(), _Output()
    with contextlib.chdir(cwd), mock.patch.multiple("sys", stdin=stdin, stdout=stdout, stderr=stderr):
        try:
            code = main(list(map(str, words)))
        except SystemExit as stop:
            code = stop.code
    return subprocess.CompletedProcess(words, code, stdout.getvalue(), stderr.getvalue())


class _Output(io.StringIO):
    encoding = "utf-8"


def answer(*words, code=0, **options):
    """What a command prints with --json."""
    done = command(*words, "--json", **options)
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


def refusal(*words, **options):
    """The message of a command that cannot run."""
    done = command(*words, **options)
    assert (done.returncode, done.stdout) == (2, "") and "Traceback" not in done.stderr
    return done.stderr
