import gc
import logging
import os

import pytest

pytest.register_assert_rewrite("support", "corpus")

from support import ROOT, App  # noqa: E402

from otel_agent_report import _log  # noqa: E402

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Each subprocess would compile the package again.
gc.set_threshold(200_000)  # With the frameworks imported, collecting takes much of a test's time.


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)


@pytest.fixture
def quick_start(monkeypatch):
    """For a test that imports frameworks or makes their clients, in this process or in its children."""
    folder = str(ROOT / "tests" / "quick_start")
    monkeypatch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", folder)  # Otherwise each client loads all the system's certificates.


class _Collector(logging.Handler):
    def __init__(self):
        super().__init__()
        self.messages = []

    def emit(self, record):
        self.messages.append(record.getMessage())


@pytest.fixture(autouse=True)
def notices_logged():
    """The library's warnings. It swallows its own faults, so a test fails on any that it did not clear."""
    collector = _Collector()
    _log._said.clear()
    _log.logger.addHandler(collector)
    yield collector.messages
    _log.logger.removeHandler(collector)
    assert collector.messages == []


@pytest.fixture
def make_app(tmp_path, notices_logged):
    """Makes applications with a real provider; `way` is "processor", "batch" or "simple"."""
    apps = []

    def make(way="processor", **options):
        options.setdefault("dir", tmp_path / f"report{len(apps) or ''}")
        apps.append(App(way, **options))
        return apps[-1]

    yield make
    for app in apps:
        app.provider.shutdown()


@pytest.fixture
def app(make_app):
    return make_app()
