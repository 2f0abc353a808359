"""Questions about many runs. Each function returns what its command prints with `--json`."""

from typing import TYPE_CHECKING

from .._lazy import export_lazily

if TYPE_CHECKING:
    from .check.limits import check as check
    from .compare.variants import compare as compare
    from .diff.runs import diff as diff
    from .findings.ranking import findings as findings
    from .flat_rows import runs as runs
    from .flat_rows import steps as steps
    from .grep import grep as grep
    from .list_runs import list_runs as list_runs
    from .open_run import open_run as open_run
    from .pages import compare_page as compare_page
    from .pages import diff_page as diff_page
    from .pages import stats_page as stats_page
    from .records.source import Source as Source
    from .sessions import session as session
    from .show.sections import show as show
    from .show.sections import show_session as show_session
    from .sql import sql as sql
    from .stalled import stalled as stalled
    from .stats.summary import stats as stats

# Names load on first use, so that a command does not pay for the others.
_EXPORTS = {
    ".check.limits": "check",
    ".compare.variants": "compare",
    ".diff.runs": "diff",
    ".findings.ranking": "findings",
    ".flat_rows": "runs steps",
    ".grep": "grep",
    ".list_runs": "list_runs",
    ".open_run": "open_run",
    ".pages": "compare_page diff_page stats_page",
    ".records.source": "Source",
    ".sessions": "session",
    ".show.sections": "show show_session",
    ".sql": "sql",
    ".stalled": "stalled",
    ".stats.summary": "stats",
}
export_lazily(__name__, _EXPORTS)
