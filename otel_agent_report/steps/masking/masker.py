"""Making any value fit to be written: valid JSON, secrets masked, and then cut to the limits."""

import re
from typing import Any, AnyStr

from ..._json import compact, dumps, encode, loads, valid_text, writable
from ..._log import describe, warn_once
from ...limits import MAX_IMAGE_CHARS, MAX_TEXT_CHARS
from ...options import Redactor
from .attributes import is_identifier
from .secrets import MASK, is_secret_name, mask_secrets, may_hold_secret

WITHHELD = "[withheld: the redact function failed]"
_BASE64_CHARS = 16_384  # Shorter runs are kept.
_BASE64_RUN = re.compile(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{{_BASE64_CHARS},}}+={{0,2}}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]++={0,2}")
_RASTER_STARTS = ("iVBORw0KGg", "/9j/", "R0lGOD", "UklGR")  # PNG, JPEG, GIF, WebP. Never SVG.
_CONTAINERS = (dict, list)
_SCHEMA_WORDS = ("type", "$ref", "anyOf", "oneOf", "allOf")
_REMEMBERED_NAMES = 4096
_REMEMBERED_BYTES = 2**19
_ENTRY_BYTES = 100  # What remembering anything takes, beyond its length.
_SHORT_CHARS = 256
_SHORT_BYTES = 1024


class Masker:
    def __init__(self, redact: bool | Redactor) -> None:
        self._built_in = redact is not False
        self._custom = redact if callable(redact) else None
        # By text; with a redact function, which is told the field, by field and text.
        self._names: dict[tuple[str, str] | str, str] = {}
        self._passed: set[bytes] = set()
        self._passed_bytes = 0

    def name(self, field: str, value: Any) -> str:
        """A short text that is likely to come again."""
        if type(value) is str and value in self._names:
            return self._names[value]
        text = value if type(value) is str else str(writable(value))
        key = (field, text) if self._custom else text
        if (masked := self._names.get(key)) is None:
            masked = self.text(field, text)
            if len(text) < _SHORT_CHARS and masked is not WITHHELD:
                self._note_name(key, masked)
        return masked

    def mark_clean(self, name: str, value: Any) -> None:
        """Both will come again, and were in something that `passes` (nothing does with a redact function)."""
        if len(name) < _SHORT_CHARS:
            self._note_name(name, name)
        self._note_passed(compact(dumps(value)))

    def text(self, field: str, text: str) -> str:
        text = text if text.isascii() else valid_text(text)
        if self._built_in:
            text = mask_secrets(text)
        if self._custom is not None:
            try:
                text = valid_text(str.__str__(self._custom(field, text)))
            except Exception as error:
                warn_once("redact", f"the redact function failed ({describe(error)}); that text is withheld")
                return WITHHELD
        if len(text) >= _BASE64_CHARS and _has_long_word(text, " ", ","):
            text = _BASE64_RUN.sub(_describe_base64, text)
        if len(text) > MAX_TEXT_CHARS:
            return f"{text[:MAX_TEXT_CHARS]}\n[cut: {len(text) - MAX_TEXT_CHARS:,} more characters]"
        return text

    def value(self, field: str | None, value: Any) -> Any:
        """With no *field*, *value* is a dict of attributes and each is its own field."""
        value, encoded = encode(value)
        # What is short tends to recur: a request's settings, or a tool's arguments.
        if self.passes(encoded, recurs=len(encoded) < _SHORT_BYTES):
            return value
        return self._walk(field, loads(encoded))

    def passes(self, encoded: bytes, *, recurs: bool = False) -> bool:
        """Whether what `encode` gave can be written as it is; most can, and needs no walk."""
        if recurs and encoded in self._passed:
            return True
        if (
            self._custom is not None
            or (len(encoded) >= _BASE64_CHARS and _may_be_cut(encoded))
            or (self._built_in and may_hold_secret(encoded))
        ):
            return False
        if recurs:
            self._note_passed(encoded)
        return True

    def _note_passed(self, encoded: bytes) -> None:
        self._passed_bytes += len(encoded) + _ENTRY_BYTES
        if self._passed_bytes > _REMEMBERED_BYTES:
            self._passed, self._passed_bytes = set(), len(encoded)
        self._passed.add(encoded)

    def _note_name(self, key: tuple[str, str] | str, masked: str) -> None:
        if len(self._names) >= _REMEMBERED_NAMES:
            self._names.clear()
        self._names[key] = masked

    def message(self, field: str, message: dict[str, Any]) -> dict[str, Any]:
        """A message with its shape left whole, whatever a redact function returns."""
        parts = []
        for part in loads(encode(message["parts"])[1]):
            kind = mask_secrets(part.pop("type"))
            image = part.pop("content", None) if kind == "blob" else None
            part = {"type": kind, **self._walk(field, part)}
            if isinstance(image, str) and _is_small_raster(image):
                part["content"] = image
            parts.append(part)
        return {"role": mask_secrets(valid_text(message["role"])), "parts": parts}

    def _walk(self, field: str | None, value: Any, secret: bool = False) -> Any:
        if isinstance(value, dict):
            hidden = _secret_keys(value, secret) if self._built_in else ()
            return {
                self._key(field, key): self._item(field or key, item, key in hidden)
                for key, item in value.items()
            }
        if isinstance(value, list):
            announced = [False, *(self._built_in and _announces_secret(item, len(value)) for item in value)]
            return [
                self._item(field, item, secret or after)
                for item, after in zip(value, announced, strict=False)
            ]
        if secret and value not in (None, "") and not isinstance(value, bool):
            return MASK
        return self.text(field or "", value) if isinstance(value, str) else value

    def _item(self, field: str | None, item: Any, secret: bool) -> Any:
        if not secret and self._custom is None:
            if isinstance(item, str):
                return self.name("", item) if len(item) < _SHORT_CHARS else self.text("", item)
            if not isinstance(item, _CONTAINERS) or self.passes(dumps(item)):
                return item
        return self._walk(field, item, secret)

    def _key(self, field: str | None, key: str) -> str:
        if self._custom is None:
            return self.name("", key)
        if not is_identifier(key):  # Such as an address: data, not a name.
            return self.text(field or "name", key)
        return mask_secrets(key) if self._built_in else key


