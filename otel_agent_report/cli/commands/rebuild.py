"""Write the reports of runs whose process was killed, and redraw every page and the index.

Everything comes from each run's journal, with the options that the run was recorded under.
It is safe beside running writers, and never repeats a record.
"""

import argparse
from collections.abc import Iterator

from ..flags import default_dir, existing_folder, warn

EXAMPLE = "otel-agent-report rebuild report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("dir", nargs="?", metavar="DIR", help="the report folder (default: report)")
    parser.add_argument("--dir", dest="dir_flag", help=argparse.SUPPRESS)
    parser.add_argument("--prices", metavar="FILE", help="a TOML price file; the new costs are stored")


def run(arguments: argparse.Namespace) -> int:
    from ..._format import plural
    from ...prices import price_table
    from ...recorder.index import index_path
    from ...recorder.maintenance import rebuild
    from ..progress import progress

    folder = existing_folder(arguments.dir or arguments.dir_flag or default_dir())
    run_ids = folder.run_ids()
    with progress("Rebuilding", len(run_ids)) as update:

        def counted() -> Iterator[str]:
            for done, run_id in enumerate(run_ids):
                update(done)
                yield run_id

        rows = rebuild(folder, counted(), warn, price_table(arguments.prices))
    interrupted = sum(row["outcome"] == "interrupted" for row in rows)
    aside = f", {interrupted:,} interrupted" if interrupted else ""
    print(f"Rebuilt {plural(len(rows), 'run')}{aside}: {index_path(folder)}")
    return 0
