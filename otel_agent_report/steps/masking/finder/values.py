"""Telling a secret value from a word, a piece of code or a stand-in."""

import re

JUDGED_BYTES = 200  # A value is judged by its start, so that the work for each is bounded.

_PLACEHOLDER = re.compile(
    rb"""
      \$\{[^{}]*\}? | \$\(.* | \$?\{\{.* | \$[A-Z_][A-Z0-9_]* | \$[a-z_]+ | \$\d | \$env:\w+ | %\w+%
    | \{[\w.\[\]()!:'"]*\}? | %(?:\(\w+\))?[sr] | <[\w -]*>? | \[[A-Za-z_ ]+\]?
    | (?:[a-z]{2,4}[-_])?(?>(?:[*.?_\#-]|\xe2\x80[\xa2\xa6]|[xX]{3})*)[xX]*
    | (?i: your[\w -]* | none | null | nil | undefined | true | false | redacted | n/a | string | -?infinity )
    """,
    re.VERBOSE,
)
_TEMPLATE = re.compile(rb"(?>(?:\$?\{[A-Za-z_][\w.]*\}|%s|[:/ .-])+)")
_CODE = re.compile(
    rb"""
      [!*&(]*[A-Za-z_]\w*+(?>(?:(?:\.|\?\.|::|->)[A-Za-z_]\w*+)*)
      (?:\((?:[\w.]*(?:[(),\[=].*)?) | \[(?:[\w.:-]*(?:[\[\],].*)?))
    | [A-Za-z_][a-z_.]{3,}+[(\[][a-z*{].*
    | [!*&(]*[A-Za-z_]++\d?(?>(?:(?:\.|\?\.|::|->)[A-Za-z_]++\d?)+)!?
    | [A-Za-z]+<[A-Za-z]+.* | \([A-Za-z_]* | (?:~|\.\.?)?/[a-z._-]+/[\w./-]* | https?://.*
    """,
    re.VERBOSE,
)
# Words as people join them: snake_case, kebab-case, camelCase, CONSTANTS, a/path.
_WORDS = re.compile(
    rb"(?>(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[A-Z]{2,15}+(?![A-Za-z])|[A-Z]{2,5}(?=[A-Z][a-z]{2})|T\Z|[_./-])+)"
)
_WORDY = re.compile(rb"(?>(?:(?:[a-z]{1,15}+|[A-Z]{1,15}+)\d?[_./-]++){2,})[A-Za-z]{0,15}+\d?")


def is_placeholder(value: bytes) -> bool:
    """Whether *value* only stands in for a secret: empty, a variable, a template, stars, our own mask."""
    return len(value) < JUDGED_BYTES and _PLACEHOLDER.fullmatch(value) is not None


def is_template(value: bytes) -> bool:
    """Whether *value* is only slots and punctuation, such as "{user}:{password}"."""
    return _TEMPLATE.fullmatch(value) is not None


def is_code(value: bytes) -> bool:
    """Whether *value* is a call, an index, an attribute, a type or a place to fetch the secret from."""
    return _CODE.fullmatch(value) is not None and not re.search(rb"[#$^@]|\w[!%]\w", value)


def is_words(value: bytes) -> bool:
    return bool(_WORDS.fullmatch(value) or _WORDY.fullmatch(value))


def looks_random(value: bytes) -> bool:
    """Whether *value* is long enough for a token, and is neither words nor a small number."""
    value = value[:JUDGED_BYTES]
    if value.isdigit():
        return len(value) >= 12
    return len(value) >= 6 and not is_words(value) and re.search(rb"[A-Za-z]", value) is not None
