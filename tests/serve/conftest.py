import pytest


@pytest.fixture
def start_server(tmp_path):
    """Starts the real command on a free loopback port. All of one test's servers share a folder."""
    from serve.serving import Server  # It skips the test if the extra is not installed.

    servers = []

    def start(*words, **options):
        servers.append(Server(tmp_path / "served", tmp_path / f"log{len(servers)}", *words, **options))
        return servers[-1].wait_until_ready()

    yield start
    for server in servers:
        server.kill()
        assert "Traceback" not in server.stderr()


@pytest.fixture
def server(start_server):
    return start_server()
