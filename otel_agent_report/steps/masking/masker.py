"""Making any value fit to be written: valid JSON, secrets masked, and then cut to the limits."""

import re
from base64 import b64decode
from functools import cached_property
from typing import TYPE_CHECKING, Any, AnyStr
from zlib import crc32

from ..._json import dumps, encode, loads, valid_text, writable
from ..._log import describe, warn_once
from ...limits import MAX_IMAGE_CHARS, MAX_TEXT_CHARS
from ...options import Redactor
from .attributes import is_identifier

if TYPE_CHECKING:
    from .secrets import SecretFinder

WITHHELD = "[withheld: the redact function failed]"
_BASE64_CHARS = 16_384  # Shorter runs are kept.
_BASE64_RUN = re.compile(rf"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{{{_BASE64_CHARS},}}+={{0,2}}")
_RASTER_STARTS = ("iVBORw0KGg", "/9j/", "R0lGOD", "UklGR")  # PNG, JPEG, GIF, WebP. Never SVG.
_RASTER = re.compile(rf"(?:data:image/\w+;base64,)?(?:{'|'.join(_RASTER_STARTS)})[A-Za-z0-9+/]*+={{0,2}}")
_MIN_DIGESTED_CHARS = 64  # Shorter data could be guessed from its digest.
_CACHED_NAMES = 4096
_CACHED_NAME_CHARS = 256
_CACHED_VALUE_BYTES = 1024
_CLEAN_CACHE_BYTES = 2**19
_ENTRY_BYTES = 100  # What a cache entry takes beyond its length.


