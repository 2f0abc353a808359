"""Write reports from files of spans and log records.

It reads OTLP/JSON in any layout and the SDK console exporter's output, gzipped or not.
Give the spans and the logs of a run together. Importing twice changes nothing.
"""

import argparse
import os
import sys
from contextlib import nullcontext
from functools import partial
from typing import TYPE_CHECKING

from ..failure import CannotRun
from ..flags import add_option_flags, options_from, warn

if TYPE_CHECKING:
    from collections.abc import Callable

    from ...recorder.recorder import Recorder

EXAMPLE = "otel-agent-report import spans.jsonl logs.jsonl.gz --dir report --prices prices.toml"
_COMMIT_BYTES = 16 * 2**20
_COMMIT_ITEMS = 2_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a file, or - for standard input")
    add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from ..._format import plural
    from ...recorder.index import index_path
    from ...recorder.maintenance import recover
    from ...recorder.recorder import Recorder
    from ..progress import progress

    options = options_from(arguments)
    sizes = [0 if path == "-" else os.path.getsize(path) for path in arguments.files]
    recorder = Recorder(options, importing=True)
    empty = []
    try:
        with progress("Importing", sum(sizes) or None) as update:
            for index, path in enumerate(arguments.files):
                if not _import_file(path, recorder, sum(sizes[:index]), update):
                    empty.append(path)
    finally:
        with progress("Writing reports", recorder.run_count) as update:
            recorder.close(on_progress=update)
    if recorder.failure is not None:
        raise recorder.failure
    if recorder.folder is not None:
        recover(recorder.folder, warn)  # An earlier import of these files may have been killed.
    for path in empty:
        warn(f"{path} holds no spans; expected OTLP/JSON or the console exporter's output")
    if len(empty) == len(arguments.files):
        raise CannotRun("nothing was imported")
    if recorder.refused_count:
        raise CannotRun(f"{plural(recorder.refused_count, 'run')} could not be written")
    if recorder.unchanged_count:
        print(f"{plural(recorder.unchanged_count, 'run')} already there, kept with the earlier options.")
    if recorder.run_count:
        folder = recorder.folder
        where = (
            "" if folder is None else f": {folder.path if options.format == 'json' else index_path(folder)}"
        )
        print(
            f"Imported {plural(recorder.run_count, 'run')} from {plural(recorder.spans_seen, 'span')}{where}"
        )
    elif recorder.unchanged_count:
        print("Nothing was new. To import with other options, choose another --dir.")
    elif recorder.spans_seen:
        print(f"Read {plural(recorder.spans_seen, 'span')}, but none is an agent, model or tool step.")
    else:
        print("Read log records but no spans. They will be joined to their spans when those are imported.")
    return 0


def _import_file(path: str, recorder: "Recorder", before: int, update: "Callable[[float], None]") -> bool:
    """Return whether the file held anything."""
    from ...ingest.files import read_file
    from ...recorder.context import JOURNAL_ONLY

    found, items, committed = False, 0, 0
    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
        seekable = stream.seekable()
        for spans, logs in read_file(stream, partial(_report_line, path)):
            found = found or bool(spans or logs)
            recorder.add(spans, logs)
            items += len(spans) + len(logs)
            position = stream.tell() if seekable else 0
            if items >= _COMMIT_ITEMS or position - committed >= _COMMIT_BYTES:
                # Pages and records wait for the end, since a later line or file may add to any run.
                if not recorder.commit(JOURNAL_ONLY) and recorder.failure is not None:
                    raise recorder.failure
                items, committed = 0, position
                update(before + position)
    return found


def _report_line(path: str, line: int, cause: str) -> None:
    warn(f"{'standard input' if path == '-' else path}: line {line}: {cause}")
