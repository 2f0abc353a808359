"""A run's page as the output of a notebook's cell."""

from html import escape
from pathlib import Path
from typing import Any

from .._json import dumps
from .pages import run_page

_MAX_REPORT_BYTES = 20 * 2**20  # The page is saved in the notebook.


def page_frame(report: dict[str, Any], path: Path) -> str:
    """The whole page is inline, since the browser may have no way to the kernel's files."""
    if len(encoded := dumps(report)) > _MAX_REPORT_BYTES:
        return f"<p>This run is too large to embed. Its files are in <code>{escape(str(path))}</code>.</p>"
    # The sandbox keeps the page's styles and keys apart from the notebook's, and the page from the kernel.
    return (
        '<iframe title="Agent run" sandbox="allow-scripts allow-downloads" allow="clipboard-write *" '
        'style="width: 100%; height: 640px; border: 1px solid #8884; resize: vertical" '
        f'srcdoc="{escape(run_page(report, encoded).decode())}"></iframe>'
    )
