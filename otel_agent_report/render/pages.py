"""The run page and the index."""

from html import escape
from typing import Any

from ..store.rows import encode_rows

STAMP = b'<meta name="generator" content="otel-agent-report'
INDEX_TAIL = b"</script></body></html>\n"


def run_page(report: dict[str, Any], report_json: bytes) -> bytes:
    return b"<!doctype html>" + STAMP + b'"><pre>' + escape(report_json.decode()).encode() + b"</pre>"


def index_stamp() -> bytes:
    """The text near the top of every index that this release writes, and of no other release's."""
    return STAMP + b' 0">'


def index_lines(rows: list[dict[str, Any]]) -> bytes:
    """Rows as they are put just before INDEX_TAIL, when an index is too large to write anew."""
    return encode_rows(rows).replace(b"<", b"\\u003c")


def index_page(rows: list[dict[str, Any]], lost_spans: int) -> bytes:
    """The whole index, of *rows* in start order. It ends with INDEX_TAIL."""
    return b"<!doctype html>" + index_stamp() + b'<script type="text/plain">' + index_lines(rows) + INDEX_TAIL
