"""Telling equal tool inputs and results from different ones, also where they are not stored."""

import os
from hashlib import blake2b
from typing import Any

from .._json import SORT_KEYS, json_of

# The key never leaves memory, so that a PIN cannot be guessed from its digest. Keyed digests from two
# processes therefore say nothing about each other, and each carries the tag of its key.
_KEY = os.urandom(16)
_KEY_TAG = 1 + int.from_bytes(os.urandom(3))
_HASH = blake2b(digest_size=6)  # Copying one is quicker than making one.


def digest(value: Any, key: bytes = _KEY) -> int:
    (hashed := _HASH.copy()).update(key + json_of(value, SORT_KEYS))
    return int.from_bytes(hashed.digest())


def input_digests(given: Any, stored: Any) -> tuple[int, int, dict[Any, int]]:
    """The digest of a tool's whole input, the tag of the key or 0 for none, and each argument's digest.

    An argument that is *stored* as it was given needs no key, so that every process gets the same digest.
    """
    is_named = isinstance(given, dict)
    if not is_named:
        given, stored = {"input": given}, {"input": stored}
    key_tag, arguments = 0, {}
    for name, value in given.items():
        if isinstance(stored, dict) and name in stored and stored[name] == value:
            arguments[name] = digest(value, b"")
        else:
            arguments[name], key_tag = digest(value), _KEY_TAG
    return digest([is_named, arguments], _KEY if key_tag else b""), key_tag, arguments
