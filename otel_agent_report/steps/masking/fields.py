"""The values that secret names introduce, in JSON, reprs, env files, YAML, headers, XML, commands and code.

This module only reads the syntax. `names` and `values` decide what is a secret.
"""

import re
import string
from collections.abc import Iterator
from dataclasses import dataclass

from .containers import find_in_container
from .labels import Label
from .names import Hint, hint_of
from .quoting import OPENING, SPACE, may_close_a_string, quoted_end
from .values import JUDGED_BYTES, is_caption, is_code, is_secret, looks_random, mentions_secret, read_header

Found = tuple[int, int] | tuple[int, int, bytes]  # The third is a quote to put around the mask.

_NAME_BYTES = (string.ascii_letters + string.digits + "_.-").encode()
_MAX_NAME = 100
_NAME_END = re.compile(rb"(?:[\w-]|\.(?=\w)){0,%d}" % _MAX_NAME)
_ESCAPE = re.compile(rb"\\++(?:u00[0-9a-fA-F]{2}|x[0-9a-f]{2}|[nrt])?")
_OWNER = re.compile(
    rb"(?i:(?:\b|(?<=\\n))(?<!\\)(?:api|access|secret|private|license|client|auth|refresh)) \Z"
)
_KEY_HEADING = re.compile(rb"(?i:key)(?: #?\d{1,2})?:")
_WORD_BEFORE = re.compile(rb"(?:\b|(?<=\\n))(?<!\\)[A-Z][A-Za-z]{1,14} \Z")

# How a sentence leads from a name to its value: "the password for bob is", "has been reset to".
PHRASE = (
    rb"""[ ]for(?:[ ][^\s"\\]{1,40}){1,3}?(?::|[ ]is\b)|(?:[ ]is|[ ]was|[ ]has[ ]been)?[ ](?:re)?set[ ]to:?"""
)
PHRASE += rb"|[ ]is\b:?|[ ](?:provided|supplied|given|used|created|generated):"
# What can join a name to its value: an assignment, an operator that only a quoted value follows, or a space.
_BLANK = rb"(?:[ \t]++|\\++t)"
_JOIN = re.compile(
    rb"""(?:</\w{1,9}>%b<(?:string|value))?  # XML with the name and the value in elements of their own.
        (?:[ ](?:\#?\d{1,2}|\((?!str|bytes)[a-z ]{1,20}\))(?=:))?  # Key 1:, and Key (prod):
        (?P<gap>["'`*\\ \]]*+)
        (?: (?P<assigns>:-(?=[^\s}]++\})|[:?]=|=>|=(?!=)|:(?!:)|>)(?:\*\*(?=\ ))?
          | (?<=["'])(?P<comma>,)%b(?:default=)?
          | (?P<operator>===?|(?:\)\ )?(?:\|\||\?\?|or\ )) ) (?>%b*)
      | (?P<space>%b|[`*]*+(?=%b))(?>(?:%b|\|)+)"""
    % (SPACE, SPACE, _BLANK, PHRASE, _BLANK, _BLANK),
    re.VERBOSE,
)
_WRAPPER = rb"(?:\w{1,20}(?: \| None)? = )?(?:Secret(?:Str|Bytes)?\()?"
_QUOTED = re.compile(rb"%b[bfruN]?(%b)" % (_WRAPPER, OPENING))
_QUOTED_BELOW = re.compile(rb"%b(%b)" % (SPACE, OPENING))
_ALONE_BELOW = re.compile(rb"(?:\r?\n|\\++n){1,2}+ *+([\w+/.~-]++=*+)(?=[\r\n]|\\++[rn]|\\*+\"|\Z)")
_NUMBER = re.compile(rb"\d{4,}+(?![\w.+-])")
_BARE = re.compile(
    rb"""(?:`|[|>][+-]?(?:\r?\n|\\++n)\ ++)?  # Markdown, or a YAML block.
    ((?>(?: [^\s"'`\\&;,<]++ | \\++(?!u00(?:2[267]|3c))[^\snrt"'] | <(?!/)
       | [&;,](?!\s|\\++n|(?:amp;)?[\w.%\[\]-]{1,40}(?:\ \w{1,20}){0,2}[=:])  # Unless another field follows.
    )+))""",
    re.VERBOSE,
)
_QUOTED_COOKIE = b"|".join(rb'=\\{%d}"[\w./+=%%|-]++\\{%d}"' % (count, count) for count in (0, 1, 3, 7))
_COOKIES = re.compile(rb"""(?=[\w.%%-]{1,99}=[^\s;])(?>(?:%b|[^\r\n"'`\\=]++|=|\\++/)+)""" % _QUOTED_COOKIE)

