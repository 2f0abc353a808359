"""Flags and arguments that several commands share."""

import argparse
import os
import sys
from typing import TYPE_CHECKING, Any

from .failure import CannotRun

if TYPE_CHECKING:
    from ..options import Options
    from ..store.folder import Folder


def default_dir() -> str:
    return os.environ.get("OTEL_AGENT_REPORT_DIR", "").strip() or "report"


def existing_folder(path: str) -> "Folder":
    """The report folder at *path*; raises CannotRun if it is not one."""
    from ..store.folder import Folder

    folder = Folder(path)
    if not (os.path.isdir(folder.state) or folder.run_ids()):
        raise CannotRun(
            f"{path} is not a report folder" if os.path.exists(path) else f"there is no folder {path}"
        )
    return folder


def warn(message: str) -> None:
    from .._format import inert

    print(inert(message), file=sys.stderr)


def add_option_flags(parser: argparse.ArgumentParser, default_dir: str = "report") -> None:
    """The library's options. Each falls back on its environment variable, then on its default."""
    group = parser.add_argument_group("report options (each also OTEL_AGENT_REPORT_<NAME>)")
    switch: dict[str, Any] = {"nargs": "?", "const": "true"}
    group.add_argument("--dir", help=f"the report folder (default: {default_dir})")
    group.add_argument("--format", metavar="html|json|both", help="the files of each run (default: both)")
    group.add_argument("--content", metavar="true|false", help="keep prompts, replies and tool I/O")
    group.add_argument("--records", metavar="true|false|content", help="write step records")
    group.add_argument("--redact", metavar="true|false", help="mask known secrets")
    group.add_argument("--log", metavar="true|false|verbose", help="print each run's tree", **switch)
    group.add_argument("--prices", metavar="FILE", help="a TOML price file")
    group.add_argument("--pauses", metavar="NAMES", help="more exception names that mean paused, not failed")
    for name in ("content", "records", "redact"):
        group.add_argument(
            f"--no-{name}", dest=name, action="store_const", const="false", help=f"--{name} false"
        )


def options_from(arguments: argparse.Namespace) -> "Options":
    from ..options import OptionArguments, resolve_options

    given = {
        name: value for name in OptionArguments.__optional_keys__ if (value := getattr(arguments, name, None))
    }
    return resolve_options(**{**given, "quiet": True})
