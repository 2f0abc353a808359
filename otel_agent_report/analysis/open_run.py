"""`open`: a run's page in the browser."""

from os import PathLike
from pathlib import Path

from ..load.nodes import Run
from ..load.runs import StrPath, as_run
from ..store.folder import PAGE


def page_of(run: Run | StrPath) -> Path:
    """Raises FileNotFoundError for a run that has no page."""
    if isinstance(run, str | PathLike) and Path(run).suffix.lower() in (".html", ".htm"):
        as_run(run)  # Which refuses any other page.
        return Path(run).resolve()
    run = as_run(run)
    # Beside a report.json that was saved elsewhere there may be some other index.html.
    if not (page := run.path.resolve() / PAGE).is_file() or run.run_id.encode() not in page.read_bytes():
        cause = "yet" if run.outcome == "running" else "beside its report (format=json writes none)"
        raise FileNotFoundError(f"run {run.run_id} has no page {cause}; `show` prints it")
    return page


def open_run(run: Run | StrPath = "report") -> bool:
    """Open the page of a run, given as `load_run` returns or takes it. Returns whether a browser started."""
    import webbrowser

    return webbrowser.open(page_of(run).as_uri())
