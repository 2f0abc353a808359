"""Open a run's page in the browser, and print its address."""

import argparse
import os
import webbrowser
from pathlib import Path

from ...analysis import Source
from ...analysis.open_run import page_of
from ...options import default_dir
from ...recorder.index import index_path
from .. import flags
from ..inputs import chosen_runs
from ..printing import print_json, warn

EXAMPLE = """otel-agent-report open
otel-agent-report open 4bf92f35
otel-agent-report open --index"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "name", nargs="?", metavar="RUN", help="the start of a run's id, or a path (default: the latest)"
    )
    flags.add_dir_flag(parser)
    parser.add_argument("--index", action="store_true", help="open the list of all runs")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    flags.add_selection_flags(parser)
    flags.add_output_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    if arguments.index:
        source = Source(arguments.name or arguments.dir or default_dir(), on_problem=warn)
        if not source.folders or not (page := Path(index_path(source.folders[0]))).is_file():
            raise ValueError(f"{source.paths[0]} has no index page")
    elif arguments.name and os.path.isfile(arguments.name):
        page = page_of(arguments.name)
    else:
        page = page_of(chosen_runs(arguments, [arguments.name])[0])
    if arguments.json:
        print_json({"url": page.as_uri()})
    else:
        print(page.as_uri(), flush=True)
    if not arguments.no_browser and not webbrowser.open(page.as_uri()):
        warn("No browser could be started; open the address by hand.")
    return 0
