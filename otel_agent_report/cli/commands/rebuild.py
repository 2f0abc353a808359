"""Write the reports of runs whose process was killed, and redraw every page and the index.

Everything comes from each run's journal, with the options that the run was recorded under.
It is safe beside running writers, and never repeats a record.
"""

import argparse
import os
from collections.abc import Iterator

from ..._format import plural
from ...prices import price_table
from ...recorder.index import index_path
from ...recorder.maintenance import rebuild
from ...store.folder import JOURNAL, PAGE, REPORT, Folder
from ..flags import PRICES_HELP, add_folder_argument
from ..inputs import existing_folder
from ..printing import warn
from ..progress import progress

EXAMPLE = "otel-agent-report rebuild report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_folder_argument(parser)
    parser.add_argument("--prices", metavar="FILE|auto", help=f"{PRICES_HELP}; the new costs are stored")


def run(arguments: argparse.Namespace) -> int:
    folder = existing_folder(arguments)
    run_ids = folder.runs_with_journals()
    with progress("Rebuilding", len(run_ids)) as update:

        def counted() -> Iterator[str]:
            for done, run_id in enumerate(run_ids):
                update(done)
                yield run_id

        rows = rebuild(folder, counted(), warn, price_table(arguments.prices))
    interrupted = sum(row["outcome"] == "interrupted" for row in rows)
    aside = f", {interrupted:,} interrupted" if interrupted else ""
    print(f"Rebuilt {plural(len(rows), 'run')}{aside}: {index_path(folder)}")
    if left := sum(_lacks_journal(folder, name) for name in set(folder.run_names()).difference(run_ids)):
        warn(f"Left as they were: {plural(left, 'run')} with no journal, which is a hidden file.")
    return 0


def _lacks_journal(folder: Folder, run_id: str) -> bool:
    """A run that has just begun has its journal before any other file."""
    has_journal, *has_others = (
        os.path.exists(folder.run_file(run_id, name)) for name in (JOURNAL, REPORT, PAGE)
    )
    return not has_journal and any(has_others)
