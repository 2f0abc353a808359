"""What the commands that read runs share: their flags and their input."""

import argparse
import gc
import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from .failure import CannotRun
from .flags import default_dir, warn

if TYPE_CHECKING:
    from pathlib import Path

    from ..analysis.records.source import Source
    from ..load.nodes import Run


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    add_path_arguments(parser)
    add_selection_flags(parser)


def add_path_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="report folders, record files, or - for standard input (default: report)",
    )
    parser.add_argument("--dir", help=argparse.SUPPRESS)
    add_prices_flag(parser)


def add_prices_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--prices", metavar="FILE", help="a TOML price file for what is read; no file changes"
    )


def add_selection_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("selection (times are UTC unless they have an offset)")
    group.add_argument(
        "--since", metavar="WHEN", help="a day, a time or an age: 2027-01-31, 2027-01-31T14:00+01:00, 7d"
    )
    group.add_argument("--until", metavar="WHEN", help="likewise; a day counts to its end")
    group.add_argument(
        "--where",
        action="append",
        metavar="FIELD=VALUE",
        help="also !=, and <, <=, >, >= for numbers (quote those); * is any text; may be repeated",
    )


def add_format_flags(parser: argparse.ArgumentParser, *, csv: bool = False) -> argparse._ActionsContainer:
    group = parser.add_mutually_exclusive_group()
    group.add_argument("--json", action="store_true", help="print JSON")
    if csv:
        group.add_argument("--csv", action="store_true", help="print CSV")
    return group


def add_dir_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--dir", help="the report folder (default: report)")


def selection_of(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("since", "until", "where")}


@contextmanager
def reading(arguments: argparse.Namespace) -> Iterator["Source"]:
    from .._format import plural
    from ..analysis.records.source import Source
    from .progress import progress

    gc.set_threshold(100_000)  # Records form no cycles, and collections take up to a third of the time.
    source = Source(_paths(arguments), prices=arguments.prices, on_problem=warn)
    with progress("Reading records", source.size) as source.on_progress:
        yield source
    if source.bad_lines:
        warn(f"Skipped {plural(source.bad_lines, 'bad line')}.")


def _paths(arguments: argparse.Namespace) -> list[str]:
    if paths := [*arguments.paths, *filter(None, [arguments.dir])]:
        return paths
    # CI hands every program a pipe that may never close, so the folder wins where there is one.
    if _is_redirected() and not os.path.exists(default_dir()):
        return ["-"]
    if _is_redirected():
        warn(f"Reading {default_dir()}; give - to read standard input.")
    return [default_dir()]


def _is_redirected() -> bool:
    try:
        status = os.fstat(sys.stdin.fileno())
    except (AttributeError, OSError, ValueError):
        return False
    return stat.S_ISFIFO(status.st_mode) or (stat.S_ISREG(status.st_mode) and status.st_size > 0)


def chosen_runs(arguments: argparse.Namespace, names: list[str | None]) -> list["Run"]:
    """Each name is a path or an id prefix. Those that are None become the latest runs of the selection."""
    from ..analysis import Source, list_runs
    from ..load.runs import holds_run, load_run

    folder, prices = arguments.dir or default_dir(), getattr(arguments, "prices", None)
    runs = []
    for place, name in enumerate(names):
        is_path = name is not None and (os.path.exists(name) or "/" in name or os.sep in name)
        if name is not None and is_path and (not os.path.isdir(name) or holds_run(name)):
            runs.append(load_run(name, prices=prices))
            continue
        # Only a condition needs the costs of all runs.
        for_conditions = prices if selection_of(arguments)["where"] else None
        source = Source(name if name and is_path else folder, prices=for_conditions, on_problem=warn)
        if not source.folders:
            raise CannotRun(f"{source.paths[0]} holds no runs; records alone do not have their trees")
        if name is not None and name != "latest" and not is_path:
            runs.append(load_run(folder, name, prices=prices))
            continue
        found = list_runs(source, **selection_of(arguments))["runs"]
        back = names[place + 1 :].count(None) if name is None else 0
        if len(found) <= back:
            matching = " that match" if any(selection_of(arguments).values()) else ""
            raise CannotRun(f"there are {'too few' if found else 'no'} runs{matching} in {source.paths[0]}")
        runs.append(load_run(os.path.join(found[back]["folder"], found[back]["prompt_id"]), prices=prices))
    return runs


def add_limit_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--limit",
        type=count,
        metavar="N",
        help="rows of a table; 0 is all (default: 50 on a terminal, else all)",
    )


def count(text: str) -> int:
    """Parse a count as people type it: 20000, 20,000, 20k or 1.5M."""
    if match := re.fullmatch(r"(\d+|\d{1,3}(?:[,_]\d{3})+|\d+\.\d+(?=[km]))([km]?)", text.strip().lower()):
        return round(float(re.sub("[,_]", "", match[1])) * {"": 1, "k": 10**3, "m": 10**6}[match[2]])
    raise argparse.ArgumentTypeError(f"expected a whole number, such as 20000 or 20k; got {text!r}")


def page_path(given: str | None) -> "Path | None":
    """Where `--html` writes. In `--html steps.jsonl` the file is meant as input, and must not be lost."""
    from pathlib import Path

    if given is not None and not given.lower().endswith((".html", ".htm")):
        raise CannotRun(
            f"--html takes the page to write, ending in .html; got {given!r}. Put the input first"
        )
    return None if given is None else Path(given).resolve()
