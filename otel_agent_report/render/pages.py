"""The run page and the index. Each template is rendered once, and a run's bytes are joined into its slots."""

from functools import cache
from hashlib import sha256
from html import escape
from typing import Any

from .._json import dumps
from ..model.duplicate_runs import mark_duplicates
from ..model.fields import FIELDS, OPERATION_FIELDS
from ..model.run_fields import CALL_FIELDS, ROW_KEYS, SIGNAL_COUNTS, is_call_only
from ..model.scores import FAULT_NAMES
from ..model.signals import LIMIT_SIGNALS, SIGNALS
from ..model.step import OPERATIONS
from . import shell
from .fallback import index_fallback, run_fallback
from .large_report import BLOCK_STEPS, split_large_report
from .metrics import METRICS

STAMP = b'<meta name="generator" content="otel-agent-report'
INDEX_END_BYTES = 2**17  # The end of an index that `extend_index` needs, whatever its runs say.

_SLOT = "\0"
_ROWS_END = b"--></div>\n"
_SPLIT_ABOVE_BYTES = 2**20
_SETTINGS = {
    "signals": {key: [each.one, each.many, each.meaning, each.name] for key, each in SIGNALS.items()},
    "limitSignals": LIMIT_SIGNALS,
    "metrics": METRICS,
    "faultNames": FAULT_NAMES,
}
# A line of the index is a row's values in this order, which halves the page.
# index/runs.js reads the first four without parsing the line.
_FIRST_COLUMNS = ("id", "revision", "startedAt", "outcome")
_COLUMNS = [*dict.fromkeys([*_FIRST_COLUMNS, *ROW_KEYS.values(), "signals", "focus", "format", "moreMeta"])]
_FIELDS = {"ofRun": ROW_KEYS, "signalCounts": SIGNAL_COUNTS, "ofCall": [*filter(is_call_only, CALL_FIELDS)]}
INDEX_SETTINGS = {**_SETTINGS, "columns": _COLUMNS, "filterFields": _FIELDS}
_INDEX_STYLES = ["shared/controls.css", "index/page.css"]


def run_page(report: dict[str, Any], report_json: bytes, *, live: bool = False) -> bytes:
    """*report_json* is *report*, encoded. A *live* page asks the server that it came from for changes."""
    if len(report_json) > _SPLIT_ABOVE_BYTES:
        tree, blocks = split_large_report(report)
        data = _json_block("tree", dumps(tree))
        content = b"".join([_json_block(f"content-{at}", dumps(block)) for at, block in enumerate(blocks)])
    else:
        data, content = _json_block("report", report_json), b""
    title = escape(f"{report['name'][:80]} · {report['data']['outcome']}").encode()
    # Packing saves disk, which matters only for small files. Other pages start sooner without it.
    pieces = _run_shell(live, pack=not (live or content))
    return _fill(pieces, title, run_fallback(report), data, content)


def index_page(rows: list[dict[str, Any]], lost_spans: int, *, live: bool = False) -> bytes:
    """The whole index, of *rows* in start order."""
    rows = mark_duplicates(rows)
    lines = _index_lines([*rows, {"lostSpans": lost_spans}] if lost_spans else rows)
    return _fill(_index_shell(live), lines + _ROWS_END + index_fallback(rows, lost_spans))


def extend_index(end: bytes, rows: list[dict[str, Any]]) -> tuple[int, bytes] | None:
    """Add *rows* to an index whose last bytes are *end*: return an offset in *end* and what to put there.

    Return None if the page is torn.
    """
    offset, closing = end.rfind(_ROWS_END), _index_shell(False)[-1]
    if offset < 0 or not end.endswith(closing):
        return None
    runs = [row for row in rows if "id" in row]
    lost_spans = sum(row["lostSpans"] for row in rows if "id" not in row)
    fallback = index_fallback(sorted(runs, key=lambda row: row["startedAt"]), lost_spans, end[offset:])
    return offset, _index_lines(rows) + _ROWS_END + fallback + closing


def _index_lines(rows: list[dict[str, Any]]) -> bytes:
    lines = (dumps([*map(row.get, _COLUMNS)] if "id" in row else row) for row in rows)
    # JSON has no bare tab, so a tab at each end shows that a line is whole.
    return _escape_json(b"".join([b"\t%b\t\n" % line for line in lines])).replace(b">", b"\\u003e")


def index_stamp() -> bytes:
    """The text near the start of every index that this release writes, and of no other release's."""
    return b'%b %b">' % (STAMP, _index_release().encode())


def _fill(pieces: list[bytes], *values: bytes) -> bytes:
    page = [b""] * (len(pieces) + len(values))
    page[::2], page[1::2] = pieces, values
    return b"".join(page)


def _json_block(name: str, json: bytes) -> bytes:
    return b'<script type="application/json" id="%b">%b</script>' % (name.encode(), _escape_json(json))


def _escape_json(json: bytes) -> bytes:
    return json.replace(b"<", b"\\u003c")  # Not only "</script": "<!--" breaks a script element too.


@cache
def _run_shell(live: bool, *, pack: bool) -> list[bytes]:
    fields = {kind: sorted(names) for kind, names in FIELDS.items()}
    fields |= dict.fromkeys(sorted(OPERATIONS), sorted(FIELDS["step"] | OPERATION_FIELDS))
    settings = {**_SETTINGS, "live": live, "fields": fields, "blockSteps": BLOCK_STEPS}
    styles = ["shared/controls.css", "run/page.css"]
    html = shell.render(
        "run.html", styles, "run/main.js", live=live, pack=pack, settings=settings, slot=_SLOT
    )
    return html.encode().split(_SLOT.encode())


@cache
def _index_shell(live: bool) -> list[bytes]:
    settings = {**INDEX_SETTINGS, "live": live}
    values = {"settings": settings, "release": _index_release(), "slot": _SLOT}
    html = shell.render("index.html", _INDEX_STYLES, "index/main.js", live=live, pack=False, **values)
    return html.encode().split(_SLOT.encode())


@cache
def _index_release() -> str:
    code = [*map(shell.read, ["base.css", *_INDEX_STYLES]), shell.script("index/main.js")]
    return sha256(dumps([code, INDEX_SETTINGS])).hexdigest()[:12]
