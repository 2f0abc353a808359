"""Secrets that their shape or their place gives away: provider keys, JWTs, logins in URLs and commands."""

import base64
import re
from collections.abc import Callable, Iterator
from functools import cache, partial

from .names import Hint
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
URL_PASSWORD = re.compile(
    rb""":\\*+/\\*+/(?:[^\s:/"]*+:(?!\d{1,5}(?:[/?#,)]|\\++[nrt/]))([^\s"/]+|[^\s"@:]++)"""
    rb"|([A-Za-z0-9]{32,}+))@"
)
# A variable whose name says nothing, set to a long generated value. Names that end in KEY are judged by name.
GENERATED_SETTING = re.compile(
    rb"""=(?<=[A-Z][A-Z\d_]{2}=)(?<!ID=)(?<!KEY=)(?<!HASH=)(?:\\*+["'])?"""
    rb"(?=[^/\s]{0,30}[a-z][A-Z])([A-Za-z\d][A-Za-z\d+/]{23,}+={0,2})(?![\w.-])"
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
_KUBERNETES_SECRET = rf"kind(?:{_QUOTE})?: ?(?:{_QUOTE})?Secret\b"
# A pattern that must be present, one whose last matched group is the value, and the test of that value.
_PLACES: list[tuple[str, str, Callable[[bytes], bool]]] = [
    ("Bearer ", f"Bearer {_TOKEN}", lambda value: _certain(value) and looks_random(value)),
    ("Basic ", f"Basic {_TOKEN}", _is_login),
    *((name, f"{name}(?<=[?&;6]{name}){_TOKEN}", _likely) for name in ("key=", "sig=")),  # 6 ends \u0026.
    ("ignature=", f"ignature=(?<=[-?&;6 ][sS]ignature=){_TOKEN}", _likely),
    ("@", URL_PASSWORD.pattern.decode(), _certain),
    ("@", r""":(?<=\w:)([^\s"]{1,200}?)@(?:tcp|unix)\(""", _certain),  # Go's MySQL driver.
    (":oracle:", r""":oracle:\w++:\w++\\*+/([^\s"]{1,200})@""", _certain),
    ("sqlplus ", r"""sqlplus (?:-\w++ ){0,3}\w++\\*+/([^\s"]{1,200})@""", _certain),
    (":", rf":(?:[56]\d{{3}}|\*):[\w*-]++:[\w*.@-]++:(?=\S{{4}}){_WORD}(?![ \t])", _certain),  # .pgpass
    ("IDENTIFIED ", rf"""IDENTIFIED (?:WITH \w++ )?BY {_OPENS}(?<=["'])([^\n"'\\]++)""", _certain),
    ("hooks", r"hooks(?:\.slack\.com/services/T\w{1,20}/B\w{1,20}|/\d{9,20})/([\w-]{20,}+)", _likely),
    ("=", GENERATED_SETTING.pattern.decode(), _possible),
    ("Cookie File", rf"(?:TRUE|FALSE){_TAB}\d++{_TAB}[\w.%-]++{_TAB}{_WORD}", _likely),
    (_KUBERNETES_SECRET, rf""":(?: | ?{_QUOTE})([A-Za-z\d+/]{{6,}}+={{0,2}})(?![^\r\n"'\\])""", _is_encoded),
    ("sshpass", f"sshpass{_NEXT}-p{_NEXT}?{_OPENS}{_WORD}", _certain),
    *(
        (command, rf"""{command}\w{{0,9}}+(?=[ "'\\]){_SAME_COMMAND}(?<=[ "'])(?:{options})""", _certain)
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
    for required, pattern, is_secret_here in _PLACES:
        for match in _compiled(pattern).finditer(data) if _compiled(required).search(data) else ():
            if match.lastindex and is_secret_here(match[match.lastindex]):
                yield match.span(match.lastindex)
