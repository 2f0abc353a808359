"""The quick scan that all text gets, for places where a secret might be.

A regular expression is fast only if it starts with a fixed, rare byte. So the scan reads a folded copy of
the text, lower-cased and with a "-" in every key prefix, and each pattern starts on its rarest byte and
looks behind. A pattern that matches a text must also match that text's JSON form.

The patterns for shapes are made from the rules' own cues. Those for names restate, loosely, what can follow a
name in `fields` and `labels`; a test holds that they hide nothing from the rules.
"""

import re
from collections import defaultdict
from collections.abc import Iterable

from . import key_blocks
from .fields import PHRASE
from .shapes import KEY_PREFIXES, PLACES

COLOUR_CODES = ("\x1b", "1b[", "1B[", "033[")

# Bearer, SG., AKIA, AIza, eyJ and ya29. have no "-" or "_", so one of their characters folds to "-" too.
_FOLD = bytes.maketrans(b"_=[@BGIJ9", b"---------").lower()

# In prose, a word such as "token" is a name only if a separator follows, or what could be its value.
_AS_NAME = r"""[a-z\d]*+(?:-|\.[a-z]|["'`*\\ \]]*+[-:>])"""
_SPACE = rf"(?:{PHRASE.decode()})?(?>(?:[ \t|]|\\++t)+)"
_VALUE = r"""(?:\\*+["'`])?(?=[^\0- "\\]{6})(?:[a-z]*+[-\d!@#$%^&*+]|[a-z]{16})|\\*+'"""
_IN_HEADER = r"[,;][a-z]|\t|\\++t| ?\||  | (?:#?[-\d]{1,2}|\([-a-z ]{1,20}\)):"  # Also "Password 2:"
# "Your password", "Password field", and `secret set NAME --body`
_NEAR_QUOTE = "|".join(f"""(?<=["'].{{{length}}})""" for length in range(6, 30))
_IN_LABEL = rf"""(?=\\*+["'])(?:{_NEAR_QUOTE})| (?:f[i-]eld|[i-]nput|text|[b-]ox)"""
_IN_LABEL += r"|(?: [-\w/.]++){1,4} -(?:-?value|-body|b )"
_LAST_WORD = r"""(?<=password) [a-z]++(?:[\0-\x1f"\\]|\Z)()"""  # As in .netrc. The empty group marks it.


def _word(before: str, rest: str, exceptions: str = "") -> str:
    """The pattern for a hint word, from after its anchor: *before* ends in the anchor, and *rest* follows."""
    word = before + rest
    not_in_prose = rf'(?<=[^ "]{word})|(?<="{word})[a-z]*+[\\"]|(?<=[ |] {word})'
    follows = rf"{not_in_prose}|{_AS_NAME}|[a-z]*+(?:{_SPACE}(?:{_VALUE})|{_IN_HEADER}|{_LAST_WORD})"
    in_a_sentence = rf"(?<= {word})(?:word)? [a-z]{{4,15}}+ "  # The usual case, so it is ruled out first.
    return rf"{rest}(?<={word}){exceptions}(?:[a-z]*+(?:{_IN_LABEL})|(?!{in_a_sentence})(?:{follows}))"


_KEY = (
    r"ey(?!word|[b-]oard)"
    r"(?:(?<=[-.a-z\d]key)|(?=-[a-z]|name)|(?<=(?:ap[i-]|ess|ret|ate|nse) key)"
    r"|(?<=[-a-z] key)(?: #?[-\d]{1,2})?:(?:[\s\"'`*]|\\++[nrt]?){0,9}+[-\w+/\\]{16})"
)
_BY_ANCHOR = {
    "k": [
        _KEY,
        _word("tok", "en", "(?!s|[i-]z)"),
        _word("cook", "[i-]e"),
        "er(?<=docker)c(?:on)?f",
    ],
    "p": [
        _word("p", "ass", "(?!e|age|ing|ive)"),
        "w(?:d|(?![a-z]))",
        "at(?![a-z])",
        "sk(?![a-z])",
        "only",  # httpOnly
    ],
    "cre": [_word("secre", "t", "(?!ar)"), _word("cre", "dent")],
    "u": [_word("au", "th", "(?!or(?![i-]z)|ent)"), "restr(?<=securestr)"],
}
_CUES = {key_blocks.CUE, *COLOUR_CODES, *(cue for place in PLACES for cue in place.cues)}


