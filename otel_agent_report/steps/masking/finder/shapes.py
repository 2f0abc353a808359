"""Secrets that their own shape gives away: provider keys, JWTs, URL passwords, command-line credentials."""

import base64
import re
from collections.abc import Iterator
from functools import cache

from .values import is_placeholder, looks_random

# What follows each group of prefixes. No key is shorter than MIN_TAIL_CHARS after its prefix.
MIN_TAIL_CHARS = 12
PREFIXES = {
    # OpenAI, Anthropic, OpenRouter, DeepSeek, Langfuse; GitLab; Slack; Google; and their imitators.
    "sk- xai- pplx- nvapi- tvly- csk- glpat- glrt- gldt- glptt- GOCSPX- pypi-": r"[\w-]{20,}+",
    "xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-": r"[\w-]{12,}+",
    "sk_live_ sk_test_ rk_live_ rk_test_ whsec_": r"[A-Za-z0-9]{16,}+",
    "ghp_ gho_ ghu_ ghs_ ghr_ hf_ gsk_ r8_ npm_ sk_ fw_ fc- dop_v1_ shpat_ sbp_ lin_api_ ntn_": (
        r"[A-Za-z0-9]{20,}+"
    ),
    "github_pat_ lsv2_ pcsk_ glsa_ dckr_pat_ sb_secret_ pylf_": r"[\w-]{20,}+",
    "AIza": r"[\w-]{30,}+",
    "ya29.": r"[\w.-]{20,}[\w-]",
    "SG.": r"[\w-]{22}\.[\w-]{20,}+",
    "AKIA ASIA": r"[A-Z0-9]{16}(?![A-Za-z0-9])",
    "eyJ": r"[\w-]{12,1000}+\.[\w-]{2,}+(?:\.[\w-]++){0,3}|(?:hbGci|0eXAi|raWQi)[\w-]{12,}+",  # Or a cut one.
}
FLAGS = (
    *("password", "db-password", "admin-password", "passphrase", "secret", "client-secret"),
    *("token", "access-token", "auth-token", "api-token", "api-key", "api_key", "apikey", "secret-key"),
)
COMMANDS = ("curl ", "mysql", "mariadb", "sshpass ", "login ")  # Those that take a password after -u or -p.

AT_SIGN = ord("@")
# It matches the JSON form of any text that it matches, so it serves the gate as it is.
URL_PASSWORD = re.compile(
    rb""":\\*+/\\*+/(?:[^\s:/"]*+:(?!\d{1,5}(?:[/?#,)]|\\++[nrt/]))([^\s"/]+|[^\s"@:]++)"""
    rb"|([A-Za-z0-9]{32,}+))@"
)

# A word starts here, also after an escape. After a bare backslash its first letter would be the escape.
_WORD_START = r"(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt])|(?<=%[23][0-9A-Fa-f])|(?<=\\u[0-9A-Fa-f]{4}))"
_B64 = r"(?>(?:[\w.~+/=-]++|\\++/)+)"
_ARGUMENT = r"""(?:\\*+["'](?=[^\s,:\]}]))?(?P<argument>[^\s"'\\]++)"""
_SAME_COMMAND = r"(?:(?!curl |mysql |login )[^\n|;&\\]|\\++\r?\n|\\++[^nr]){0,300}? "
_BY_CONTEXT = (
    rf"Bearer (?P<secret>{_B64})",
    rf"Basic (?P<basic>{_B64})",
    rf"curl(?= ){_SAME_COMMAND}(?:-u ?|--user[ =])\\*+[\"']?[^\s:\"']{{1,99}}:(?P<argument>[^\s\"'\\]++)",
    rf"(?:mysql|mariadb)\w{{0,9}}(?= ){_SAME_COMMAND}-p{_ARGUMENT}",
    rf"(?:sshpass|login(?= ){_SAME_COMMAND}-u \S{{1,99}}) -p {_ARGUMENT}",
    rf"--(?:{'|'.join(FLAGS)}) (?![-=]){_ARGUMENT.replace('argument', 'flag')}",
    r"hooks\.slack\.com/services/T\w{1,20}/B\w{1,20}/(?P<secret>\w{20,}+)",
)


@cache
def _prefixed() -> re.Pattern[bytes]:
    branches = (
        f"(?:{'|'.join(map(re.escape, prefixes.split()))})(?:{tail})" for prefixes, tail in PREFIXES.items()
    )
    return re.compile(f"{_WORD_START}(?:{'|'.join(branches)})".encode())


@cache
def _by_context() -> list[re.Pattern[bytes]]:
    return [re.compile(pattern.encode()) for pattern in _BY_CONTEXT]


def find_url_passwords(data: bytes) -> Iterator[tuple[int, int]]:
    for match in URL_PASSWORD.finditer(data) if AT_SIGN in data else ():
        group = 1 if match[1] else 2
        if not is_placeholder(match[group]):
            yield match.span(group)


def find_prefixed_keys(data: bytes, starts: list[int]) -> Iterator[tuple[int, int]]:
    reached = 0
    for start in starts:
        if start >= reached and (match := _prefixed().match(data, start)):
            reached = match.end()
            if match[0].isupper() or looks_random(match[0][3:]):
                yield match.span()


def find_by_context(data: bytes) -> Iterator[tuple[int, int]]:
    for pattern in _by_context():
        for match in pattern.finditer(data):
            group = match.lastgroup or ""
            value = match[group] if group == "argument" else match[group].rstrip(b".,;)]`")
            if not is_placeholder(value) and _is_secret(group, value, match):
                yield match.start(group), match.start(group) + len(value)


def _is_secret(group: str, value: bytes, match: re.Match[bytes]) -> bool:
    if group == "basic":
        return _is_login(value)
    if group == "flag" and not value.isupper():
        # A plain word is an argument, and not prose about the flag, if it is quoted or more flags follow.
        is_quoted = match.string[match.start(group) - 1] in b"\"'"
        if is_quoted or (len(value) > 3 and match.string.startswith(b" -", match.end())):
            return True
    return group == "argument" or looks_random(value)


def _is_login(encoded: bytes) -> bool:
    """Whether this is "user:password" in base64, and not the next word of a sentence."""
    head = re.sub(rb"[^A-Za-z0-9+/]", b"", encoded[:400])
    return re.fullmatch(rb"[!-~]*:[ -~]*", base64.b64decode(head[: len(head) // 4 * 4])) is not None
