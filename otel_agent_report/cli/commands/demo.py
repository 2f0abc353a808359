"""Record a few agent runs to look at, with no key and no network.

The models, their prices and the clock are scripted. The step helpers and the recording are the real ones.
The runs go to demo-report/, so that their made-up costs are never added to real ones.
"""

import argparse
from pathlib import Path
from shlex import quote

from ...load.runs import current_rows
from ...recorder.index import index_path
from ...store.folder import Folder
from ..demo.recording import SCENARIOS, SERVICE, record
from ..flags import add_option_flags, options_from
from ..printing import warn

EXAMPLE = "otel-agent-report demo\notel-agent-report demo --dir /tmp/demo --log"
_FOLDER = "demo-report"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option_flags(parser, default_dir=_FOLDER)
    parser.set_defaults(dir=_FOLDER)  # Not OTEL_AGENT_REPORT_DIR, which is where real runs go.


def run(arguments: argparse.Namespace) -> int:
    options = options_from(arguments)
    earlier = current_rows(Folder(options.dir), warn) if options.dir and Path(options.dir).is_dir() else []
    if any(row.get("service") != SERVICE for row in earlier):
        raise ValueError(
            f"{options.dir} holds real runs, and the demo's costs are made up; give another --dir"
        )
    if not record(options):
        raise ValueError(f"the runs could not be written to {options.dir}")
    print(f"Recorded {len(SCENARIOS)} runs. The models are scripted, and their prices are made up.\n")
    for _, _, name, summary in reversed(SCENARIOS):
        print(f"  {name:<22}{summary}")
    if options.dir is not None:
        print(f"\nTry: otel-agent-report findings {quote(arguments.dir)}")
    if options.dir is not None and options.format == "json":
        print(f"The reports are in {options.dir}")
    elif options.dir is not None:
        print(f"Open {Path(index_path(Folder(options.dir))).as_uri()}")
    return 0
