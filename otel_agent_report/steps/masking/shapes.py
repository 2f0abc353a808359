"""Secrets that their shape or their place gives away: provider keys, JWTs, logins in URLs and commands."""

import base64
import re
from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import NamedTuple

from .names import IDENTIFIED, Hint
from .quoting import OPENING
from .values import is_secret, looks_random

# What follows each group of prefixes. The prefilter counts on 16 characters at least.
KEY_PREFIXES = {
    # OpenAI, Anthropic, OpenRouter, DeepSeek, Langfuse; GitLab; Google; and their imitators.
    "sk- xai- pplx- nvapi- tvly- csk- glpat- glrt- gldt- glptt- GOCSPX- pypi-": r"[\w-]{20,}+",
    "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-": r"[\w-]{16,}+",
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": r"[A-Za-z0-9]{16,}+",
    "ghp_ gho_ ghu_ ghs_ ghr_ hf_ gsk_ r8_ npm_ sk_ fw_ fc- dop_v1_ shpat_ sbp_ lin_api_ ntn_": (
        r"[A-Za-z0-9]{20,}+"
    ),
    "github_pat_ lsv2_ pcsk_ glsa_ dckr_pat_ sb_secret_ pylf_": r"[\w-]{20,}+",
    "AIza": r"[\w-]{30,}+",
    "ya29.": r"[\w.-]{20,}[\w-]",
    "SG.": r"[\w-]{22}\.[\w-]{20,}+",
    "AKIA ASIA": r"[A-Z0-9]{16}(?![A-Za-z0-9])",
    "eyJ": r"[\w-]{13,1000}+\.[\w-]{2,}+(?:\.[\w-]++){0,3}|(?:hbGci|0eXAi|raWQi)[\w-]{12,}+",  # Or a cut one.
}
_URL_PASSWORD = (
    r""":\\*+/\\*+/(?:[^\s:/"]*+:(?!\d{1,5}(?:[/?#,)]|\\++[nrt/]))([^\s"/]+|[^\s"@:]++)"""
    r"|([A-Za-z0-9]{32,}+))@"
)
# A variable whose name says nothing, set to a long generated value. Names that end in KEY are judged by name.
_GENERATED_SETTING = (
    r"=(?<=[A-Z][A-Z\d_]{2}=)"
    + "".join(f"(?<!{word.upper()}=)" for word in ("id", "key", "hash", *sorted(IDENTIFIED)))
    + r"""(?:\\*+["'])?(?=[^/\s]{0,30}[a-z][A-Z])([A-Za-z\d][A-Za-z\d+/]{23,}+={0,2})(?![\w.-])"""
)

# A word also starts after an escape. After a bare backslash, its first letter would be the escape.
_WORD_START = r"(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt])|(?<=%[23][0-9A-Fa-f])|(?<=\\u[0-9A-Fa-f]{4}))"
_QUOTE = OPENING.decode()
_TOKEN = r"((?>(?:[\w~+/=%-]++|\\++/|\.(?=[\w~+/=%-]))+))"
_WORD = r"""([^\s"'\\`]++)"""
_TAB = r"(?:\t|\\++t)"
_OPENS = rf"(?:{_QUOTE}(?=[^\s,:\]}}]))?"
_NEXT = rf"(?: |{_QUOTE}, ?{_QUOTE})"  # Between arguments, in a command line or in a list.
_SAME_COMMAND = r"(?:(?!curl |mysql |login )[^\n|;&\\]|\\++\r?\n|\\++[^nr]){0,300}?"
_PASSWORD = f"{_NEXT}{_OPENS}{_WORD}"
# The option with which each command takes a password. Long options are found by their name.
_COMMANDS = {
    "curl": rf"""(?:-u{_NEXT}?|--user(?:=|{_NEXT})){_OPENS}[^\s:"']{{1,99}}:{_WORD}"""
    rf"""|-b{_NEXT}(?:{_QUOTE}|(?<=["']))([\w.%-]++=[^\n"'\\]++)|-b ([\w.%-]++=[^\s"'\\]++)""",
    **dict.fromkeys(("mysql", "mariadb"), f"-p{_OPENS}{_WORD}"),
    **dict.fromkeys(("login", "mongo"), rf"(?:-u|--username){_NEXT}{_SAME_COMMAND}-p{_PASSWORD}"),
    **dict.fromkeys(("sqlcmd", "zip"), f"-P{_PASSWORD}"),
    "redis-cli": f"-a{_PASSWORD}",
    "ldap": f"-w{_PASSWORD}",
    "smbclient": rf"-U{_NEXT}{_OPENS}[^\s%]{{1,99}}%{_WORD}",
}