# What stands before a name, and after a value.
_LINE_START = re.compile(rb"""(?:\A|\n|\\n)(?P<indent> *+)(?:- |export )?\Z""")
_DIRECTIVE = re.compile(
    rb"(?:(?:\b|\\n)(?:ENV|ARG|[sS]etx?|[sS]et[eE]nv|-g?x) |login\s++\S++(?:\s|\\++[nt])++)\Z"
)
_PAIR_START = re.compile(rb"(\w*+)[(\[]%b[bu]?%b\Z" % (SPACE, OPENING))
_SETTER = re.compile(rb"(?i)get|env|set|put|define|fetch")
_LINE_END = re.compile(rb"""\r|\n|\\++[nr]|\Z|;?\ +\#|;(?:\n|\\++n)|\\*+"[,}\]]""")
_NEXT_SETTING = re.compile(rb"[;&]| \w+=")
_PASSWORD_IN_PROSE = re.compile(rb"(?!\d+-[a-z]).*(?:\d|\w[!#$%&*^]\w)")  # But not "8-character".

_TAG_BYTES = 5000


@dataclass(slots=True)
class _Field:
    data: bytes
    start: int  # Of the name.
    name: bytes
    hint: Hint
    join: re.Match[bytes]

    @property
    def before(self) -> bytes:
        return self.data[max(self.start - 60, 0) : self.start]

    @property
    def name_quote(self) -> bytes:
        gap = (self.join["gap"] or b"").rstrip(b" ")
        return gap[len(gap[:-1].rstrip(b"\\")) :] if gap.endswith((b'"', b"'")) else b""

    @property
    def is_flag(self) -> bool:
        return self.name.startswith(b"-")

    @property
    def is_tight(self) -> bool:
        return self.join[0] in (b"=", b":-")

    def is_named(self, *endings: bytes) -> bool:
        return self.name.lower().endswith(endings)


def find_named_values(data: bytes, hint_words: list[int]) -> Iterator[Found]:
    reached = container_end = 0
    for at in hint_words:
        if at < reached:
            continue
        start, reached = _name_around(data, at)
        if data.startswith(b"(", reached) and reached >= container_end:  # BasicAuth("ann", "...")
            name = data[start:reached].decode()
            container_end, spans = find_in_container(data, reached, name, min(hint_of(name), Hint.LIKELY))
            yield from spans
        label = Label(data, start, reached)
        if entered := label.entered_value():
            yield entered
        for field in _fields(data, start, reached, label):
            value_start = field.join.end()
            if field.join["assigns"] and value_start >= container_end:
                container_end, spans = find_in_container(data, value_start, field.name.decode(), field.hint)
                yield from spans
            if found := _value(field):
                reached = max(reached, found[1]) if field.start == start else reached
                yield found


def _name_around(data: bytes, at: int) -> tuple[int, int]:
    before = data[max(at - _MAX_NAME, 0) : at]
    start = at - len(before) + len(before.rstrip(_NAME_BYTES))
    if start and (escape := _ESCAPE.match(data, start - 1, at)):
        start = escape.end()
    if owner := _OWNER.search(data, max(start - 8, 0), start) or _key_owner(data, start):
        start = owner.start()
    return start, rest.end() if (rest := _NAME_END.match(data, at)) else at


