"""The quick scan that all text gets, for places where a secret might be.

A regular expression is fast only if it starts with a fixed, rare byte. So the scan reads a folded copy of
the text, lower-cased and with a "-" in every key prefix, and each pattern starts on its rarest byte and
looks behind. A pattern that matches a text must also match that text's JSON form.
"""

import re
from collections import defaultdict
from typing import NamedTuple

from .fields import PHRASE
from .shapes import GENERATED_SETTING, KEY_PREFIXES, URL_PASSWORD

# Bearer, SG., AKIA, AIza, eyJ and ya29. have no "-" or "_", so one of their characters folds to "-" too.
_FOLD = bytes.maketrans(b"_=[BGIJ9", b"--------").lower()
_ESCAPE, _AT_SIGN, _DASH, _EQUALS = b"\x1b@-="

# In prose, a word such as "token" is a name only if a separator follows, or what could be its value.
_AS_NAME = r"""[a-z\d]*+(?:-|\.[a-z]|["'`*\\ \]]*+[-:>])"""
_SPACE = rf"(?:{PHRASE.decode()})?(?>(?:[ \t|]|\\++t)+)"
_VALUE = r"""(?:\\*+["'`])?(?=[^\0- "\\]{6})(?:[a-z]*+[-\d!@#$%^&*+]|[a-z]{16})|\\*+'"""
_IN_HEADER = r"[,;][a-z]|\t|\\++t| ?\||  "
_LAST_WORD = r"""(?<=password) [a-z]++(?:[\0-\x1f"\\]|\Z)()"""  # As in .netrc. The empty group marks it.


def _word(before: str, rest: str, exceptions: str = "") -> str:
    """The pattern for a hint word, from after its anchor: *before* ends in the anchor, and *rest* follows."""
    word = before + rest
    not_in_prose = rf'(?<=[^ "]{word})|(?<="{word})[a-z]*+[\\"]|(?<=[ |] {word})'
    follows = rf"{not_in_prose}|{_AS_NAME}|[a-z]*+(?:{_SPACE}(?:{_VALUE})|{_IN_HEADER}|{_LAST_WORD})"
    in_a_sentence = rf"(?<= {word})(?:word)? [a-z]{{4,15}}+ "  # The usual case, so it is ruled out first.
    return rf"{rest}(?<={word})(?!{in_a_sentence}){exceptions}(?:{follows})"


_KEY = r"ey(?!word|[b-]oard)(?:(?<=[-.a-z\d]key)|(?=-[a-z])|(?<=(?:ap[i-]|ess|ret|ate|nse) key))"
# Slack's and Discord's webhooks, curl's cookie file, and a Kubernetes Secret: folded, and as written.
_PLACES = r"""s(?<=hooks)(?:\.slack|/[-\d]{9})|ie file|ind[\\"]*+: ?[\\"]*+secret"""
_PLACE_WORDS = (b"hooks", b"Cookie File", b"Secret")
_BY_ANCHOR = {
    "k": [
        _KEY,
        _word("tok", "en", "(?!s|[i-]z)"),
        _word("cook", "[i-]e"),
        "er(?<=docker)c(?:on)?f",
        _PLACES,
    ],
    "p": [
        _word("p", "ass", "(?!e|age|ing|ive)"),
        "w(?:d|(?![a-z]))",
        "at(?![a-z])",
        "sk(?![a-z])",
        "only",  # httpOnly
    ],
    "cre": [_word("secre", "t", "(?!ar)"), _word("cre", "dent")],
    "uth": [_word("auth", "", "(?!or(?![i-]z)|ent)")],
}
_HINT_WORDS = [re.compile(f"{anchor}(?:{'|'.join(each)})".encode()) for anchor, each in _BY_ANCHOR.items()]


def _key_prefixes() -> str:
    """For each prefix, a group that looks behind from its last "-" to where the key starts."""
    heads = defaultdict(list)
    for prefix in " ".join(KEY_PREFIXES).split():
        head, _, rest = prefix.encode().translate(_FOLD).decode().rpartition("-")
        heads[len(head), re.escape(rest)].append(head)
    longest_first = sorted(heads.items(), reverse=True)  # gsk_ before sk_
    groups = (f"{rest}(?<=({'|'.join(each)})-{rest})" for (_, rest), each in longest_first)
    return rf"(?=[-.a-z\d]{{16}})(?:{'|'.join(groups)})"


_KEY_START = re.compile(f"-(?:{_key_prefixes()})".encode())
_SHAPE = re.compile(
    rf"""-(?: earer\  | asic\  | vate\ key | dent-f-ed\  # Bearer, Basic, PRIVATE KEY, IDENTIFIED BY
        | (?<=[ "']-)(?:[abpuw]|-user)(?P<option>)  # A command's option.
        | (?<=01b-|x1b-|033-|key-|sig-|ure-) (?:(?<=[3b]-)|(?<=[?&;6]...-)|(?<=gnature-))  # Colour, a query.
        | {_key_prefixes()} )""".encode(),
    re.VERBOSE,
)
_PGPASS = re.compile(rb":(?:[56]\d{3}|\*):")
_LOGIN_WORDS = (b"@tcp(", b"@unix(", b":oracle:", b"sqlplus ")


class Candidates(NamedTuple):
    hint_words: list[int]  # An offset inside each.
    key_starts: list[int]
    has_shape: bool


def may_hold_secret(data: bytes) -> bool:
    """False promises that nothing would be masked in *data*, nor, if it is JSON, in any string of it."""
    folded = data.translate(_FOLD)
    for pattern in _HINT_WORDS:
        match = pattern.search(folded)
        # Prose often ends a line in "password" and a word. That is a secret only after a .netrc's "login".
        while match and match.lastindex and b"login" not in data[max(match.start() - 500, 0) : match.start()]:
            match = pattern.search(folded, match.start() + 1)
        if match:
            return True
    return _has_shape(data, folded)


def find_candidates(data: bytes) -> Candidates:
    folded = data.translate(_FOLD)
    hint_words = sorted(match.start() for pattern in _HINT_WORDS for match in pattern.finditer(folded))
    if not _has_shape(data, folded) and not any(word in data for word in _PLACE_WORDS):
        return Candidates(hint_words, [], False)
    starts = (match.start(match.lastindex) for match in _KEY_START.finditer(folded) if match.lastindex)
    return Candidates(hint_words, sorted(starts), True)


def _has_shape(data: bytes, folded: bytes) -> bool:
    match = _SHAPE.search(folded)
    while match and match.lastgroup and data[match.start()] != _DASH:  # "But" folds to the option -u.
        match = _SHAPE.search(folded, match.start() + 1)
    if match or _ESCAPE in data or _PGPASS.search(data):
        return True
    if _EQUALS in data and GENERATED_SETTING.search(data):
        return True
    return _AT_SIGN in data and bool(URL_PASSWORD.search(data) or any(word in data for word in _LOGIN_WORDS))