def _secret_keys(fields: dict[str, Any], under_secret: bool) -> set[str]:
    if under_secret and fields.keys().isdisjoint(_SCHEMA_WORDS):
        return set(fields)
    if under_secret:  # A tool's schema for a password, or a typed credential with a value in it.
        return {key for key in fields if is_secret_name(key) or key in ("value", "default", "key")}
    if "logprob" in fields:  # Its `token` is a piece of the reply.
        return set()
    hidden = set(filter(is_secret_name, fields))
    if "value" in fields or "Value" in fields:
        names = map(fields.get, ("name", "key", "Name", "Key"))
        if any(isinstance(name, str) and is_secret_name(name) for name in names):
            hidden |= {"value", "Value"}
    return hidden


def _announces_secret(item: Any, length: int) -> bool:
    """A flag in a command line, or the first of a pair; not a plain word, as in ["password", "user"]."""
    if not isinstance(item, str) or " " in item or not is_secret_name(item):
        return False
    is_pair = length == 2 and ("-" in item or not item.islower() or item in ("authorization", "cookie"))
    return is_pair or item.startswith("--")


def _may_be_cut(encoded: bytes) -> bool:
    return len(encoded) > MAX_TEXT_CHARS or _has_long_word(encoded, b" ", b",")


def _has_long_word(text: AnyStr, space: AnyStr, comma: AnyStr) -> bool:
    step = _BASE64_CHARS // 2  # A run that long covers one of these stretches whole.
    return any(
        text.find(space, start, start + step) < 0 and text.find(comma, start, start + step) < 0
        for start in range(0, len(text) - step + 1, step)
    )


def _is_small_raster(data: str) -> bool:
    return len(data) <= MAX_IMAGE_CHARS and data.startswith(_RASTER_STARTS) and bool(_BASE64.fullmatch(data))


def _describe_base64(match: re.Match[str]) -> str:
    run = match.group()
    if len(set(run[:_BASE64_CHARS])) < 40 and not run.startswith(_RASTER_STARTS):
        return run  # Too few letters for encoded data: a DNA sequence, or digits.
    return f"{run[:32]}[cut: base64 of {len(run) * 3 // 4:,} bytes]"
