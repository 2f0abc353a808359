"""Starting the server, and access control. Every request goes to this test's own server on loopback."""

import re
import socket
import subprocess
import sys

import pytest
from serve.serving import PROTOBUF, encoded, posix_only, run_id, small_run
from support import socket_of_nobody

from otel_agent_report._peer import is_own_socket
from otel_agent_report.cli.main import main
from otel_agent_report.serve.server import url_of

TOKEN = "correct+horse/battery=staple"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
PAGES = ["/", "/live", "/latest", *(f"/{run_id(1)}/{name}" for name in ("", "report.json", "live"))]


def test_foreign_hosts_and_origins_are_refused(server):
    server.send(*small_run(1))
    hosts = ["other.example", f"other.example:{server.port}", "localhost.example", "127.0.0.1.example", ""]
    origins = ["http://other.example", "null", "http://127.0.0.1:1", f"{server.url}.example", ""]
    for headers in [*({"Host": host} for host in hosts), *({"Origin": origin} for origin in origins)]:
        assert {server.get(path, headers).status for path in PAGES} == {403}, headers
        assert server.post(encoded(*small_run(2)), PROTOBUF | headers).status == 403
        assert server.ask("OPTIONS", "/v1/traces", None, headers).status == 403
    assert server.report()["runId"] == run_id(1)


def test_every_name_of_loopback_is_let_in(server):
    for host in ("localhost", "LOCALHOST:4318", "127.0.0.1:9", "[::1]:4318"):  # A tunnel has its own port.
        answer = server.get("/live", {"Host": host, "Origin": f"http://{host}"})
        assert answer.status == 200
        assert answer.headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert "Access-Control-Allow-Origin" not in answer.headers


def test_another_user_can_send_but_not_read_without_a_token(start_server):
    def ask_as_nobody(server, method, path, body=None, headers=()):
        with socket_of_nobody() as own, server.connect() as connection:
            own.connect(("127.0.0.1", server.port))
            connection.sock = own
            connection.request(method, path, body, dict(headers))
            return connection.getresponse().status

    server, body = start_server(), encoded(*small_run(2))
    server.send(*small_run(1))
    assert {ask_as_nobody(server, "GET", path) for path in [*PAGES, "/stats", "/search?text=book"]} == {403}
    assert ask_as_nobody(server, "POST", "/v1/traces", body, PROTOBUF) == 200
    assert {ask_as_nobody(server, "POST", path, b"") for path in [*PAGES, "/search?text=book"]} == {405}
    assert ask_as_nobody(start_server("--token", TOKEN), "GET", "/live", None, BEARER) == 200


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux names a socket's owner")
def test_only_an_open_connection_has_an_owner():
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.socket(socket.AF_INET6) as client:
        address = listener.getsockname()
        client.connect(("::ffff:127.0.0.1", address[1]))  # As Java connects.
        accepted, peer = listener.accept()
        with accepted:
            assert is_own_socket(peer, address)
            assert not is_own_socket(address, ("127.0.0.1", 9))  # Only the listener has this end.
            client.close()
            assert not is_own_socket(peer, address)


def test_where_users_cannot_be_told_apart_only_readers_need_the_printed_link(start_server):
    server = start_server(knows_users=False)
    server.send(*small_run())
    assert {server.get(path).status for path in PAGES} == {401}
    assert server.post(b"", PROTOBUF | {"Host": "other.example"}).status == 403
    cookie = server.get(re.search(r"/latest\S+", server.stdout())[0]).headers["Set-Cookie"]
    assert server.get("/live", {"Cookie": cookie.partition(";")[0]}).json()["newest"] == run_id(1)


def test_a_grpc_sender_is_told_which_protocol_to_use(start_server):
    server = start_server("--token", TOKEN)
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        connection.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        connection.recv(1024)
    for said in (server.stdout(), server.stderr()):
        assert "OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf" in said
    assert "token" not in server.stderr()


