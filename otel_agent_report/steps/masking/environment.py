"""The values of this process's secret environment variables, to be masked wherever they appear."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from .fields import Found
from .names import hint_of
from .values import is_secret, looks_random

_MIN_BYTES = 8  # Shorter values turn up in ordinary text by chance.
_MAX_SECRETS = 200  # A program that renews a token keeps adding to them.
_COMMON_FIRST = b"etaoinsrhldcumfpgwybvk012TAISECNRODMPL3456789xjqzBFHGWUVKYJXQZ"

Finder = Callable[[bytes], Iterable[Found]]


class EnvironmentSecrets:
    """Holds the values in memory only. One stays after its variable changes, since spans arrive later."""

    def __init__(self, find_patterns: Finder) -> None:
        self._find_patterns = find_patterns
        self._seen: dict[Any, Any] = {}
        # By secret: its needle (a few bytes that all its spellings share) and those spellings.
        self._secrets: dict[bytes, tuple[bytes, set[bytes]]] = {}
        # (rarest byte, needle) pairs; testing the byte first is faster.
        self.needles: list[tuple[int, bytes]] = []

    def refresh(self) -> bool:
        """Read the environment, and return whether it has changed."""
        current: Any = getattr(os.environ, "_data", os.environ)  # Far quicker to compare than a copy.
        if current == self._seen:
            return False
        self._seen = dict(current)
        for name, value in self._seen.items():
            for secret in _secrets_in(os.fsdecode(name), os.fsencode(value), self._find_patterns):
                self._secrets.pop(secret, None)
                needle = max(re.findall(rb"[A-Za-z0-9]+", secret), key=len)
                self._secrets[secret] = needle, _spellings(secret.decode(errors="replace"))
        self._secrets = dict(list(self._secrets.items())[-_MAX_SECRETS:])
        self.needles = [(max(needle, key=_COMMON_FIRST.find), needle) for needle, _ in self._secrets.values()]
        return True

    def find(self, data: bytes) -> Iterator[tuple[int, int]]:
        for needle, spellings in self._secrets.values():
            for spelling in spellings if needle in data else ():
                end = 0
                while (start := data.find(spelling, end)) >= 0:
                    end = start + len(spelling)
                    yield start, end


def _secrets_in(name: str, value: bytes, find_patterns: Finder) -> Iterator[bytes]:
    if name in ("PWD", "OLDPWD"):
        return
    value = value.strip()
    # Such as the password in a URL, or the key in OTEL_EXPORTER_OTLP_HEADERS.
    found = [value[start:end] for start, end, *_ in find_patterns(value)]
    found += [unquote_to_bytes(secret) for secret in found]
    if is_secret(hint_of(name, is_variable=True), value):
        found.append(value)
    for secret in found:
        # With POSTGRES_PASSWORD=postgres, masking the word everywhere would ruin far more than it hides.
        is_long = len(secret) >= 2 * _MIN_BYTES and re.search(rb"[A-Za-z0-9]", secret)
        if is_long or (len(secret) >= _MIN_BYTES and looks_random(secret)):
            yield secret


def _spellings(secret: str) -> set[bytes]:
    """As it is, as in a URL or a repr, and in up to three layers of JSON."""
    spellings = {secret, quote(secret, safe=""), repr(secret)[1:-1]}
    for _ in range(3):
        spellings |= {
            json.dumps(each, ensure_ascii=only_ascii)[1:-1]
            for each in spellings
            for only_ascii in (False, True)
        }
    return {each.encode() for each in spellings}
