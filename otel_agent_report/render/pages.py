"""The run page and the index: a shell that is rendered once, with each run's bytes spliced in."""

from functools import cache
from hashlib import sha256
from html import escape
from typing import Any

from .._json import dumps
from ..model.fields import FIELDS
from . import shell
from .fallback import SIGNALS, plain_index, plain_run
from .large_report import BLOCK_STEPS, split_large_report
from .metrics import METRICS

STAMP = b'<meta name="generator" content="otel-agent-report'
INDEX_TAIL = b"--></div></body></html>\n"

_LIFT_ABOVE_BYTES = 2**20
_SHOWN_METRICS = (
    "calls",
    "duration",
    "total time",
    "model time",
    "tool time",
    "tokens",
    "cached tokens",
    "cost",
)
# A line of the index is a row's values in this order, which halves the page.
# index/runs.js reads the first four without parsing the line.
_COLUMNS = """id revision startedAt outcome durationMs name firstMessage error sessionId service models
    chatCalls toolCalls tokens cachedTokens costUsd callsWithoutUsage callsWithoutCost signals meta focus
    format lostSpans""".split()  # noqa: SIM905


def run_page(report: dict[str, Any], report_json: bytes, *, live: bool = False) -> bytes:
    """*report_json* is *report*, encoded. A *live* page asks the server that it came from for changes."""
    content = []
    if len(report_json) > _LIFT_ABOVE_BYTES:
        tree, blocks = split_large_report(report)
        report_json = dumps(tree)
        content = [_block(f"content-{number}", dumps(block)) for number, block in enumerate(blocks)]
    # Packing saves each small page 45 KB. A large or served page starts sooner without it.
    head, after_title, before_script, viewer, tail = _shell("run", live, pack=not (live or content))
    title = escape(f"{report['name'][:80]} · {report['data']['outcome']}").encode()
    tree_block = _block("lifted" if content else "report", report_json)
    plain = plain_run(report).encode()
    # The viewer stands before the content, so that it draws the tree while the browser reads on.
    return b"".join([head, title, after_title, plain, before_script, tree_block, viewer, *content, tail])


def index_stamp() -> bytes:
    """The text near the top of every index that this release writes, and of no other release's."""
    return b'%b %b">' % (STAMP, _release("index").encode())


def index_lines(rows: list[dict[str, Any]]) -> bytes:
    """Rows as they are put just before INDEX_TAIL, when an index is too large to write anew."""
    lines = (dumps([*map(row.get, _COLUMNS)] if "id" in row else row) for row in rows)
    # JSON has no bare tab, so one at each end shows that a line is whole.
    return _inert(b"".join([b"\t%b\t\n" % line for line in lines])).replace(b">", b"\\u003e")


def index_page(rows: list[dict[str, Any]], lost_spans: int, *, live: bool = False) -> bytes:
    """The whole index, of *rows* in start order. It ends with INDEX_TAIL."""
    head, after_title, before_script, viewer, _ = _shell("index", live, pack=False)
    plain = plain_index(rows, lost_spans).encode()
    lines = index_lines([*rows, {"lostSpans": lost_spans}] if lost_spans else rows)
    opening = b'<div id="rows" hidden><!--\n'  # Chromium 156 reads a comment in 60% of a script's time.
    return b"".join(
        [head, b"Agent runs", after_title, plain, before_script, viewer, opening, lines, INDEX_TAIL]
    )


def _block(name: str, json: bytes) -> bytes:
    return b'<script type="application/json" id="%b">%b</script>' % (name.encode(), _inert(json))


def _inert(json: bytes) -> bytes:
    return json.replace(b"<", b"\\u003c")  # Not only "</script": "<!--" breaks a script element too.


@cache
def _shell(page: str, live: bool, *, pack: bool) -> list[bytes]:
    """The page in pieces, between which go its title, its fallback, and data before and after the viewer."""
    frame = shell.frame(*_code(page), release=_release(page), live=live, pack=pack)
    return [
        frame["before_title"].encode(),
        frame["after_title"].encode() + b'<div id="plain">',
        b"</div>\n%b\n" % _block("settings", _settings(page, live)),
        frame["script"].encode(),
        b"\n</body></html>",
    ]


def _code(page: str) -> tuple[str, str]:
    return shell.styles("shared/controls.css", f"{page}/page.css"), shell.script(f"{page}/main.js")


def _settings(page: str, live: bool) -> bytes:
    settings = {"live": live, "signals": SIGNALS, "metrics": {name: METRICS[name] for name in _SHOWN_METRICS}}
    if page == "run":
        settings |= {
            "fields": {kind: sorted(FIELDS[kind]) for kind in sorted(FIELDS)},
            "blockSteps": BLOCK_STEPS,
        }
    else:
        settings["columns"] = _COLUMNS
    return dumps(settings)


@cache
def _release(page: str) -> str:
    return sha256("".join(_code(page)).encode() + _settings(page, False)).hexdigest()[:12]