def _is_login(encoded: bytes) -> bool:
    """Whether *encoded* is "user:password" in base64, and not the next word of a sentence."""
    head = re.sub(rb"[^A-Za-z0-9+/]", b"", encoded[:400])
    return re.fullmatch(rb"[!-~]*:[ -~]*", base64.b64decode(head[: len(head) // 4 * 4])) is not None


def _is_encoded(value: bytes) -> bool:
    """Whether *value* is text in base64, or else a long generated value."""
    if len(value) % 4:
        return False
    return re.fullmatch(rb"[ -~]{4,}\n?", base64.b64decode(value[:400])) is not None or _possible(value)


_certain, _likely, _possible = (
    partial(is_secret, hint) for hint in (Hint.CERTAIN, Hint.LIKELY, Hint.POSSIBLE)
)


class Place(NamedTuple):
    cues: tuple[str, ...]  # The text has one of these, also as JSON. The prefilter is made from them.
    pattern: str  # Its last matched group is the value.
    is_secret: Callable[[bytes], bool] = _certain
    requires: str = ""  # A pattern that must be found somewhere in the text.


def _in_query(name: str, starts: str = "?&;6") -> Place:  # 6 ends \u0026.
    return Place(tuple(start + name for start in starts), f"{name}(?<=[{starts}]{name}){_TOKEN}", _likely)


_OPTIONS = tuple(f"{start}-{option}" for start in " \"'" for option in (*"abpuwPU", "-user"))
PLACES = [
    Place(("Bearer ",), f"Bearer {_TOKEN}", lambda value: _certain(value) and looks_random(value)),
    Place(("Basic ",), f"Basic {_TOKEN}", _is_login),
    *map(_in_query, ("key=", "sig=")),
    Place(("ignature=",), f"ignature=(?<=[-?&;6 ][sS]ignature=){_TOKEN}", _likely),
    Place(("@",), _URL_PASSWORD),
    # Go's MySQL driver.
    Place(("@tcp(", "@unix("), r""":(?<=\w:)([^\s"]{1,200}?)@(?:tcp|unix)\(""", requires="@[tu]"),
    Place(("@",), r""":oracle:\w++:\w++\\*+/([^\s"]{1,200})@"""),
    Place(("@",), r"""sqlplus (?:-\w++ ){0,3}\w++\\*+/([^\s"]{1,200})@"""),
    Place((":",), rf":(?:[56]\d{{3}}|\*):[\w*-]++:[\w*.@-]++:(?=\S{{4}}){_WORD}(?![ \t])"),  # .pgpass
    # An account's number and its key, as in a bot's token. Not a UUID or a hash, nor the end of an ARN.
    Place(
        (":",),
        r":(?<=\d{5}:)(?<!:\d{12}:)(?=AA|[\w-]{0,30}\d)(?=[\w-]{0,30}[a-z])(?=[\w-]{0,30}[A-Z])([\w-]{30,}+)",
        _likely,
    ),
    Place(("IDENTIFIED ",), rf"""IDENTIFIED (?:WITH \w++ )?BY {_OPENS}(?<=["'])([^\n"'\\]++)"""),
    # Whoever has a webhook's address can use it.
    Place(("hooks.", "hooks/", "hooks\\"), r"hooks(?:[\w.-]{0,40}+\\*+/){1,6}([\w-]{20,}+)", _possible),
    Place(("=",), _GENERATED_SETTING, _possible),
    Place(("Cookie File",), rf"(?:TRUE|FALSE){_TAB}\d++{_TAB}[\w.%-]++{_TAB}{_WORD}", _likely),
    Place(
        (":Secret", ": Secret", '"Secret', "'Secret"),
        rf""":(?: | ?{_QUOTE})([A-Za-z\d+/]{{6,}}+={{0,2}})(?![^\r\n"'\\])""",
        _is_encoded,
        requires=rf"kind(?:{_QUOTE})?: ?(?:{_QUOTE})?Secret\b",
    ),
    Place(  # A secret that is piped to the command that takes it.
        ("d-stdin", "secret set", "secret put"),
        rf"echo (?:-n )?{_OPENS}{_WORD}(?:{_QUOTE})? ?\|"
        r"[^\n|;&]{1,200}?(?:password-stdin|secret (?:set|put))",
    ),
    Place(_OPTIONS, f"sshpass{_NEXT}-p{_NEXT}?{_OPENS}{_WORD}"),
    *(
        Place(_OPTIONS, rf"""{command}\w{{0,9}}+(?=[ "'\\]){_SAME_COMMAND}(?<=[ "'])(?:{options})""")
        for command, options in _COMMANDS.items()
    ),
]


@cache
def _compiled(pattern: str) -> re.Pattern[bytes]:
    """Compiled on first use, since most programs need few of these."""
    return re.compile(pattern.encode())


_KEY = _WORD_START + "(?:{})".format(
    "|".join(f"(?:{'|'.join(map(re.escape, each.split()))})(?:{tail})" for each, tail in KEY_PREFIXES.items())
)


def find_provider_keys(data: bytes, starts: list[int]) -> Iterator[tuple[int, int]]:
    reached = 0
    for start in starts:
        if start >= reached and (match := _compiled(_KEY).match(data, start)):
            reached = match.end()
            if match[0].isupper() or looks_random(match[0][3:]):
                yield match.span()


def find_by_place(data: bytes) -> Iterator[tuple[int, int]]:
    for cues, pattern, is_secret_here, requires in PLACES:
        if len(cues) == 1 and data.find(cues[0].encode()) < 0:  # Looking for several is no quicker.
            continue
        if not requires or _compiled(requires).search(data):
            for match in _compiled(pattern).finditer(data):
                if match.lastindex and is_secret_here(match[match.lastindex]):
                    yield match.span(match.lastindex)
