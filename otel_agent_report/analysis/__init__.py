"""Questions about many runs. Each function returns what its command prints with `--json`."""

from ..reading.source import Source
from .compare.runs import diff
from .diagnosis import findings
from .figures import stats
from .gate import check
from .listing import list_runs
from .query import sql
from .stalls import stalled
from .viewing import open_run
from .views.markdown import show
from .views.pages import diff_page, stats_page

__all__ = [
    "Source",
    "check",
    "diff",
    "diff_page",
    "findings",
    "list_runs",
    "open_run",
    "show",
    "sql",
    "stalled",
    "stats",
    "stats_page",
]
