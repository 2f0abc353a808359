import pytest
from step_records import Log
from support import run_command


@pytest.fixture
def log():
    return Log()


@pytest.fixture
def saved(log, tmp_path):
    """Writes the log and gives its path."""
    return lambda: log.save(tmp_path / "steps.jsonl")


@pytest.fixture(scope="session")
def demo_folder(tmp_path_factory):
    """Tests only read it."""
    folder = tmp_path_factory.mktemp("demo") / "report"
    assert run_command("demo", "--dir", folder).returncode == 0
    return folder
