"""The values that follow secret names in text: JSON, reprs, env files, YAML, headers, queries, XML, code."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from .names import MAX_NAME_CHARS, Kind, kind_of
from .quoting import OPENING, may_close_a_string, quoted_end
from .sieve import NAME, PASSWORD_IS
from .values import JUDGED_BYTES, is_code, is_placeholder, is_template, is_words, looks_random

_NAME_START = re.compile(rb"[-.a-z\d]*+")  # On the folded view.
_ESCAPE = re.compile(rb"\\++(?:u00[0-9a-fA-F]{2}|[nrt])?")
_SEPARATOR = re.compile(rb"(:=|=>|=(?!=)|:(?!:)|>)(?:\*\*(?= ))?(?>(?:[ \t]++|\\++t)*)")
_SPACE = rb"(?>(?:\s++|\\++[nrt])*)"
_QUOTED = re.compile(
    rb"(?:\w{1,20}(?: \| None)? = )?(?:Secret(?:Str|Bytes)?\(|(?P<list>\[)%b)?[bfru]?(?P<quote>%b)"
    % (_SPACE, OPENING)
)
_QUOTED_BELOW = re.compile(rb"%b(?P<list>)(?P<quote>%b)" % (_SPACE, OPENING))
_NEXT_ITEM = re.compile(rb"%b%b,%b(?P<quote>%b)" % (OPENING, _SPACE, _SPACE, OPENING))
_JAR_ENTRY = re.compile(
    rb"(?:\{|%b%b,)%b%b[\w.-]{1,99}%b: ?(?P<quote>%b)" % (OPENING, _SPACE, _SPACE, OPENING, OPENING, OPENING)
)
_LITERAL = re.compile(rb"[\w.+-]{1,1000}")
_NUMBER = re.compile(rb"\d{4,}")
_BARE = re.compile(
    rb"""(?:`|[|>][+-]?(?:\r?\n|\\++n)\ ++)?  # Markdown, or a YAML block.
    ((?>(?: [^\s"'`\\&;,<]++ | \\++(?!u00(?:2[267]|3c))[^\snrt"'] | <(?!/)
       | [&;,](?!\s|\\++n|(?:amp;)?[\w.%\[\]-]{1,40}(?:\ \w{1,20}){0,2}[=:])  # Unless another field follows.
    )+))""",
    re.VERBOSE,
)
_QUOTED_COOKIE = b"|".join(rb'=\\{%d}"[\w./+=%%|-]++\\{%d}"' % (count, count) for count in (0, 1, 3, 7))
_COOKIES = re.compile(rb"""(?=[\w.%%-]{1,99}=[^\s;])(?>(?:%b|[^\r\n"'`\\=]++|=|\\++/)+)""" % _QUOTED_COOKIE)
_SCHEME = re.compile(rb"(?i:bearer|basic|token|digest|bot|api-?key|key|ntlm|negotiate|oauth|ssws|dpop) ++")
_LINE_START = re.compile(rb"(?:\A|\n|\\n)(?P<indent> *+)(?:- |export )?\Z")
_LINE_END = re.compile(rb"""\r|\n|\\++[nr]|\Z| +\#|\\*+"[,}\]]""")
_NEXT_SETTING = re.compile(rb"[;&]| \w+=")
_TYPE_OR_STATE = re.compile(
    rb"(?i:str|bytes|int|bool|boolean|text|any|object|required|optional|missing|invalid|unset|empty|hidden"
    rb"|yes|no|on|off|unknown|expired|incorrect)|[A-Z]\w*(?:Str|String|Type|Bytes|Field)"
)
# A variable, or a description, that is named for the secret.
_MENTION = re.compile(
    rb"(?i:(?:\b|_)(?:pass(?:word|wd|phrase)?|pwd?|key|token|secret)(?:\b|_))|[a-z](?:Pass|Key|Token|Secret)"
)
_TOLD = re.compile(rb"""(?:(%b|`)(?=[\w+/]))?([^\s"'`\\]{1,200})""" % OPENING)

Found = tuple[int, int] | tuple[int, int, bytes]  # The third is a quote to put around the mask.


@dataclass(slots=True)
class _Field:
    data: bytes
    start: int
    name: bytes  # With what lies between it and the separator.
    kind: Kind
    separator: bytes
    value_start: int

    @property
    def name_quote(self) -> bytes:
        name = self.name.rstrip(b" ")
        return name[len(name[:-1].rstrip(b"\\")) :] if name.endswith((b'"', b"'")) else b""

    @property
    def is_tight(self) -> bool:
        return self.separator == b"=" and self.value_start == self.start + len(self.name) + 1

    @property
    def is_strong(self) -> bool:
        if self.name == b"PWD":
            return self.data.endswith(b";", 0, self.start)  # An ODBC connection string.
        return self.kind is Kind.STRONG or (self.kind is Kind.WEAK and self.name.isupper() and self.is_tight)

    @property
    def is_setting(self) -> bool:
        """Whether it is a variable, a flag, or part of a query or connection string, and so not code."""
        if self.separator == b">":
            return True
        follows_another = self.data.endswith((b"?", b"&", b";", b"u0026"), 0, self.start)
        return self.is_tight and (follows_another or self.name.isupper() or self.name.startswith(b"-"))


def find_fields(data: bytes, view: bytearray) -> Iterator[Found]:
    reached = 0
    for name_start, name_end in reversed([match.span()[::-1] for match in NAME.finditer(view)]):
        separator_at = len(data) - 1 - name_end
        if separator_at >= reached and (field := _field(data, view, name_start, separator_at)):
            for found in _values(field):
                reached = found[1]
                yield found


def find_told_passwords(data: bytes, view: bytearray) -> Iterator[Found]:
    """A sentence such as "my password is hunter2"."""
    at = len(view)
    while (at := view.rfind(PASSWORD_IS, 0, at)) >= 0:
        if told := _TOLD.match(data, len(data) - at):
            value = told[2].rstrip(b".,;:)?")
            if not is_placeholder(value) and not is_code(value) and (told[1] or _is_no_word(value)):
                yield told.start(2), told.start(2) + len(value)


def _is_no_word(value: bytes) -> bool:
    if len(value) >= 16:
        return looks_random(value)
    return len(value) >= 6 and re.search(rb"\d", value) is not None and not re.match(rb"\d+-[a-z]", value)


def _field(data: bytes, view: bytearray, matched_to: int, separator_at: int) -> _Field | None:
    separator = _SEPARATOR.match(data, separator_at)
    word = _NAME_START.match(view, matched_to, matched_to + MAX_NAME_CHARS)
    if not separator or not word:
        return None
    start = len(data) - word.end()
    if start and (escape := _ESCAPE.match(data, start - 1)):
        start = escape.end()
    name = data[start:separator_at]
    if separator[1] == b">" and (not data.endswith(b"<", 0, start) or name.endswith(b" ")):
        return None
    kind = kind_of(_ESCAPE.sub(b" ", name[-4 * MAX_NAME_CHARS :]).decode("latin-1"))
    return kind and _Field(data, start, name, kind, separator[1], separator.end())


def _values(field: _Field) -> Iterator[Found]:
    data, at, name_quote = field.data, field.value_start, field.name_quote
    if quoted := _QUOTED.match(data, at) or (name_quote and _QUOTED_BELOW.match(data, at)):
        yield from _quoted_values(field, quoted, _NEXT_ITEM if quoted["list"] else None)
    elif field.kind is Kind.COOKIE and (entry := _JAR_ENTRY.match(data, at)):
        yield from _quoted_values(field, entry, _JAR_ENTRY)
    elif name_quote.endswith(b'"'):
        literal = _LITERAL.match(data, at)
        if literal and field.kind is Kind.STRONG and _NUMBER.fullmatch(literal[0]):
            yield *literal.span(), name_quote if len(name_quote) % 2 == 0 else b'"'
    elif field.kind is Kind.COOKIE and field.separator != b"=" and (cookies := _COOKIES.match(data, at)):
        yield cookies.span()
    elif bare := _bare_value(field):
        yield bare


def _quoted_values(
    field: _Field, opened: re.Match[bytes] | None, next_one: re.Pattern[bytes] | None
) -> Iterator[Found]:
    data = field.data
    while opened:
        quote, start = opened["quote"], opened.end()
        if (quote != field.name_quote or field.separator != b":") and may_close_a_string(data, start):
            return
        if scheme := _SCHEME.match(data, start):
            start = scheme.end()
        end = quoted_end(data, start, quote, start + JUDGED_BYTES)
        if _is_quoted_secret(field, data[start:end], bool(scheme)):
            end = quoted_end(data, start, quote, len(data))
            yield start, end
        opened = next_one.match(data, end) if next_one and data.startswith(quote, end) else None


def _is_quoted_secret(field: _Field, value: bytes, has_scheme: bool) -> bool:
    if is_placeholder(value) or is_template(value) or value.startswith(b"-----BEGIN"):
        return False
    if field.is_strong:
        is_about_it = value.count(b" ") > 1 or (value.isupper() and b"_" in value and is_words(value))
        return not (is_about_it and _MENTION.search(value))
    if field.kind is Kind.COOKIE and re.match(rb"[\w.%-]+=[^\s;]", value):
        return True
    if field.kind is Kind.AUTHORIZATION and has_scheme:
        return b" " not in value or b"=" in value
    return b" " not in value and _is_token(field, value)


def _is_token(field: _Field, value: bytes) -> bool:
    if not value.isascii() or is_code(value):
        return False
    if field.kind is Kind.IN_CONTEXT and re.search(rb"\.[a-z]{2,4}\Z", value):  # ?key=photos/7.jpg
        return False
    return len(value) >= 7 and looks_random(value)


def _bare_value(field: _Field) -> Found | None:
    data, at = field.data, field.value_start
    scheme = _SCHEME.match(data, at)
    at = scheme.end() if scheme else at
    head = _BARE.match(data, at, at + JUDGED_BYTES)
    if not head:
        return None
    value = _trimmed(head[1])
    if is_placeholder(value) or is_placeholder(head[1]) or value.startswith(b"-----") or is_code(head[1]):
        return None
    if is_code(value) or not _is_bare_secret(field, value, head.start(1) + len(value)):
        return None
    whole = _BARE.match(data, at)
    return whole and (whole.start(1), whole.start(1) + len(_trimmed(whole[1])))


def _trimmed(value: bytes) -> bytes:
    return value.rstrip(b".,;:)]}")


def _is_bare_secret(field: _Field, value: bytes, end: int) -> bool:
    data = field.data
    is_spaced = field.separator != b":" and not field.is_tight and field.separator != b">"
    if re.match(rb"[\[{(]|[a-z_]+\d*_[a-z_\d]*\Z" if is_spaced else rb"[\[{]", value):
        return False
    if not field.is_strong:
        return _is_token(field, value)
    if looks_random(value) or _NUMBER.fullmatch(value):
        return True

    # A plain word is a secret only where code and prose do not put one.
    if _TYPE_OR_STATE.fullmatch(value) or value.isdigit() or data.startswith((b",", b")"), end):
        return False
    if field.is_setting:
        return not (value.isupper() and _MENTION.search(value))
    if field.is_tight and _NEXT_SETTING.match(data, end):
        return True
    if _MENTION.search(value) and (is_spaced or not field.name.isupper()):
        return False
    line = _LINE_START.search(data[max(field.start - 60, 0) : field.start])
    return bool(line and _LINE_END.match(data, end) and len(value) > 3 and not (is_spaced and line["indent"]))
