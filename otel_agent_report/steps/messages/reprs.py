"""Python reprs, which some instrumentations record in place of JSON, read as data. Nothing is evaluated."""

import ast
import re
from typing import Any

_START = re.compile(r"[\[{]|\w+\(\s*\w+=")
# An unclosed string matches to the end of the text, which keeps the scan linear.
_STRING_OR_OPAQUE = re.compile(r"""'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?|<(?:[^<>]++|<[^<>]*+>)*+>""")
_ENUM = re.compile(r"<[\w.]+: ('[\w -]*')>")
_MAX_LENGTH = 8_000_000


def read_repr(raw: Any) -> Any:
    """`Reply(text='hi', role=<Role.AI: 'ai'>)` as {"text": "hi", "role": "ai"}; anything else as it is."""
    if not isinstance(raw, str) or len(raw) > _MAX_LENGTH or not _START.match(raw):
        return raw
    try:
        value = _value(ast.parse(_STRING_OR_OPAQUE.sub(_as_literal, raw), mode="eval").body)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return raw
    return raw if value is None else value


def _as_literal(match: re.Match[str]) -> str:
    if match[0][0] != "<":
        return match[0]
    return member[1] if (member := _ENUM.fullmatch(match[0])) else "None"


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item) for item in items]
        case ast.Dict(keys=keys, values=values):
            return {str(_value(key)): _value(item) for key, item in zip(keys, values, strict=True)}
        case ast.Call(keywords=fields):
            return {str(field.arg).lstrip("_"): _value(field.value) for field in fields}
    return None