@posix_only
def test_nothing_but_pages_and_reports_is_served(server, make_app, tmp_path):
    server.send(*small_run(1))
    elsewhere = make_app().send(*small_run(2), *small_run(3))
    assert len(elsewhere.reports()) == 2
    (tmp_path / "private.txt").write_text("private")
    (server.path / "notes.txt").write_text("private")
    (server.path / run_id(2)).symlink_to(elsewhere.path / run_id(2))
    (server.path / run_id(3)).mkdir()
    (server.path / run_id(3) / ".journal").symlink_to(elsewhere.path / run_id(3) / ".journal")
    (server.path / run_id(3) / "report.json").symlink_to(elsewhere.path / run_id(3) / "report.json")
    for path in [
        "/../private.txt",
        "/%2e%2e/private.txt",
        "/../index.html",
        "/%00/index.html",
        f"/..%2freport%2f{run_id(2)}/report.json",
        f"/{run_id(1)}/../../private.txt",
        f"/{run_id(1)}/.journal",
        f"/{run_id(1)}-{'1' * 5000}/report.json",
        "/.agent-report/runs",
        "/notes.txt/",
        f"/{run_id(2)}/report.json",
        f"/{run_id(3)}/index.html",
    ]:
        assert server.get(path).status == 404, path
    assert server.get("/notes.txt").status == 404
    assert server.get(f"/{run_id(1)}/report.json").json() == server.reports()[0]


def test_a_token_is_needed_for_reading_and_for_sending(start_server):
    server = start_server(env={"OTEL_AGENT_REPORT_TOKEN": TOKEN})
    body = encoded(*small_run())
    for wrong in ("", "Bearer", "Bearer wrong", f"Basic {TOKEN}", f"Bearer {TOKEN}x", "Bearer é"):
        answer = server.post(body, PROTOBUF | {"Authorization": wrong})
        assert (answer.status, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert server.reports() == []
    assert server.post(body, PROTOBUF | BEARER | {"Host": "reports.example:4318"}).status == 200
    assert server.post(body, PROTOBUF | BEARER | {"Origin": "http://other.example"}).status == 403
    assert {server.get(path + query).status for path in PAGES for query in ("", "?token=", "?token=x")} == {
        401
    }
    assert {server.get(path, BEARER).status for path in PAGES} == {200, 302}
    assert TOKEN not in server.stderr()
    assert TOKEN.encode() not in server.all_bytes()


def test_the_printed_link_gives_a_cookie_that_can_only_read(start_server):
    server = start_server("--token", TOKEN)
    query = re.search(r"/latest(\S+)", server.stdout())[1]
    answer = server.get(f"/latest{query}&a=b")
    assert (answer.status, answer.headers["Location"]) == (303, "/latest?a=b")
    assert server.get(f"/%2fother.example/{query}").headers["Location"] == "/other.example/"
    cookie = answer.headers["Set-Cookie"]
    assert "HttpOnly" in cookie and "horse" not in cookie
    headers = {"Cookie": cookie.partition(";")[0]}
    assert server.get("/live", headers).status == 200
    assert server.get("/live", {"Cookie": headers["Cookie"] + "0"}).status == 401
    assert server.post(encoded(*small_run()), PROTOBUF | headers, f"/v1/traces{query}").status == 401


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--host", "0.0.0.0"], "needs a token"),
        (["--host", "::"], "needs a token"),
        (["--token", "short"], "at least 16"),
        (["--token", ""], "at least 16"),
        (["--port", "70000"], "from 0 to 65535"),
        (["--format", "pdf"], "'html', 'json', 'both'"),
    ],
)
def test_refusals_to_start(words, cause, tmp_path, capsys):
    with pytest.raises(SystemExit, match="2"):
        sys.exit(main(["serve", "--dir", str(tmp_path / "report"), "--port", "0", *words]))
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "report").exists()


def test_a_busy_port_is_named(tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert main(["serve", "--dir", str(tmp_path), "--port", str(port)]) == 2
    assert f"port {port} is in use" in capsys.readouterr().err


def test_the_port_is_free_again_at_once_and_answers_as_localhost(start_server):
    first = start_server()
    first.send(*small_run())
    first.kill()
    second = start_server(port=first.port)
    assert second.get("/live").json()["newest"] == run_id(1)
    socket.create_connection(("localhost", second.port)).close()


def test_without_the_extra(tmp_path):
    def run(*words):
        code = (
            "import sys; sys.modules.update(starlette=None, uvicorn=None, google=None);"
            "from otel_agent_report.cli.main import main; sys.exit(main())"
        )
        return subprocess.run([sys.executable, "-c", code, "serve", *words], capture_output=True, text=True)

    assert "--port" in run("--help").stdout
    result = run("--dir", tmp_path, "--port", "0")
    assert result.returncode == 2
    assert 'pip install ".[serve]"' in result.stderr


def test_printed_addresses():
    assert url_of("::1", 80) == "http://[::1]:80"
    assert url_of("0.0.0.0", 80) == url_of("::", 80) == f"http://{socket.gethostname()}:80"
