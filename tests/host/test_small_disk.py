"""On a real, small file system: we leave the host room, and can always be cleared away."""

import shutil
import subprocess

import pytest
from support import run_program

MOUNT = ["unshare", "-rm", "sh", "-c", 'mkdir disk && mount -t tmpfs -o size=3m none disk && exec "$@"', "sh"]
START = """
    import shutil
    import warnings
    from pathlib import Path
    from otel_agent_report import analysis
    from otel_agent_report.cli.main import main

    def free_share():
        total, _, free = shutil.disk_usage("disk")
        return free / total

    def fill():
        with open("disk/filler", "ab", buffering=0) as file:
            file.write(bytes(2**22))
        assert free_share() == 0

    def record(runs, **options):
        processor = otel_agent_report.install(dir="disk/report", **options)
        for _ in range(runs):
            run(tools=3)
            processor.force_flush()
        return processor

    def counts():
        runs = analysis.list_runs("disk/report")["runs"]
        return len(runs), analysis.stats("disk/report")["total"]["calls"]
"""


@pytest.fixture
def on_small_disk(tmp_path):
    if not shutil.which("unshare") or subprocess.run([*MOUNT, "true"], cwd=tmp_path).returncode:
        pytest.skip("this needs to mount a tmpfs")
    (tmp_path / "disk").rmdir()
    return lambda source: run_program(tmp_path, START + source, before=MOUNT)


def test_we_stop_short_of_the_end_say_so_once_and_go_on_when_there_is_room(on_small_disk):
    source = """
    Path("disk/other").write_bytes(bytes(2_300_000))
    processor = record(12)
    assert 0.05 < free_share() < 0.2 and not processor.force_flush()
    os.remove("disk/other")
    assert processor.force_flush() and counts() == (12, 36)
    """
    (line,) = on_small_disk(source).splitlines()
    assert "nearly full" in line and "otel-agent-report prune" in line and "`keep`" in line


def test_with_keep_a_burst_that_is_larger_than_the_disk_fits(on_small_disk):
    source = """
    processor = record(0, keep=2)
    for _ in range(80):
        run()
    assert processor.force_flush() and counts() == (2, 2)
    """
    assert on_small_disk(source) == ""


def test_prune_and_keep_free_space_with_none_to_start_from(on_small_disk):
    source = """
    record(19).shutdown()
    warnings.filterwarnings("ignore", ".*multi-threaded")  # The writer's thread may not have exited yet.
    if not os.fork():  # A killed run, which there is no room to recover.
        processor = record(0)
        with agent():
            run(tools=3)
            processor.writer.flush(otel_agent_report.recorder.flush_mode.FlushMode.JOURNAL, 30)
            os._exit(0)
    os.wait()
    fill()
    assert main(["prune", "disk/report", "--keep", "11"]) == 0 and counts() == (11, 33)
    assert len(list(Path("disk/report").glob("*/report.json"))) == 11
    fill()
    assert record(1, keep=2).force_flush() and counts() == (2, 6)
    """
    (line,) = on_small_disk(source).splitlines()
    assert "nearly full" in line