def _fold(text: str) -> str:
    return text.encode().translate(_FOLD).decode()


def _after(anchor: str, texts: Iterable[str], opens: str = "(?:") -> list[str]:
    """Patterns for the *texts* from after their last *anchor*. *opens* makes a group of what is before."""
    heads = defaultdict(list)
    for text in sorted(texts, key=lambda text: (-len(text), text)):  # gsk_ before sk_
        head, _, rest = _fold(text).rpartition(anchor)
        heads[len(head), re.escape(rest)].append(re.escape(head))
    return [f"{rest}(?<={opens}{'|'.join(each)}){anchor}{rest})" for (_, rest), each in heads.items()]


def _cues_by_anchor() -> dict[str, list[str]]:
    cues = defaultdict(list)
    for cue in _CUES:
        if len(cue) > 1:
            cues[next(anchor for anchor in ("-", *_BY_ANCHOR) if anchor in _fold(cue))].append(cue)
    return {anchor: _after(anchor, each) for anchor, each in cues.items()}


def _whole_patterns() -> list[tuple[int, re.Pattern[bytes]]]:
    """A cue of one byte says too little, so the rule's own pattern is run, with those that start alike."""
    patterns = defaultdict(list, {("\x1b", ""): ["\x1b"]})
    for place in PLACES:
        if len(place.cues[0]) == 1:
            patterns[place.cues[0], place.pattern[0]].append(place.pattern)
    return [(ord(cue), re.compile("|".join(each).encode())) for (cue, _), each in patterns.items()]


def _compile(anchor: str, patterns: list[str]) -> re.Pattern[bytes]:
    return re.compile(f"{anchor}(?:{'|'.join(patterns)})".encode())


_CUE_PATTERNS = _cues_by_anchor()
_KEY_PREFIX = rf"(?=[-.a-z\d]{{16}})(?:{'|'.join(_after('-', ' '.join(KEY_PREFIXES).split(), '('))})"
_KEY_START = _compile("-", [_KEY_PREFIX])
_DASHED = _compile("-", [*_CUE_PATTERNS.pop("-"), _KEY_PREFIX])
# A cue that shares a hint word's anchor shares its pass over the text.
_HINT_WORDS = [_compile(anchor, each + _CUE_PATTERNS.get(anchor, [])) for anchor, each in _BY_ANCHOR.items()]
_UNDASHED = [cue.encode() for cue in _CUES if len(cue) > 1 and "-" not in _fold(cue)]
_WHOLE_PATTERNS = _whole_patterns()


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
    return _has_dashed_or_whole(data, folded)


def find_hint_words(data: bytes) -> list[int]:
    """An offset inside each."""
    folded = data.translate(_FOLD)
    return sorted(match.start() for pattern in _HINT_WORDS for match in pattern.finditer(folded))


def find_key_starts(data: bytes) -> list[int]:
    matches = _KEY_START.finditer(data.translate(_FOLD))
    return sorted(match.start(match.lastindex) for match in matches if match.lastindex)


def has_shape(data: bytes) -> bool:
    return _has_dashed_or_whole(data, data.translate(_FOLD)) or any(data.find(cue) >= 0 for cue in _UNDASHED)


def _has_dashed_or_whole(data: bytes, folded: bytes) -> bool:
    match = _DASHED.search(folded)
    # "But" and "It" fold to options, such as -u.
    while (
        match
        and folded[match.start() - 1] in b" \"'"
        and len(match[0]) == 2
        and data[match.start()] != ord("-")
    ):
        match = _DASHED.search(folded, match.start() + 1)
    for cue, pattern in _WHOLE_PATTERNS:
        if cue in data and pattern.search(data):
            return True
    return match is not None
