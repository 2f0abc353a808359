"""Whether a value is a secret, given how strongly its name hints at one."""

import re

from .names import Hint

JUDGED_BYTES = 200  # Only the start of a value is judged, which bounds the work for each.

# Stands in for a secret: nothing, a variable, a template, stars, our own mask.
_PLACEHOLDER = re.compile(
    rb"""
      \$\{[^{}]*\}? | \$\(.* | \$?\{\{.* | \$[A-Z_][A-Z0-9_]* | \$\d | \$env:\w+ | %\w+%
    | \$[a-z_]*(?:pass|pw|key|token|secret|plain)[a-z_]*
    | \{(?:\w[\w.\[\]()!:'"]*)?\}? | %(?:\(\w+\))?[sr] | <[\w -]*>? | \[[A-Za-z_ ]+\]?
    | (?>(?:\$?\{[A-Za-z_][\w.]*\}|%s|[:/ .-])+)
    | (?:[a-z]{2,4}[-_])?(?>(?:[*.?_\#-]|\xe2\x80[\xa2\xa6]|[xX]{3})*)[xX]*
    | (?i: your(?:[-_ ][\w -]*|[a-z]*(?:key|token|secret|password)\w*) | redacted | n/a )
    """,
    re.VERBOSE,
)
# Ordinary under any name: a literal, a type, a state, a path, a range of versions.
_NEVER_SECRET = re.compile(
    rb"""
      (?i: none | null | nil | undefined | true | false | -?infinity
         | string | str | bytes | int | bool | boolean | text | varchar | any | object
         | required | optional | missing | invalid | unset | empty | hidden | yes | no | on | off | unknown
         | expired | incorrect | valid | enabled | disabled | ok | passed | failed | skipped | error
         | read | write ) \??
    | Password | [A-Z][A-Za-z]*(?:Str|String|Type|Bytes|Field|Token|Auth)
    | (?:~|\.\.?)\\*/[\w./\\-]* | \\*/(?:[a-z][a-z\d._-]{2,}|Users|Volumes)(?:\\*/.*)? | [A-Z]:\\.*
    | (?:[\^~]|[<>]=?\ ?)\d+\.[\dx][\w.*|<>=^~ -]*
    """,
    re.VERBOSE,
)
# Ordinary unless the name leaves no doubt: a version, a date, a colour, a file, an address.
_RARELY_SECRET = re.compile(
    rb"""
      v?\d+(?:\.[\dx]+)+(?:[-+]?[a-z][a-z\d.-]{0,20})? | \d{4}-\d\d-\d\d[\d:.TZ+-]* | 0x[\da-fA-F]{40}
    | \#[\da-fA-F]{6} | .*\.[a-z]{2,4} | (?:workspace|npm|file|github|arn|urn):.*
    """,
    re.VERBOSE,
)
# A call, an index, an attribute, a generic type, or a URL to fetch the secret from.
_CODE = re.compile(
    rb"""
      [!*&(]*[A-Za-z_]\w*+(?>(?:(?:\.|\?\.|::|->)[A-Za-z_]\w*+)*)
      (?:\((?:[\w.]*(?:[(),\[=].*)?) | \[(?:[\w.:-]*(?:[\[\],].*)?))
    | [A-Za-z_][a-z_.]{3,}+[(\[][a-z*{].*
    | [!*&(]*[A-Za-z_]++\d?(?>(?:(?:\.|\?\.|::|->)[A-Za-z_]++\d?)+)!?
    | [A-Za-z]+<[A-Za-z]+.* | \([A-Za-z_]* | https?:\\*/.*
    """,
    re.VERBOSE,
)
# Words as people join them: snake_case, kebab-case, camelCase, CONSTANTS, a/path.
_WORDS = re.compile(
    rb"""
      (?:[A-Za-z]\d?[_-])?  # X-Api-Key, s3_bucket
      (?>(?:[A-Z]?[a-z]{2,15}+(?![a-z])|[A-Z]{2,15}+(?![A-Za-z])|[A-Z]{2,5}(?=[A-Z][a-z]{2})|T\Z|[_./:-])+)
    | (?>(?:(?:[a-z]{1,15}+|[A-Z]{1,15}+)\d?[_./-]++){2,})[A-Za-z]{0,15}+\d?
    """,
    re.VERBOSE,
)
_GENERATED = re.compile(rb"(?=.*[A-Za-z\d]{10})(?:(?=.*\d)|(?!.*[a-z]{5}))[\w+/\\.~:|%-]{16,}=*")
_MENTION = re.compile(
    rb"(?i:(?:\b|_)(?:pass(?:word|wd|phrase)?|pwd?|key|token|secret)(?:\b|_))|[a-z](?:Pass|Key|Token|Secret)"
)
_MESSAGE = re.compile(rb"\A[A-Z]\S* \S+ .*\.\Z|(?i:\b(?:must|should|cannot|be|too|not|required|invalid)\b)")
# What an interface calls a password or a key, in the languages that are most often translated into.
_TRANSLATION = re.compile(
    r"(?i)\b(?:pass(?:word|wort|ord|phrase)|kennwort|mots? de passe|contrase(?:ña|nya)|senha|palavra.passe"
    r"|wachtwoord|lösenord|adgangskode|salasana|hasł[oa]|heslo|geslo|lozinka|jelszó|parol[aă]|şifre"
    r"|kata sandi|mật khẩu|clé|clave|chave|chiave|schlüssel|sleutel|klucz)\b"
    r"|парол|ключ|κωδικ|סיסמ|كلمة ال|رمز عبور|पासवर्ड|รหัสผ่าน|密[码碼钥]|パスワード|キー|비밀번호"
)
_ESCAPED = re.compile(rb"\\++u([\da-fA-F]{4})")
_SCHEME = re.compile(rb"(?i:bearer|basic|token|digest|bot|api-?key|key|ntlm|negotiate|oauth|ssws|dpop) ++")
_ANY_SCHEME = re.compile(rb"[A-Z][\w-]{2,30} (?=\S{7})")
_COOKIE = re.compile(rb"[\w.%-]{1,99}=[^\s;]")


