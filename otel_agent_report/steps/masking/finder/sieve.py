"""The quick look that all text gets: where might a secret be?

A regular expression is fast only while it looks for one fixed byte. So the text is folded, until every name
ends at a ":" and every key prefix holds a "-", and reversed, so that a pattern starts on that byte and reads
what was written before it. The patterns here are therefore spelled backwards.

Whatever a pattern matches in a text, it also matches in that text's JSON form. The gate rests on this.
"""

import re
from collections.abc import Iterable
from itertools import groupby

from .names import ENDINGS, QUERY_NAMES, TRAILERS
from .shapes import AT_SIGN, COMMANDS, FLAGS, MIN_TAIL_CHARS, PREFIXES, URL_PASSWORD

# The rare characters stand in for the prefixes that have no dash: Bearer, SG., AKIA, AIza, eyJ, ya29.
_FOLD = bytes.maketrans(b"=>_BGIJ9", b"::------").lower()


def folded(data: bytes) -> bytearray:
    """The view of *data* that the patterns read. Its byte i is byte -1-i of *data*."""
    view = bytearray(data).translate(_FOLD)
    view.reverse()
    view.append(10)  # So that the first byte, too, has one before it.
    return view


def _backwards(word: str, any_case: bool) -> list[str]:
    """A pattern for each character of *word*, last first. A space stands for any separator, or none."""
    pieces = []
    for character in reversed(word):
        spellings = (character + character.upper() if any_case else character).encode().translate(_FOLD)
        options = re.escape(bytes(sorted(set(spellings))).decode())
        is_one = len(set(spellings)) == 1
        pieces.append("[-. ]?" if any_case and character == " " else options if is_one else f"[{options}]")
    return pieces


def _tree(branches: Iterable[list[str]]) -> str:
    """One of *branches*, with shared beginnings written once, so that a wrong byte fails them together."""
    options = [
        head[0] + _tree(branch[1:] for branch in group) if head else ""
        for head, group in groupby(sorted(branches, reverse=True), key=lambda branch: branch[:1])
    ]
    return options[0] if len(options) == 1 else f"(?:{'|'.join(options)})"


def _name_pattern() -> str:
    common_tokens = r"(?![-. ]?(?:egap|txen|xam|rep)(?!\\))"
    endings = [_backwards(word, True) + [common_tokens] * (word == "token") for word in ENDINGS]
    gap = r"""[-"'`*\\ \]\d]*+"""
    # A name and its value may be two fields: {"name": "DB_PASSWORD", "value": ...}.
    gaps = dict.fromkeys(TRAILERS, r"[-. \d]*+") | {"value": r"""(?:[-."'\\ ,{:\r\n]|[nr]\\)*+"""}
    any_ending = _tree(endings)
    trailers = _tree([*_backwards(word, True), gaps[word]] for word in TRAILERS)
    in_query = [[*_backwards(word, True), r"(?=[?&]|;pma&|6200u\\)"] for word in QUERY_NAMES]
    return f":{gap}(?:{_tree(endings + in_query)[3:-1]}|{trailers}{any_ending})"


def _after(*words: str) -> str:
    """That the text goes on with one of *words*, which start at the byte last matched."""
    return "(?:" + "|".join(f"(?<={''.join(_backwards(word, False))})" for word in words) + ")"


def _shape_pattern() -> str:
    # Where a word starts, or may: after an escape such as \n, %3D or \u0026.
    word_start = r"(?=[^a-z\d]|[a-z]\\|[-\da-f][23]%|[-\da-f]{4}u\\)"
    scheme = r"(?<=[ea]-[\s\S])(?:(?<=[^ ]{8} rerae-[\s\S])|(?<=[^ ]{8} cisa-[\s\S]))"
    branches = [[before, scheme] for before in (r"[^-a-z\d\0- ]", r"[\n\r\t]", *"nrt")]
    prefixes = []
    for prefix in " ".join(PREFIXES).split():
        pieces = _backwards(prefix, False)
        anchor = pieces.index(r"\-")
        tail = rf"(?<=[-.a-z\d]{{{MIN_TAIL_CHARS}}}{''.join(pieces)})"
        prefixes.append([*pieces[anchor + 1 :], tail])
    branches.append([_tree(prefixes), word_start])
    branches += [
        ["r", "p", _after("PRIVATE KEY")],
        ["/", r"[-a-z\d]{2,21}/secivres/"],  # A Slack webhook: /services/T.../B...
        [r"\-", "(?!-)", f"(?:{_after(*(f'--{flag} ' for flag in FLAGS))}|{_after('--user')}())"],
        [" ", f"(?:(?<=[up]- )()|{scheme})"],
    ]
    return "-" + _tree(branches)


NAME = re.compile(_name_pattern().encode())
_SHAPE = re.compile(_shape_pattern().encode())
_COMMANDS = [word.encode()[::-1] for word in COMMANDS]
PASSWORD_IS = b"assword is "[::-1]


def has_shape(data: bytes, view: bytearray) -> bool:
    """Whether `shapes` or `key_blocks` may find something."""
    has_option = False
    match = _SHAPE.search(view)
    while match:
        # A group marks an option such as -p, which means a password to only a few commands.
        if match.lastindex is None:
            return True
        has_option = has_option or data[-1 - match.start()] == ord("-")
        match = _SHAPE.search(view, match.end())
    return has_option and any(command in view for command in _COMMANDS)


def shape_starts(view: bytearray) -> list[int]:
    """The offsets in the text at which a prefixed key may start, in order."""
    return [len(view) - 1 - match.end() for match in _SHAPE.finditer(view)][::-1]


def may_hold_secret(data: bytes, is_structure: bool) -> bool:
    """In the JSON of a structure, a name may itself be a string: ["--token", x] or {"name": "token", ...}."""
    names = view = folded(data)
    # Only in a list of strings, as a flag, or beside a "value" or "Value".
    if is_structure and (data.find(b'["') >= 0 or data.find(b'"--') >= 0 or data.find(b'alue":') >= 0):
        names = view.replace(b',"', b':"').replace(b'}"', b':"')  # Backwards: each string ends as a key does.
    return (
        NAME.search(names) is not None
        or has_shape(data, view)
        or view.find(PASSWORD_IS) >= 0
        or (AT_SIGN in data and URL_PASSWORD.search(data) is not None)
    )