class Masker:
    def __init__(self, redact: bool | Redactor) -> None:
        self._built_in = redact is not False
        self._custom = redact if callable(redact) else None
        # A redact function is told the field, so with one the key is (field, text).
        self._names: dict[tuple[str, str] | str, str] = {}
        self._clean: set[bytes] = set()
        self._clean_bytes = 0

    @cached_property
    def _secrets(self) -> "SecretFinder":
        from .secrets import SecretFinder  # Its patterns compile on the writer's thread, not the host's.

        return SecretFinder()

    def read_environment(self) -> None:
        """Learn the secrets that have been put in the environment since the last call."""
        if self._built_in and self._secrets.environment.refresh():
            self._names.clear()
            self._clean.clear()

    def name(self, field: str, value: Any) -> str:
        """Mask a short text that is likely to come again."""
        if type(value) is str and value in self._names:
            return self._names[value]
        text = value if type(value) is str else str(writable(value))
        key = (field, text) if self._custom else text
        if (masked := self._names.get(key)) is None:
            masked = self.text(field, text)
            if len(text) < _CACHED_NAME_CHARS and masked is not WITHHELD:
                if len(self._names) >= _CACHED_NAMES:
                    self._names.clear()
                self._names[key] = masked
        return masked

    def text(self, field: str, text: str) -> str:
        text = self._mask_built_in(text)
        if self._custom is not None:
            try:
                text = valid_text(str.__str__(self._custom(field, text)))
            except Exception as error:
                warn_once("redact", f"the redact function failed ({describe(error)}); that text is withheld")
                return WITHHELD
        if len(text) >= _BASE64_CHARS and _has_long_word(text, " ", ","):
            if field == "output" and _is_small_raster(text):  # Such as a tool's screenshot.
                return text
            text = _BASE64_RUN.sub(_describe_base64, text)
        if len(text) > MAX_TEXT_CHARS:
            return f"{text[:MAX_TEXT_CHARS]}\n[cut: {len(text) - MAX_TEXT_CHARS:,} more characters]"
        return text

    def value(self, field: str | None, value: Any) -> Any:
        """With no *field*, *value* is a dict of attributes and each is its own field."""
        value, encoded = encode(value)
        # Short values tend to recur: a request's settings, or a tool's arguments.
        if self.passes(encoded, recurs=len(encoded) < _CACHED_VALUE_BYTES) or encoded in self._clean:
            return value
        masked = self._mask_json(field, encoded)
        # So do false alarms, such as a system prompt. Unless a text is long, its field makes no difference.
        if self._custom is None and len(encoded) < _BASE64_CHARS and dumps(masked) == encoded:
            self._note_clean(encoded)
        return masked

    def passes(self, encoded: bytes, *, recurs: bool = False) -> bool:
        """Whether the JSON from `encode` can be written as it is. Most can, and then needs no walk."""
        if recurs and encoded in self._clean:
            return True
        if (
            self._custom is not None
            or (len(encoded) >= _BASE64_CHARS and _may_be_cut(encoded))
            or (self._built_in and self._secrets.may_hold_secret(encoded))
        ):
            return False
        if recurs:
            self._note_clean(encoded)
        return True

    def _note_clean(self, encoded: bytes) -> None:
        self._clean_bytes += len(encoded) + _ENTRY_BYTES
        if self._clean_bytes > _CLEAN_CACHE_BYTES:
            self._clean, self._clean_bytes = set(), len(encoded)
        self._clean.add(encoded)

    def message(self, field: str, message: dict[str, Any]) -> dict[str, Any]:
        """Mask a message and leave its shape whole, whatever a redact function returns."""
        parts = []
        for part in loads(encode(message["parts"])[1]):
            kind = self._mask_built_in(part.pop("type"))
            data = part.pop("content", None) if kind == "blob" else None
            part = {"type": kind, **self.value(field, part)}
            if isinstance(data, str) and _is_small_raster(data):
                part["content"] = data
            elif isinstance(data, str) and str(part.get("mime_type")).startswith("text/"):
                part["content"] = self.text(field, _plain_text(data))
            elif isinstance(data, str) and len(data) >= _MIN_DIGESTED_CHARS:
                part["digest"] = blob_digest(data)
            parts.append(part)
        return {"role": self._mask_built_in(message["role"]), "parts": parts}

    def _mask_built_in(self, text: str) -> str:
        text = text if text.isascii() else valid_text(text)
        return self._secrets.mask_text(text) if self._built_in else text

    def _mask_json(self, field: str | None, encoded: bytes) -> Any:
        """Mask the JSON whole, where names stand beside their values, and then each string in it."""
        if self._built_in and not encoded.startswith(b'"'):
            encoded = self._secrets.mask_json(encoded)
        return self._mask_strings(field, loads(encoded))

    def _mask_strings(self, field: str | None, value: Any) -> Any:
        if isinstance(value, dict):
            return {
                self._key(field, key): self._mask_strings(field or key, item) for key, item in value.items()
            }
        if isinstance(value, list):
            return [self._mask_strings(field, item) for item in value]
        if not isinstance(value, str):
            return value
        is_short = self._custom is None and len(value) < _BASE64_CHARS
        return self.name("", value) if is_short else self.text(field or "", value)

    def _key(self, field: str | None, key: str) -> str:
        if self._custom is None:
            return self.name("", key)
        # A key such as an e-mail address is data, so the redact function sees it.
        return self._mask_built_in(key) if is_identifier(key) else self.text(field or "name", key)


def blob_digest(data: str) -> str:
    """Tells attachments of one size apart, in either alphabet of base64."""
    return f"{crc32(data.rstrip('=').replace('-', '+').replace('_', '/').encode(errors='replace')):08x}"


def _may_be_cut(encoded: bytes) -> bool:
    return len(encoded) > MAX_TEXT_CHARS or _has_long_word(encoded, b" ", b",")


def _has_long_word(text: AnyStr, space: AnyStr, comma: AnyStr) -> bool:
    step = _BASE64_CHARS // 2  # A run of _BASE64_CHARS covers one of these stretches whole.
    return any(
        text.find(space, start, start + step) < 0 and text.find(comma, start, start + step) < 0
        for start in range(0, len(text) - step + 1, step)
    )


def _is_small_raster(data: str) -> bool:
    return len(data) <= MAX_IMAGE_CHARS and _RASTER.fullmatch(data) is not None


def _plain_text(data: str) -> str:
    """A text document comes as base64, which would hide its secrets, or as it is."""
    try:
        return b64decode(data, validate=True).decode(errors="replace")
    except ValueError:
        return data


def _describe_base64(match: re.Match[str]) -> str:
    run = match.group()
    if len(set(run[:_BASE64_CHARS])) < 40 and not run.startswith(_RASTER_STARTS):
        return run  # Too few letters for encoded data: a DNA sequence, or digits.
    return f"{run[:32]}[cut: base64 of {len(run) * 3 // 4:,} bytes]"