def read_header(name: str, hint: Hint, value: bytes) -> tuple[int, Hint]:
    """Where in *value* a secret would start, after a scheme such as "Bearer", and the hint for it there."""
    name = name.lower()
    if name.endswith(("cookie", "cookies")) and _COOKIE.match(value):
        return 0, Hint.CERTAIN
    if not name.endswith("authorization"):
        return scheme.end() if (scheme := _SCHEME.match(value)) else 0, hint
    if scheme := _SCHEME.match(value):
        rest = value[scheme.end() :]
        return scheme.end(), Hint.CERTAIN if b" " not in rest or b"=" in rest else hint
    return scheme.end() if (scheme := _ANY_SCHEME.match(value)) else 0, hint


def is_secret(hint: Hint, value: bytes) -> bool:
    value = value[:JUDGED_BYTES]
    if not hint or _PLACEHOLDER.fullmatch(value) or _NEVER_SECRET.fullmatch(value):
        return False
    if hint is Hint.CERTAIN:
        return not _is_about_a_secret(value)
    if b" " in value or not value.isascii() or _RARELY_SECRET.fullmatch(value) or is_code(value):
        return False
    if hint is Hint.LIKELY:
        return len(value) >= 7 and looks_random(value)
    # Names that people make have a number or two in them; generated keys have many.
    return _GENERATED.fullmatch(value) is not None and looks_random(re.sub(rb"\d+", b"-", value, count=2))


def _is_about_a_secret(value: bytes) -> bool:
    """Whether *value* is a caption, a description, a validation message, or the name of a variable."""
    if is_caption(value):
        return True
    if b" " in value:
        return bool(_MESSAGE.search(value)) or (value.count(b" ") > 1 and mentions_secret(value))
    return value.isupper() and b"_" in value and not looks_random(value) and mentions_secret(value)


def is_caption(value: bytes) -> bool:
    """Such as "Mot de passe". Not "senha" or "Passwort1", which people do choose."""
    text = _ESCAPED.sub(lambda code: chr(int(code[1], 16)).encode(errors="replace"), value).decode(
        errors="replace"
    )
    is_phrase = not re.search(r"[\d_@#$%^&*+=]|\A\S*[!.-]\Z|\A[a-z]\S*\Z", text)
    return is_phrase and _TRANSLATION.search(text) is not None


def mentions_secret(value: bytes) -> bool:
    return _MENTION.search(value) is not None


def is_code(value: bytes) -> bool:
    return _CODE.fullmatch(value) is not None and not re.search(rb"[#$^@]|\w[!%]\w", value)


def looks_random(value: bytes) -> bool:
    """Whether *value* is neither short, nor words, nor a small number."""
    value = value[:JUDGED_BYTES]
    if value.isdigit():
        return len(value) >= 12
    return len(value) >= 6 and not _WORDS.fullmatch(value) and re.search(rb"[A-Za-z]", value) is not None
