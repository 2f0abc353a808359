"""Secret names that stand apart from their values: as one field of a record, or as one argument of several.

{"name": "db-password", "value": ...}, getByLabel("Password").fill(...) and `secret set KEY --body ...`
"""

import re
from collections.abc import Iterator
from itertools import islice

from .names import Hint, hint_of
from .quoting import OPENING, may_close_a_string, quoted_end
from .values import is_secret

_LABEL_BYTES = 100
# These bound the work for each label. A cookie's value, which comes before its label, may take 4 KB.
_BYTES_AFTER, _BYTES_BEFORE, _MAX_MARKS = 2000, 5000, 30
_KEY_END = rb"(?:%b)? {0,20}[:= ] ?" % OPENING
_ASSIGNS = re.compile(rb"(?:%b)? ?[:=]" % OPENING)
# The rest of a short quoted text, and what stands before its opening quote.
_LABEL_END = re.compile(rb"""[^\n"'\\]{0,60}+(?=%b)""" % OPENING)
_LABEL_START = re.compile(rb"""[^\n"'\\]*+(?=["'])""")  # For the text read backwards.
_CONTROL = re.compile(r"(?i)(?<=[a-z])[ _-]?(?:field|input|(?:text ?)?box)\b.*")
_IS_VALUE = re.compile(rb"""(?:[:=] ?|\w )\\*+["']\Z""")
_NAMING = rb"(?i:name|key|variable|label|field|element|selector|locator|placeholder|target|header|\bid)"
_IS_NAME = re.compile(rb"%b%b(?:%b)?[\w/]*\Z" % (_NAMING, _KEY_END, OPENING))

# The fields that may hold a record's value, and what opens, closes or ends a record.
_IN_RECORD = re.compile(
    rb"""(?=[vVdtr{}()>\n\\-])
    (?: (?: [vV]al(?:ue)? | (?:(?<!\w)(?<![a-z]\ )|(?<=\\n)|(?<=\\n\ ))
            (?:default|text|(?P<vague>result|data)) )(?=(?:%b)?\ *+[:=])
      | (?P<opens>[{(]) | (?P<closes>[})])
      | (?P<ends>(?<=["'/\ ])> | (?:(?<=\s)|(?<=\\n))-\ | \n\n | \\n\\++n) )"""
    % OPENING,
    re.VERBOSE,
)
_OPTION = re.compile(  # In a command line, or in a list of arguments.
    rb"""(?:[^\n\\|;&]|\\++["']){0,100}?(?<=[ "'])"""
    rb"""(--(?:value|body)|-Value|-String|-AsPlainText(?= [^-])|-b)(?=[ ="'\\])"""
)
# A call that enters a value: page.fill(NAME, ...), or find(NAME).fill(...)
_ENTERS = rb"(?i:fill(?:_in)?|type|send_?keys|(?:set|input)_?(?:value|text)|press_?sequentially)"
_TAKES_BOTH = re.compile(rb"(?:\b%b[( ]| set )[^\n(),]{1,%d}\Z" % (_ENTERS, _LABEL_BYTES))
_SECOND_ARGUMENT = re.compile(rb"""%b(?:\]%b)?,? ?(?:with: )?(%b)""" % (OPENING, OPENING, OPENING))
_CHAINED_CALL = re.compile(rb"""(?:[^\n\\;]|\\++["']){0,60}?\)\.%b\((%b)""" % (_ENTERS, OPENING))

# Where the name of a field or an option is, and the hint for its value.
Holder = tuple[tuple[int, int], Hint]


