"""Remove runs together with their records and index rows.

With both limits, a run goes only if it is too old and not among the newest.
Running runs, and files that are not ours, always stay. It is safe beside running writers.
"""

import argparse
import errno
import time

from ..._format import one_line, plural
from ..._times import age_seconds, moment_of_ms
from ...analysis.records.source import finish_killed_runs
from ...recorder.pruning import prune, select_for_pruning
from ...store.day_files import day_file_names
from ..flags import add_folder_argument
from ..inputs import existing_folder
from ..printing import warn

EXAMPLE = "otel-agent-report prune --older-than 30d --dry-run"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder_argument(parser)
    parser.add_argument(
        "--older-than", metavar="AGE", help="runs that ended this long ago: 90m, 12h, 30d, 4w"
    )
    parser.add_argument("--keep", type=int, metavar="N", help="keep the newest N runs")
    parser.add_argument("--dry-run", action="store_true", help="list what would go, and remove nothing")


def run(arguments: argparse.Namespace) -> int:
    age = None if arguments.older_than is None else age_seconds(arguments.older_than)
    if age is None and arguments.older_than is not None:
        raise ValueError(
            f"--older-than takes a number and a unit, such as 30d or 12h; got {arguments.older_than!r}"
        )
    if (age is None and arguments.keep is None) or (arguments.keep or 0) < 0:
        raise ValueError("say what to remove, with --older-than 30d or --keep 100")
    folder = existing_folder(arguments)
    before_ms = None if age is None else (time.time() - age) * 1000
    rows = select_for_pruning(folder, ended_before_ms=before_ms, keep=arguments.keep, on_problem=warn)
    if arguments.dry_run:
        for row in rows:
            print(f"{row['id']}  {moment_of_ms(row['startedAt'])[:16]} UTC  {one_line(row['name'], 60)}")
    else:
        try:
            prune(folder, [row["id"] for row in rows], day_file_names(folder))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
            raise ValueError(
                f"removed {plural(len(rows), 'run')}, but the disk is still too full to rewrite the records "
                "and the index. Remove more"
            ) from None
        finish_killed_runs(folder, warn)
    print(f"{'Would remove' if arguments.dry_run else 'Removed'} {plural(len(rows), 'run')}.")
    return 0
