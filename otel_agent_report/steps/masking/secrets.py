"""Finding credentials in text, and masking them. The patterns are in `finder`, which loads on first need."""

from collections.abc import Callable
from functools import cache, lru_cache

from .finder.names import MAX_NAME_CHARS, Kind, kind_of

MASK = "[redacted]"

_MAX_PASSES = 8
_QUOTE = ord('"')


@cache
def _gate() -> Callable[[bytes, bool], bool]:
    from .finder import sieve

    return sieve.may_hold_secret


def may_hold_secret(json_bytes: bytes) -> bool:
    """False promises that `mask_secrets` changes no string in this JSON, and that no name marks a value."""
    return _gate()(json_bytes, json_bytes[0] != _QUOTE)


def is_secret_name(name: str) -> bool:
    """Whether the value of a key or attribute called *name* is a secret."""
    return _ends_as_secret_name(name[-MAX_NAME_CHARS:])


@lru_cache(4096)
def _ends_as_secret_name(name: str) -> bool:
    from .finder import sieve

    # Asking the sieve too keeps the gate's promise, whatever the name.
    is_sieved = sieve.NAME.match(sieve.folded(name.encode(errors="replace") + b":"))
    return is_sieved is not None and kind_of(name) not in (None, Kind.IN_CONTEXT)


def mask_secrets(text: str) -> str:
    """*text* with MASK in place of each secret; the same object if it has none. JSON stays valid JSON."""
    original = data = str.encode(text, "utf-8", "surrogatepass")
    # A mask can change how its neighbours read, so the result is looked at again until it stands.
    for _ in range(_MAX_PASSES):
        if not _gate()(data, False) or (masked := _mask_once(data)) == data:
            break
        data = masked
    return text if data is original else data.decode("utf-8", "surrogatepass")


def _mask_once(data: bytes) -> bytes:
    from .finder import fields, key_blocks, shapes, sieve

    view = sieve.folded(data)
    found = [*fields.find_fields(data, view), *fields.find_told_passwords(data, view)]
    found += shapes.find_url_passwords(data)
    if sieve.has_shape(data, view):
        found += shapes.find_prefixed_keys(data, sieve.shape_starts(view))
        found += [*shapes.find_by_context(data), *key_blocks.find_key_blocks(data)]

    pieces: list[bytes] = []
    reached = 0
    for start, end, *quote in sorted(found):
        if start >= reached:
            pieces += [data[reached:start], *quote, MASK.encode(), *quote]
        reached = max(reached, end)
    return b"".join([*pieces, data[reached:]])
