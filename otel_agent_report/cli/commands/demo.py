"""Record a few agent runs to look at, with no key and no network.

The models, their prices and the clock are scripted. The step helpers and the recording are the real ones.
"""

import argparse

from ..failure import CannotRun
from ..flags import add_option_flags, options_from

EXAMPLE = "otel-agent-report demo\notel-agent-report demo --dir /tmp/demo --log"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_option_flags(parser)


def run(arguments: argparse.Namespace) -> int:
    from pathlib import Path

    from ...recorder.index import index_path
    from ...store.folder import Folder
    from ..demo.recording import SCENARIOS, record

    options = options_from(arguments)
    if not record(options):
        raise CannotRun(f"the runs could not be written to {options.dir}")
    print(f"Recorded {len(SCENARIOS)} runs. The models are scripted, and their prices are made up.\n")
    for _, _, name, summary in reversed(SCENARIOS):
        print(f"  {name:<22}{summary}")
    if options.dir is not None and options.format == "json":
        print(f"\nThe reports are in {options.dir}")
    elif options.dir is not None:
        print(f"\nOpen {Path(index_path(Folder(options.dir))).as_uri()}")
    return 0