def _key_owner(data: bytes, start: int) -> re.Match[bytes] | None:
    """In a heading, any word before "key" is part of the name: Recovery Key 1: ..."""
    key = _KEY_HEADING.match(data, start)
    return key and _WORD_BEFORE.search(data, max(start - 16, 0), start)


def _fields(data: bytes, start: int, end: int, label: Label) -> Iterator[_Field]:
    """The name with what joins it to a value, and the fields and options that hold what it names."""
    name, join = data[start:end], _JOIN.match(data, end)
    is_variable = name.startswith(b"-") or (name.isupper() and bool(join and join[0] in (b"=", b" ", b":-")))
    if join and (hint := hint_of(name.decode(), is_variable)):
        is_tag = data.endswith((b"<", b">"), 0, start) and data.find(b"</", end, end + _TAG_BYTES) >= 0
        if join["assigns"] != b">" or is_tag or label.is_name():
            yield _Field(data, start, name, hint, join)
    for (start, end), hint in label.holders():
        if hint and (join := _JOIN.match(data, end)):
            yield _Field(data, start, data[start:end] if data.startswith(b"-", start) else name, hint, join)


def _value(field: _Field) -> Found | None:
    data, join, at, name_quote = field.data, field.join, field.join.end(), field.name_quote
    if quoted := _QUOTED.match(data, at) or (name_quote and _QUOTED_BELOW.match(data, at)):
        return _quoted_value(field, quoted[1], quoted.end())
    if join["comma"] or join["operator"]:
        return None
    if name_quote.endswith(b'"') and join["assigns"] != b">":
        # In JSON, only a number can be a secret with no quotes.
        number = _NUMBER.match(data, at) if field.hint is Hint.CERTAIN else None
        return number and (number.start(), number.end(), name_quote if len(name_quote) % 2 == 0 else b'"')
    if field.is_named(b"cookie", b"cookies") and not field.is_tight and (cookies := _COOKIES.match(data, at)):
        return cookies.span()
    if (below := _ALONE_BELOW.match(data, at)) and is_secret(Hint.POSSIBLE, below[1]):
        return below.span(1)  # "Here is your token:", and then the token on a line of its own.
    return _bare_value(field)


def _quoted_value(field: _Field, quote: bytes, opened: int) -> Found | None:
    data, join = field.data, field.join
    if (quote != field.name_quote or join["assigns"] != b":") and may_close_a_string(data, opened):
        return None
    end = quoted_end(data, opened, quote, opened + JUDGED_BYTES)
    skipped, hint = read_header(field.name.decode(), field.hint, data[opened:end])
    start = opened + skipped
    value = data[start:end]
    if value.startswith(b"-----BEGIN") or (value.startswith(b"-") and join["comma"] and field.is_flag):
        return None
    if join["comma"] and re.match(rb" *:", data[end + len(quote) : end + len(quote) + 4]):
        return None  # It is the name of an object's next field.
    if join["comma"] and not field.is_flag:
        hint = _hint_in_list(field, hint, value, end + len(quote))
    elif (
        join["space"] == b""
        and not field.is_flag
        and not (quote.endswith(b"'") or _is_directive(field) or b"-" in field.name)
    ):
        hint = min(hint, Hint.LIKELY)  # Prose quotes words too.
    return (start, quoted_end(data, start, quote, len(data))) if is_secret(hint, value) else None


def _hint_in_list(field: _Field, hint: Hint, value: bytes, after: int) -> Hint:
    """What a name says about the string after it, which may be just another name."""
    pair = _PAIR_START.search(field.before)
    if not pair or re.match(rb"%b,%b%b" % (SPACE, SPACE, OPENING), field.data[after : after + 40]):
        return Hint.POSSIBLE
    if field.name == b"Authorization":
        return Hint.CERTAIN
    is_setting = b"-" in field.name or field.name.isupper() or _SETTER.search(pair[1])
    is_another_variable = value.isupper() and not looks_random(value)
    is_header = field.is_named(b"authorization", b"cookie")
    return hint if is_header or (is_setting and not is_another_variable) else min(hint, Hint.LIKELY)


