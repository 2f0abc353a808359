"""Copy the latest failed run to one file that opens anywhere: `python share_run.py [FILE]`."""

import shutil
import sys

from otel_agent_report import load_runs

failed = [run for run in load_runs("report") if run.outcome == "failed"]
if not failed:
    sys.exit("No run in report/ has failed. failing_graph.py makes one.")
print(shutil.copyfile(failed[-1].path / "index.html", sys.argv[1] if sys.argv[1:] else "failed-run.html"))
