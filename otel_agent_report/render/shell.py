"""What every page has: its head, joined scripts and styles, and the security policy."""

import os
import re
import zlib
from base64 import b64encode
from functools import cache
from hashlib import sha256
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jinja2 import Environment

_HERE = os.path.dirname(__file__)
_IMPORT = re.compile(r'\nimport [^;]*"(.+)";')
_COMMENT = re.compile(r"/\*[^*]*\*+(?:[^/*][^*]*\*+)*/ ?")
_BEFORE_TITLE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="generator" content="{generator}">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="referrer" content="no-referrer">
<title>"""
_AFTER_TITLE = """</title>
<link rel="icon" href="data:image/svg+xml,%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'%3E\
%3Cpath d='M2 3h12M4 8h5M8 13h6' stroke='%236366f1' stroke-width='3' stroke-linecap='round'/%3E%3C/svg%3E">
<style>{style}</style>
</head>
<body>
"""


@cache
def environment() -> "Environment":
    """Templates extend page.html, whose values come from `frame`.

    Recording uses none: importing jinja2 costs as much as writing fifteen reports.
    """
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    return Environment(
        loader=FileSystemLoader(os.path.join(_HERE, "templates")),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def frame(
    style: str, code: str = "", *, release: str = "", live: bool = False, pack: bool = False
) -> dict[str, str]:
    """A page's HTML around its title, and its script. The policy admits this style, this code and images.

    With *pack*, the code is deflated to under half its size, and a few lines in its place unpack it.
    """
    inline = script("shared/unpack.js") if pack else code
    packed = f' data-viewer="{b64encode(zlib.compress(code.encode(), 4)).decode()}"' if pack else ""
    rules = ["default-src 'none'", f"style-src {_source(style)}", "img-src data:"]
    if code:
        sources = " ".join(map(_source, dict.fromkeys((inline, code))))
        rules += [f"script-src {sources}", "require-trusted-types-for 'script'"]
    if live:
        rules.append("connect-src 'self'")
    policy = "; ".join([*rules, "base-uri 'none'", "form-action 'none'"])
    generator = f"otel-agent-report {release}".rstrip()
    return {
        "before_title": _BEFORE_TITLE.format(generator=generator, policy=policy),
        "after_title": _AFTER_TITLE.format(style=style),
        "script": f"<script{packed}>{inline}</script>",
    }


@cache
def styles(*names: str) -> str:
    """base.css, then these files of the viewer's folder."""
    text = "".join(_lines("".join(map(_read, ("base.css", *names)))))
    return text.replace(": ", ":").replace("; ", ";").replace(" { ", "{").replace("; }", "}")


@cache
def script(entry: str) -> str:
    """The module *entry* after all that it imports, as one script that runs as soon as it is read."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        text = _read(name)
        for imported in _IMPORT.findall(text):
            if (path := os.path.normpath(os.path.join(os.path.dirname(name), imported))) not in modules:
                add(path)
        modules[name] = _IMPORT.sub("", text).replace("\nexport ", "\n")

    add(entry)
    return "\n".join(['"use strict";{', *_lines("".join(modules.values())), "}"])


def _read(name: str) -> str:
    with open(os.path.join(_HERE, "viewer", name), encoding="utf-8") as file:
        return file.read()


def _lines(code: str) -> list[str]:
    """Without comments or indentation. So no string in the viewer spans lines or holds a comment's marks."""
    lines = map(str.strip, _COMMENT.sub("", code).split("\n"))
    return [line for line in lines if line and not line.startswith("//")]


def _source(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
