"""Opening what a command's arguments name: records, runs or a report folder."""

import argparse
import gc
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from .._format import plural
from ..analysis import Source, list_runs
from ..analysis.records.fields import Entry
from ..load.nodes import Run
from ..load.runs import holds_run, load_run
from ..options import default_dir
from ..store.folder import Folder, not_a_report_folder
from .flags import FORMATS, selection_of
from .printing import Printer, warn
from .progress import progress


@contextmanager
def reading(arguments: argparse.Namespace) -> Iterator[Source]:
    gc.set_threshold(100_000)  # Records form no cycles, and collections take up to a third of the time.
    source = Source(_paths(arguments), prices=arguments.prices, on_problem=warn)
    with progress("Reading records", source.files.size) as source.on_progress:
        yield source
    if source.bad_lines:
        warn(f"Skipped {plural(source.bad_lines, 'bad line')}.")


def ask(
    question: Callable[..., Entry],
    arguments: argparse.Namespace,
    page: Callable[..., Entry] | None = None,
    **given: Any,
) -> tuple[Entry, Printer]:
    """The answer, and a printer for it. If there is a *page*, that is asked instead.

    The question's keywords are the command's flags of the same names, apart from those *given*.
    """
    names = [*(question.__kwdefaults__ or ()), *selection_of(arguments)]
    keywords = {name: getattr(arguments, name) for name in names} | given
    with reading(arguments) as source:
        result = page(source, arguments.html, **keywords) if page else question(source=source, **keywords)
    return result, Printer(source.all_rows, rows=getattr(arguments, "limit", None))


def none_found(arguments: argparse.Namespace, selected: str = "runs", stored: str = "runs") -> str:
    return f"No {selected} match." if any(selection_of(arguments).values()) else f"There are no {stored}."


def name_page(arguments: argparse.Namespace) -> None:
    """On stderr, if the output is for a program."""
    if arguments.html:
        is_data = any(getattr(arguments, name, False) for name in FORMATS)
        (warn if is_data else print)(f"Wrote {arguments.html.as_uri()}")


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


def chosen_runs(arguments: argparse.Namespace, names: list[str | None]) -> list[Run]:
    """Each name is a path or an id prefix. Those that are None become the latest runs of the selection."""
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
            raise ValueError(f"{source.paths[0]} holds no runs; records alone do not have their trees")
        if name is not None and name != "latest" and not is_path:
            runs.append(load_run(folder, name, prices=prices))
            continue
        found = list_runs(source, **selection_of(arguments))["runs"]
        back = names[place + 1 :].count(None) if name is None else 0
        if len(found) <= back:
            matching = " that match" if any(selection_of(arguments).values()) else ""
            raise ValueError(f"there are {'too few' if found else 'no'} runs{matching} in {source.paths[0]}")
        runs.append(load_run(os.path.join(found[back]["folder"], found[back]["prompt_id"]), prices=prices))
    return runs


def existing_folder(arguments: argparse.Namespace) -> Folder:
    """The folder that `add_folder_argument` names. Raises ValueError if it is not a report folder."""
    folder = Folder(path := arguments.folder or arguments.dir or default_dir())
    if not (os.path.isdir(folder.state) or folder.runs_with_journals()):
        raise ValueError(not_a_report_folder(path))
    return folder
