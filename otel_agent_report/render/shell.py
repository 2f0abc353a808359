"""What every page shares: the templates, the viewer's code, and the security policy that admits that code."""

import posixpath
import re
import zlib
from base64 import b64encode
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Template

_HERE = Path(__file__).parent
_IMPORT = re.compile(r'^import [^;]*"(.+)";\n', re.MULTILINE)
# Only comments on lines of their own, which no string can hold. They are a quarter of every run's page.
_COMMENT_LINES = re.compile(r"^ *(?://.*|/\*\*(?:[^*]|\*(?!/))*+\*/)\n", re.MULTILINE)


@cache
def template(name: str) -> "Template":
    return _environment().get_template(name)  # type: ignore[no-any-return]


@cache
def _environment() -> Any:
    import jinja2  # Takes 27 ms, which a program that writes no page need not pay.

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {}  # `tojson` would sort the signals by name.
    return environment


def render(
    name: str, styles: list[str], entry: str = "", *, live: bool = False, pack: bool = False, **values: Any
) -> str:
    """Render a template that extends page.html, with these style sheets and the module *entry* inside it.

    A *live* page may load from its own server. With *pack*, the code is deflated to a third of its
    size, and a short script unpacks it.
    """
    style, code = "".join(map(read, styles)), script(entry) if entry else ""
    inline_style, inline_code = read("base.css") + style, code
    packed = {}
    if pack:
        inline_style, inline_code = read("base.css"), script("shared/unpack.js")
        packed = {"data-style": _deflate(style), "data-script": _deflate(code)}
    policy = ["default-src 'none'", f"style-src {_hashes(inline_style, style)}", "img-src data:"]
    if code:
        policy += [f"script-src {_hashes(inline_code, code)}", "require-trusted-types-for 'script'"]
    if live:
        policy += ["connect-src 'self'", "frame-src 'self'"]
    policy += ["base-uri 'none'", "form-action 'none'"]
    return template(name).render(
        values, style=inline_style, script=inline_code, packed=packed, policy="; ".join(policy)
    )


@cache
def script(entry: str) -> str:
    """The module *entry* after all that it imports, as one script that runs as soon as it is read."""
    modules: dict[str, str] = {}

    def add(name: str) -> None:
        text = read(name)
        for imported in _IMPORT.findall(text):
            if (path := posixpath.normpath(posixpath.join(name, "..", imported))) not in modules:
                add(path)
        modules[name] = _COMMENT_LINES.sub("", _IMPORT.sub("", text).replace("\nexport ", "\n"))

    add(entry)
    return "\n".join(['"use strict";{', *modules.values(), "}"])


def read(name: str) -> str:
    return (_HERE / "viewer" / name).read_text(encoding="utf-8")


def _deflate(text: str) -> str:
    return b64encode(zlib.compress(text.encode())).decode()


def _hashes(*texts: str) -> str:
    return " ".join(
        f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'" for text in dict.fromkeys(texts)
    )