def _bare_value(field: _Field) -> Found | None:
    data, at = field.data, field.join.end()
    if field.join["assigns"]:
        at += read_header(field.name.decode(), field.hint, data[at : at + 40])[0]
    head = _BARE.match(data, at, at + JUDGED_BYTES)
    if not head:
        return None
    value = _trimmed(head[1])
    if field.join["assigns"] == b">" and is_caption(data[at : at + JUDGED_BYTES].partition(b"<")[0]):
        return None
    if value.startswith((b"-----", b"[", b"{")) or is_code(head[1]) or is_code(value):
        return None
    if not is_secret(Hint.CERTAIN, head[1]):  # Trimming can spoil a placeholder, such as "sk-...".
        return None
    judge = _is_assigned_secret if field.join["assigns"] else _is_secret_after_space
    whole = _BARE.match(data, at) if judge(field, value, head.start(1) + len(value)) else None
    return whole and (whole.start(1), whole.start(1) + len(_trimmed(whole[1])))


def _trimmed(value: bytes) -> bytes:
    return value.rstrip(b".,;:)]}")


def _is_assigned_secret(field: _Field, value: bytes, end: int) -> bool:
    data, separator = field.data, field.join["assigns"]
    is_spaced = separator not in (b":", b">") and not field.is_tight  # As in code, or an INI file.
    if is_spaced and re.match(rb"\(|[a-z_]+\d*_[a-z_\d]*\Z", value):
        return False
    if not is_secret(field.hint, value):
        return False
    if field.hint < Hint.CERTAIN or looks_random(value) or _NUMBER.match(value):
        return True

    # A plain word is a secret only where code and prose would not put one.
    if value.isdigit() or data.startswith((b",", b")"), end):
        return False
    follows_a_setting = field.before.endswith((b"?", b"&", b";", b"u0026"))
    if separator == b">" or (field.is_tight and (follows_a_setting or field.name.isupper() or field.is_flag)):
        return not (value.isupper() and mentions_secret(value))
    if field.is_tight and _NEXT_SETTING.match(data, end):
        return True
    if mentions_secret(value) and (is_spaced or not field.name.isupper()):
        return False
    line = _LINE_START.search(field.before)
    return bool(line and _LINE_END.match(data, end) and len(value) > 3 and not (is_spaced and line["indent"]))


def _is_secret_after_space(field: _Field, value: bytes, end: int) -> bool:
    if value.startswith((b"-", b"(")):
        return False
    if field.hint is Hint.CERTAIN and not looks_random(value):  # A plain word must end a setting.
        ends = _LINE_END.match(field.data, end) or (field.is_flag and field.data.startswith(b" -", end))
        is_word_for_it = value.isupper() or mentions_secret(value) or len(value) < 4
        return bool(ends) and _is_directive(field) and not is_word_for_it and is_secret(field.hint, value)
    if _is_directive(field):
        return is_secret(field.hint, value)
    is_password = field.hint is Hint.CERTAIN and _PASSWORD_IN_PROSE.match(value)
    return is_secret(Hint.LIKELY if is_password else Hint.POSSIBLE, value)


def _is_directive(field: _Field) -> bool:
    """Whether a name and a space are a flag, a line of a Dockerfile, a .netrc or the like, and not prose."""
    if field.is_flag or _DIRECTIVE.search(field.before):
        return True
    is_one_word = re.fullmatch(rb"(?i)pass(?:word)?|secret|token|auth|cookie|\w+ \w+", field.name)
    return not is_one_word and _LINE_START.search(field.before) is not None
