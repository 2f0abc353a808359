"""Show runs as they happen, and receive OTLP/HTTP from any process or language.

The pages follow every process that writes to the folder. Spans and log records that are sent to
/v1/traces and /v1/logs are written there too. Ctrl-C or SIGTERM finishes their reports.
"""

import argparse
import os
import re
from functools import partial
from importlib.util import find_spec
from urllib.parse import quote

from ..._format import escape_control_chars, needs_extra, plural
from ...options import Options
from ..flags import add_option_flags, options_from

EXAMPLE = """\
otel-agent-report serve --dir report
OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318 node agent.js"""
_TOKEN = re.compile(r"[!-~]{16,}")
_EXTRA = ("starlette", "uvicorn", "opentelemetry.proto")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=_port, default=4318, help="0 takes a free one (default: 4318)")
    parser.add_argument(
        "--host", default="localhost", help="any but loopback needs a token (default: localhost)"
    )
    parser.add_argument("--token", help="ask readers and senders for it (also OTEL_AGENT_REPORT_TOKEN)")
    add_option_flags(parser)


def _port(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**16):
        raise argparse.ArgumentTypeError("must be a number from 0 to 65535")
    return int(text)


def run(arguments: argparse.Namespace) -> int:
    if not all(map(find_spec, _EXTRA)):
        raise ValueError(f"this {needs_extra('serve')}")
    from ...serve.server import listen, serve, url_of  # Only now, since it imports the extra.

    options, token = options_from(arguments), _token(arguments.token)
    if options.dir is None:
        raise ValueError("it needs a folder, and OTEL_AGENT_REPORT_DIR is none; give --dir")
    sockets = listen(arguments.host, arguments.port, has_token=token is not None)
    url = url_of(*sockets[0].getsockname()[:2])
    recorder = serve(options, sockets, token, partial(_greet, options, url))
    if recorder.failure is not None:
        raise recorder.failure
    print(f"Stopped after receiving {plural(recorder.spans_seen, 'span')}.")
    return 0


def _greet(options: Options, url: str, token: str | None) -> None:
    query = f"?token={quote(token, safe='')}" if token else ""
    greeting = (
        f"Serving {escape_control_chars(str(options.dir))}\n"
        f"  All runs     {url}/{query}\n"
        f"  Newest run   {url}/latest{query}\n"
        f"  Send to      OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf OTEL_EXPORTER_OTLP_ENDPOINT={url}"
    )
    if options.prices:
        greeting += (
            "\nThe prices are for received spans. `rebuild --prices FILE` prices the folder's other runs."
        )
    print(greeting, flush=True)


def _token(given: str | None) -> str | None:
    token = os.environ.get("OTEL_AGENT_REPORT_TOKEN", "").strip() or None if given is None else given.strip()
    if token is not None and not _TOKEN.fullmatch(token):
        raise ValueError(
            "the token must be at least 16 ASCII characters with no spaces; "
            'make one with: python -c "import secrets; print(secrets.token_urlsafe())"'
        )
    return token