class Label:
    """The name at *start* to *end* or, if it is part of a short quoted text, that text."""

    def __init__(self, data: bytes, start: int, end: int) -> None:
        self._data, self._start, self._end = data, start, end
        tail = _LABEL_END.match(data, end)
        head = tail and _LABEL_START.match(data[max(start - _LABEL_BYTES, 0) : start][::-1])
        self._is_quoted = bool(head)
        if head and tail and data.count(b" ", start - head.end(), tail.end()) < 8:
            self._start, self._end = start - head.end(), tail.end()
        self._text = _CONTROL.sub("", data[self._start : self._end].decode(errors="replace"))
        self._name = data[start:end].decode()
        self._name_start, self._name_end = start, end

    def _follows(self, pattern: re.Pattern[bytes], at: int) -> bool:
        return pattern.search(self._data, max(at - 40, 0), at) is not None

    def is_name(self) -> bool:
        """Whether it is given as a name, in a field or an option such as `name` or `selector`."""
        return self._follows(_IS_NAME, self._start) or self._follows(_IS_NAME, self._name_start)

    def holders(self) -> Iterator[Holder]:
        """The fields of its record, or the option of its command, that may hold what it names."""
        has_option = self._data.find(b"-", self._name_end, self._name_end + _LABEL_BYTES) >= 0
        option = _OPTION.match(self._data, self._name_end) if has_option else None
        if option and (hint := hint_of(self._name, True)):
            if self._name.isupper() or self.is_name() or self._name.endswith("SecureString"):
                yield option.span(1), hint
            else:
                yield option.span(1), Hint.POSSIBLE if option[1] == b"-b" else _weaker(hint)
        stated = hint_of(self._text)
        if self._name.replace("_", "").lower() == "httponly":  # The record is a browser's cookie.
            yield from self._value_fields(Hint.CERTAIN, Hint.NONE)
        elif self._name.lower().endswith("name") and _ASSIGNS.match(self._data, self._name_end):  # keyName
            yield from self._value_fields(_weaker(hint_of("a_" + self._name[:-4])), Hint.NONE)
        elif stated and self.is_name():
            yield from self._value_fields(stated, _weaker(stated))
        elif stated and self._is_quoted and self._follows(_IS_VALUE, self._start):
            yield from self._value_fields(_weaker(stated), _weaker(stated))

    def _value_fields(self, hint: Hint, vague_hint: Hint) -> Iterator[Holder]:
        """*vague_hint* is for a field that is nested in the record, or whose name says less than `value`."""
        for field, depth in _fields(self._data, self._end, self._end + _BYTES_AFTER) if hint else ():
            is_vague = depth or field["vague"]
            yield field.span(), vague_hint if is_vague else hint
            if not is_vague:
                return
        if hint and (opened := _record_start(self._data, self._start)) >= 0:
            for field, depth in _fields(self._data, opened + 1, self._start):
                if not depth:
                    yield field.span(), vague_hint if field["vague"] else hint

    def entered_value(self) -> tuple[int, int] | None:
        """The argument that is typed into the control that it names, or set under that name."""
        data = self._data
        if not self._is_quoted:
            return None
        call = _CHAINED_CALL.match(data, self._end)
        if call is None and (call := _SECOND_ARGUMENT.match(data, self._end)):
            call = call if _TAKES_BOTH.search(data, max(self._start - 60, 0), self._start) else None
        if call is None or may_close_a_string(data, start := call.end()):
            return None
        end = quoted_end(data, start, call[1], len(data))
        return (start, end) if is_secret(hint_of(self._text), data[start:end]) else None


def _weaker(hint: Hint) -> Hint:
    return max(Hint(hint - 1), Hint.POSSIBLE) if hint else hint


def _fields(data: bytes, start: int, end: int) -> Iterator[tuple[re.Match[bytes], int]]:
    """The value fields up to the end of the record, each with how deep it is nested."""
    depth = 0
    for match in islice(_IN_RECORD.finditer(data, start, end), _MAX_MARKS):
        depth += bool(match["opens"]) - bool(match["closes"])
        if depth < 0 or (match["ends"] and not depth):
            return
        if match[0].isalpha():
            yield match, depth


def _record_start(data: bytes, at: int) -> int:
    """The brace that is open at *at*, or -1."""
    opened, depth = at, 0
    for _ in range(_MAX_MARKS):
        opened = data.rfind(b"{", max(at - _BYTES_BEFORE, 0), end := opened)
        if opened < 0 or (depth := depth + data.count(b"}", opened, end) - 1) < 0:
            return opened
    return -1
