"""The exact text of JSON that is stored parsed, such as a tool call's arguments or a tool's result.

Storing both would double the largest part of a run. Nearly all such text comes from a standard encoder,
so a part's `sentAs` names the layout, and holds the text itself only when no layout reproduces it.
The viewer's shared/json.js applies the same layouts; tests/pages/layouts.json holds the two equal.
"""

import json
import re
from typing import Any

from .._json import INDENT, dumps, to_text

_NON_ASCII = re.compile("[^\0-~]+")
_INDENTATION = re.compile("\n( +)")
_JSON_STARTS = ("{", "[", '"')


def text_as_sent(value: Any, sent_as: str | None) -> str:
    """The text that *value* was parsed from."""
    if sent_as is None:
        return to_text(value)
    if is_verbatim(sent_as):
        return sent_as
    spacing, *flags = sent_as.split()
    text = dumps(value, option=0 if spacing == "compact" else INDENT).decode()
    if spacing == "spaced":
        text = "".join(map(str.lstrip, text.replace(",\n", ", \n").split("\n")))
    elif spacing == "indent4":
        text = _INDENTATION.sub(r"\n\1\1", text)
    if "ascii" in flags:
        text = _NON_ASCII.sub(lambda match: json.dumps(match.group())[1:-1], text)
    return text + "\n" if "newline" in flags else text


def is_verbatim(sent_as: str) -> bool:
    return sent_as.startswith(_JSON_STARTS)


def describe_text(text: str, value: Any) -> str | None:
    """The `sentAs` with which `text_as_sent` turns *value* back into *text*."""
    default = text_as_sent(value, None)
    if text == default:
        return None
    flags = " ascii" * (text.isascii() and not default.isascii()) + " newline" * text.endswith("\n")
    if text[1:2] == "\n":
        spacings = ["indent4" if text.startswith("    ", 2) else "indent2"]
    else:
        spacings = ["spaced", "compact"]
    layouts = (spacing + flags for spacing in spacings)
    return next((layout for layout in layouts if text_as_sent(value, layout) == text), text)
