"""Write reports from files of spans and log records.

It reads OTLP (JSON or binary), the JSON of Jaeger, Tempo, Langfuse, LangSmith, Phoenix, MLflow, ClickHouse
and CloudWatch, lists of spans, and console output, compressed or not. Importing twice changes nothing.
"""

import argparse
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial

from ..._format import plural
from ...ingest.files import read_file
from ...recorder.flush_mode import FlushMode
from ...recorder.maintenance import recover
from ...recorder.recorder import Recorder
from ...store.folder import Folder
from ..flags import add_option_flags, options_from
from ..printing import warn
from ..progress import progress

EXAMPLE = "otel-agent-report import spans.jsonl logs.jsonl.gz --dir report --prices prices.toml"
_COMMIT_BYTES = 16 * 2**20
_COMMIT_ITEMS = 2_000
_MAX_SKIPPED_SHOWN = 5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a file, a folder, or - for standard input")
    add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    paths = [path for given in arguments.files for path in _files_in(given)]
    sizes = [0 if path == "-" else os.path.getsize(path) for path in paths]
    recorder = Recorder(options, importing=True)
    skipped, done = [], 0
    zoneless: list[str] = []
    try:
        with progress("Importing", sum(sizes) or None) as update:
            for path, size in zip(paths, sizes, strict=True):
                found, problems = _import_file(path, recorder, done, update, partial(zoneless.append, path))
                done += size
                if not found:
                    skipped.append(problems[0] if problems else f"{path} holds no spans")
                for problem in problems if found else ():
                    warn(problem)
    finally:
        with progress("Writing reports", recorder.run_count) as update:
            recorder.close(on_progress=update)
    if recorder.failure is not None:
        raise recorder.failure
    if recorder.folder is not None:
        recover(recorder.folder, warn)  # An earlier import of these files may have been killed.
    if zoneless:
        where = _named(zoneless[0]) if len(zoneless) == 1 else plural(len(zoneless), "file")
        warn(f"times with no zone in {where} were taken as UTC")
    if len(skipped) == len(paths) <= 1:
        raise ValueError(skipped[0] if skipped else "the folder holds no files")
    for problem in skipped[:_MAX_SKIPPED_SHOWN]:
        warn(problem)
    if len(skipped) > _MAX_SKIPPED_SHOWN:
        warn(f"{len(skipped) - _MAX_SKIPPED_SHOWN:,} more files hold no spans")
    if len(skipped) == len(paths):
        raise ValueError("nothing was imported")
    if recorder.refused_count:
        raise ValueError(f"{plural(recorder.refused_count, 'run')} could not be written")
    if recorder.unchanged_count:
        print(f"{plural(recorder.unchanged_count, 'run')} already there, kept with the earlier options.")
    spans = plural(recorder.spans_seen, "span")
    if recorder.run_count:
        where = f": {recorder.location}" if recorder.location else ""
        print(f"Imported {plural(recorder.run_count, 'run')} from {spans}{where}")
    elif recorder.unchanged_count:
        print("Nothing was new. To import with other options, choose another --dir.")
    elif recorder.spans_seen:
        raise ValueError(f"read {spans}, but none is an agent, model or tool step")
    else:
        print("Read log records but no spans. They will be joined to their spans when those are imported.")
    return 0


def _named(path: str) -> str:
    return "standard input" if path == "-" else path


def _files_in(path: str) -> Iterator[str]:
    if path == "-" or not os.path.isdir(path):
        yield path
        return
    for parent, folders, names in os.walk(path):
        others = (name for name in folders if not os.path.isdir(Folder(os.path.join(parent, name)).state))
        folders[:] = sorted(name for name in others if not name.startswith("."))
        visible = (os.path.join(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from filter(os.path.isfile, visible)


def _import_file(
    path: str,
    recorder: Recorder,
    before: int,
    update: Callable[[float], None],
    on_assumed_utc: Callable[[], None],
) -> tuple[bool, list[str]]:
    """Return whether the file held any span or log record, and what could not be read."""
    found, items, committed, problems = False, 0, 0, []

    def note(line: int, cause: str) -> None:
        problems.append(f"{_named(path)}: {f'line {line}: ' if line else ''}{cause}")

    with nullcontext(sys.stdin.buffer) if path == "-" else open(path, "rb") as stream:
        seekable = stream.seekable()
        for spans, logs in read_file(stream, note, on_assumed_utc):
            found = found or bool(spans or logs)
            recorder.add(spans, logs)
            items += len(spans) + len(logs)
            position = stream.tell() if seekable else 0
            if items >= _COMMIT_ITEMS or position - committed >= _COMMIT_BYTES:
                # Pages and records wait for the end, since a later line or file may add to any run.
                if not recorder.commit(FlushMode.JOURNAL) and recorder.failure is not None:
                    raise recorder.failure
                items, committed = 0, position
                update(before + position)
    return found, problems
