"""Questions about many runs. Each function returns what its command prints with `--json`."""

from typing import TYPE_CHECKING

from ..model.lazy import load_on_use

if TYPE_CHECKING:
    from ..reading.source import Source as Source
    from .compare.runs import diff as diff
    from .diagnosis import findings as findings
    from .figures import stats as stats
    from .gate import check as check
    from .listing import list_runs as list_runs
    from .query import sql as sql
    from .stalls import stalled as stalled
    from .viewing import open_run as open_run
    from .views.markdown import show as show
    from .views.pages import diff_page as diff_page
    from .views.pages import stats_page as stats_page

# Names load on first use, so that a command does not pay for the others.
_MODULES = {
    "Source": "..reading.source",
    "check": ".gate",
    "diff": ".compare.runs",
    "diff_page": ".views.pages",
    "findings": ".diagnosis",
    "list_runs": ".listing",
    "open_run": ".viewing",
    "show": ".views.markdown",
    "sql": ".query",
    "stalled": ".stalls",
    "stats": ".figures",
    "stats_page": ".views.pages",
}

if not TYPE_CHECKING:
    __all__, __getattr__, __dir__ = load_on_use(globals(), _MODULES)
