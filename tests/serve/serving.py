"""The real `serve` command in another process, and the requests that tests send to it."""

import base64
import http.client
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import pytest
from serve.launch import run_logged
from support import Folder, agent_attributes, chat_attributes, message, span, tool_attributes, wait_until

for module in ("starlette", "uvicorn", "opentelemetry.exporter.otlp.proto.http"):
    pytest.importorskip(module)

from google.protobuf import json_format  # noqa: E402
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans  # noqa: E402
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData  # noqa: E402
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData  # noqa: E402

JSON = {"Content-Type": "application/json"}
PROTOBUF = {"Content-Type": "application/x-protobuf"}
SECRET = "sk-ant-api03-" + "Zq8Lw2Xv5Nb7" * 4
HERE = Path(__file__).parent
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="it needs POSIX signals or links")

# Forking from a process that has done the imports starts a server in milliseconds.
_processes = multiprocessing.get_context("spawn" if sys.platform == "win32" else "forkserver")
multiprocessing.set_forkserver_preload(["pytest", "jinja2", "otel_agent_report.serve.server"])


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class Server(Folder):
    def __init__(self, path, log, *words, port=0, env=None, knows_users=True):
        super().__init__(path)
        self._log = log
        log.mkdir()
        words = list(map(str, ["serve", "--dir", path, "--port", port, *words]))
        arguments = words, os.environ | (env or {}), log, knows_users
        self.process = _processes.Process(target=run_logged, args=arguments)
        self.process.start()

    def wait_until_ready(self):
        wait_until(lambda: "ENDPOINT" in self.stdout() or not self.process.is_alive())
        found = re.search(r"ENDPOINT=(http://127\.0\.0\.1:(\d+))", self.stdout())
        assert found, self.stderr()
        self.url, self.port = found[1], int(found[2])
        return self

    def connect(self):
        return closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60))

    def ask(self, method, path, body=None, headers=None):
        with self.connect() as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        return self.ask("GET", path, None, headers)

    def post(self, body, headers=PROTOBUF, path="/v1/traces"):
        return self.ask("POST", path, body, headers)

    def send(self, *spans):
        assert self.post(encoded(*spans)).status == 200

    def stop(self, number=signal.SIGTERM):
        os.kill(self.process.pid, number)
        self.process.join(60)
        return self.process.exitcode

    def kill(self):
        self.process.kill()
        self.process.join()

    def stdout(self):
        return "".join(file.read_text("utf-8") for file in self._log.glob("stdout"))

    def stderr(self):
        return (self._log / "stderr").read_text("utf-8")


class Agent:
    """slow_agent.py in another process, which takes each step when it is told to."""

    def __init__(self, process):
        self.process = process
        self.run_id = process.stdout.readline().strip()

    def do(self, *commands):
        for command in commands:
            print(command, file=self.process.stdin, flush=True)
            assert self.process.stdout.readline() == "done\n"

    def finish(self):
        self.process.stdin.close()
        assert self.process.wait(60) == 0


@contextmanager
def slow_agent(folder, name="trip"):
    command = [sys.executable, str(HERE / "slow_agent.py"), str(folder), name]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, encoding="utf-8"
    ) as process:
        try:
            yield Agent(process)
        finally:
            process.kill()


def run_id(trace):
    return f"{trace:032x}"


def small_run(trace=1, at=0):
    """A chat and a tool, and last the agent above them."""
    chat = chat_attributes(100, 10, prompt=[message("user", f"Book it. {SECRET}")])
    return [
        span(2, 1, "chat m", at + 1, at + 5, chat, trace=trace),
        span(3, 1, "execute_tool search", at + 6, at + 9, tool_attributes(result="found"), trace=trace),
        span(1, None, "invoke_agent helper", at, at + 10, agent_attributes(), trace=trace),
    ]


def encoded(*spans):
    return encode_spans(spans).SerializeToString()


def as_protobuf(document):
    """An OTLP/JSON request as protobuf, whose own JSON has ids in base64."""
    kind = LogsData if "resourceLogs" in document else TracesData
    document = _with_ids(document, lambda text: base64.b64encode(bytes.fromhex(text)).decode())
    return json_format.ParseDict(document, kind(), ignore_unknown_fields=True).SerializeToString()


def as_json(data):
    """A protobuf message as OTLP/JSON."""
    document = json_format.MessageToDict(data, use_integers_for_enums=True)
    return _with_ids(document, lambda text: base64.b64decode(text).hex())


def _with_ids(value, convert):
    if isinstance(value, dict):
        ids = ("traceId", "spanId", "parentSpanId")
        return {key: convert(item) if key in ids else _with_ids(item, convert) for key, item in value.items()}
    return [_with_ids(item, convert) for item in value] if isinstance(value, list) else value
