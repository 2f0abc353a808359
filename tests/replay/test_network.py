"""Nothing leaves the machine. The tests run in a network namespace that has a stand-in and no route out."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest
from replay import programs
from replay.programs import PROGRAMS, ran
from replay.replaying import ask, record, says, script, user
from support import ROOT, run_command

from otel_agent_report import load_run, replay

ADDRESS, NAME = "192.0.2.1", "provider.test"
HI = [user("Hi")]
IS_INSIDE = "REPLAY_TEST_NAMESPACE" in os.environ
inside = pytest.mark.skipif(not IS_INSIDE, reason="runs in the namespace")


@pytest.mark.skipif(IS_INSIDE, reason="makes the namespace")
def test_in_a_namespace(tmp_path):
    (hosts := tmp_path / "hosts").write_text(f"127.0.0.1 localhost\n{ADDRESS} {NAME}\n")
    setup = (
        f'ip link set lo up && ip address add {ADDRESS} dev lo && mount --bind "$0" /etc/hosts && exec "$@"'
    )
    enter = ["unshare", "-rnm", "sh", "-c", setup, hosts]
    if not shutil.which("unshare") or subprocess.run([*enter, "true"], capture_output=True).returncode:
        pytest.skip("needs network namespaces")
    if not all(map(find_spec, [*PROGRAMS, "aiohttp", "httpx", "requests"])):
        pytest.skip("needs the frameworks")
    done = subprocess.run(
        [
            *enter,
            sys.executable,
            "-m",
            "pytest",
            "-q",
            "--tb=short",
            "--basetemp",
            tmp_path / "inside",
            __file__,
        ],
        cwd=ROOT,
        env=os.environ | {"REPLAY_TEST_NAMESPACE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0 and " passed" in done.stdout, done.stdout


@pytest.fixture
def provider(scripted):
    """The scripted model at an address that is not loopback. `keys` has one entry for each request."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_POST(self):
            server.keys.append(self.headers.get("Authorization"))
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = scripted.respond(self.path, body, None)
            data = answer.body if answer.status == 200 else b"{}"
            self.send_response(200 if self.path == "/mail" else answer.status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST

        def log_message(self, *_):
            pass

    scripted.ledger["refused"] = 1
    with ThreadingHTTPServer((ADDRESS, 0), Handler) as server:
        server.keys, server.host = [], f"{NAME}:{server.server_port}"
        server.url = f"http://{server.host}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@inside
def test_each_framework_replays_and_goes_live(provider, app, tmp_path):
    answers, runs = [], []
    for program in PROGRAMS.values():
        answers.append(program(provider.url, provider=app.provider))
        runs.append(load_run(app.path))
    provider.keys.clear()
    ran.clear()
    command = [sys.executable, programs.__file__, provider.url, *PROGRAMS]
    done = run_command("replay", *(run.path for run in runs), "--strict", "--", *command, cwd=tmp_path)
    assert (done.returncode, done.stdout.splitlines(), provider.keys) == (0, [*answers, "ran: []"], []), (
        done.stderr
    )

    for program, run, answer in zip(PROGRAMS.values(), runs, answers, strict=True):
        with replay(run, live_from=2) as model:
            assert program(provider.url, provider=app.provider) == answer
        assert (len(model.replayed), provider.keys, ran) == (1, ["Bearer real-key"] * 2, [])
        provider.keys.clear()


def posters():
    """Each client as a function from a URL and a body to the parsed answer."""
    import aiohttp
    import httpx
    import httpx2
    import requests

    async def with_aiohttp(url, body):
        async with aiohttp.ClientSession(trust_env=True) as session, session.post(url, json=body) as response:
            return await response.json()

    async def with_async_httpx(url, body):
        async with httpx2.AsyncClient() as client:
            return (await client.post(url, json=body)).json()

    def with_urllib(url, body):
        with urllib.request.build_opener().open(url, json.dumps(body).encode()) as response:
            return json.load(response)

    return [
        lambda url, body: httpx.post(url, json=body).json(),
        lambda url, body: asyncio.run(with_async_httpx(url, body)),
        lambda url, body: requests.post(url, json=body).json(),
        lambda url, body: asyncio.run(with_aiohttp(url, body)),
        with_urllib,
    ]


@inside
@pytest.mark.parametrize("client", range(5))
def test_a_client_is_played_back_refused_allowed_or_live(provider, scripted, app, client):
    post, run = posters()[client], record(app, [(HI, says("Hello"))])
    model_url, mail = f"{provider.url}/deployments/d/chat/completions?v=1", f"http://{provider.host}/mail"

    def answer():
        return post(model_url, {"messages": HI})["choices"][0]["message"]["content"]

    def assert_refused(url, body):
        with pytest.raises(Exception, match=f"--allow-host {provider.host}"):
            post(url, body)

    with replay(run, allow_hosts=f"{NAME}:1") as model:
        assert answer() == "Hello"
        assert_refused(mail, {})
        assert_refused(f"{provider.url}/messages", {"messages": ["to Ann"]})
    assert provider.keys == [] and f"A connection to {provider.host} was refused" in model.cautions[0]
    with replay(run, allow_hosts=[provider.host]):
        assert (answer(), post(mail, {}), len(provider.keys)) == ("Hello", {}, 1)
    script(scripted, "Live.")
    with replay(run, live_from=1):
        assert answer() == "Live."
        assert_refused(mail, {})
    assert (post(mail, {}), len(provider.keys)) == ({}, 3)


@inside
def test_uvloop_is_refused_or_allowed(provider, app):
    uvloop = pytest.importorskip("uvloop")
    run = record(app, [(HI, says("Hello"))])

    async def connect():
        _, writer = await asyncio.open_connection(*provider.server_address)
        writer.close()

    with replay(run), pytest.raises(ConnectionRefusedError, match="--allow-host"):
        ask(HI)
        uvloop.run(connect())
    with replay(run, allow_hosts=ADDRESS) as model:
        ask(HI, model.url)
        uvloop.run(connect())


@inside
def test_sockets_and_a_connection_from_before(provider, app):
    import httpx

    port, run = provider.server_port, record(app, [(HI, says("Hello"))])

    async def with_asyncio():
        (await asyncio.open_connection(NAME, port))[1].close()

    def with_socket(kind, use):
        with socket.socket(type=kind) as opened:
            use(opened)

    ways = [
        lambda: socket.create_connection((NAME, port)).close(),
        lambda: socket.gethostbyname(NAME),
        lambda: asyncio.run(with_asyncio()),
        lambda: with_socket(socket.SOCK_STREAM, lambda each: each.connect((ADDRESS, port))),
        lambda: with_socket(socket.SOCK_DGRAM, lambda each: each.sendto(b"x", (ADDRESS, port))),
    ]
    with httpx.Client() as pooled:
        pooled.get(f"http://{provider.host}/mail")
        with replay(run):
            ask(HI)
            for way in (*ways, lambda: pooled.get(f"http://{provider.host}/mail")):
                with pytest.raises(Exception, match="--allow-host"):
                    way()
    with replay(run, allow_hosts=NAME) as model:
        ask(HI, model.url)
        for way in ways:
            way()
    assert len(provider.keys) == 1


@inside
def test_child_processes(provider, app):
    url, run = f"http://{provider.host}/mail", record(app, [(HI, says("Hello"))])
    connect = f"import socket; socket.create_connection(({NAME!r}, {provider.server_port}))"
    commands = [["curl", "-sSf", url], ["node", "-e", f"fetch({url!r})"], [sys.executable, "-c", connect]]
    commands = [command for command in commands if shutil.which(command[0])]
    for hosts in ([], [NAME]):
        with replay(run, allow_hosts=hosts) as model:
            ask(HI, model.url)
            for command in commands:
                done = subprocess.run(command, capture_output=True, text=True)
                assert (done.returncode == 0) == bool(hosts), done.stderr
                assert hosts or "403" in done.stderr or "--allow-host" in done.stderr, done.stderr
        assert len(provider.keys) == (len(commands) - 1 if hosts else 0)


def test_a_transport_that_uses_no_network_is_left_alone(app):
    httpx = pytest.importorskip("httpx")
    client = httpx.Client(transport=httpx.MockTransport(lambda _: httpx.Response(200, text="own")))
    with replay(record(app, [(HI, says("Hello"))])):
        ask(HI)
        assert client.post("http://app.test/messages", json={"model": "m", "messages": HI}).text == "own"


def test_a_host_is_no_url(app):
    with (
        pytest.raises(ValueError, match="HOST or HOST:PORT"),
        replay(record(app, [(HI, says("Hello"))]), allow_hosts="https://db.test/"),
    ):
        pass
