"""Telling equal tool inputs from different ones without keeping them."""

import os
from typing import Any

from .._json import SORT_KEYS, json_of

# The key never leaves memory, so that a PIN cannot be guessed from its digest. Digests from two
# processes therefore say nothing about each other, and each carries the tag of its key.
_KEY = os.urandom(16)
KEY_TAG = int.from_bytes(os.urandom(3))
_BITS = 2**48 - 1


def digests(given: Any) -> tuple[int, list[tuple[Any, int]]]:
    """The digest of a tool's whole input, and each argument's name with its own."""
    named = given if isinstance(given, dict) else {"input": given}
    arguments = [(name, hash(_KEY + json_of(value, SORT_KEYS)) & _BITS) for name, value in named.items()]
    return hash((named is given, frozenset(arguments))) & _BITS, arguments
