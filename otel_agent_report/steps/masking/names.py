"""How strongly a name hints that its value is a secret."""

import re
from enum import IntEnum
from functools import lru_cache


class Hint(IntEnum):
    """The stronger the hint, the less a value must look like a secret. `values.is_secret` has the rules."""

    NONE = 0
    POSSIBLE = 1  # mistral_key, token_for_staging
    LIKELY = 2  # token, secret, auth
    CERTAIN = 3  # password, api_key, access_token


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_HINT_WORD = re.compile(
    r"(?P<owner>.*?)(?P<word>pass(?:word|wd|phrase|code)?|pwd|\bpw|key|token(?!s)|secret|cookie)s?"
    r"|(?:master|basic|proxy)?auth|authorization|credentials?|pat|psk|dockerconfigjson|dockercfg|securestring"
)
# The word before "key", "token", "secret" or "pass" can leave no doubt, either way.
_SECRET_OWNERS = {
    "key": _words(
        "api secret private access account signing encryption master subscription auth app application "
        "license admin client consumer role ssh tls ssl hmac openai anthropic gemini stripe"
    ),
    "pass": _words(
        "db database smtp mail email user admin root redis mysql pg postgres ftp proxy ssh auth require "
        "store key"
    ),
    "token": _words("access refresh auth api id session bearer bot client app security private webhook jwt"),
}
_SECRET_OWNERS["secret"] = _SECRET_OWNERS["token"]
# Things that have an id, which some services call their key or token.
IDENTIFIED = _words(
    "doc document sheet spreadsheet folder drive file page thread conversation message record row item "
    "entity issue project"
)
_HARMLESS_OWNERS = {
    "key": IDENTIFIED
    | _words(
        "duplicate public pub publishable site host primary foreign unique sort partition range index "
        "lookup cache idempotency dedup routing object s storage next start last evaluated"
    ),
    "token": IDENTIFIED - {"project", "drive"}
    | _words(
        "next max min per num first last start end stop eos bos pad unk sep cls mask special input "
        "output prompt completion total cached continuation pagination cursor sync resume cancel "
        "cancellation progress idempotency tik"
    ),
}
# A name that ends in one of these holds a fact about the secret: password_length, api_key_id.
_DESCRIPTORS = _words(
    "id ids arn name names type kind format pattern enum ref title label description summary message error "
    "errors hint placeholder required status state code length size count limit usage file path dir url uri "
    "endpoint host domain user username login email address scope scopes provider method mode version "
    "algorithm fingerprint thumbprint sha prefix expires expiry at date time timeout ttl field policy "
    "in encryption encoder hasher"
)
# These only say which secret it is, or how it is spelled: API_KEY_PROD, SecretString.
_QUALIFIERS = _words(
    "value string binary base data hash header confirm confirmation prod production dev staging test live "
    "old new readonly admin"
)
_VERBS = _words("is has use uses with without require requires include allow needs reset forgot change show")
_SECRET_BY_ITSELF = ("passw", "passp", "passc", "pw", "psk", "docker", "secures")
_COLLECTIONS = ("credential", "credentials", "secret", "secrets", "cookie", "cookies")


def _split(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name.replace("SecureString", "Securestring"))]


@lru_cache(4096)
def hint_of(name: str, is_variable: bool = False) -> Hint:
    """*is_variable* is for environment variables and command-line flags, which seldom hold everyday data."""
    words = _split(name)
    if not words or words[-1] in _DESCRIPTORS or (name == "PASS" and not is_variable):  # A test's verdict.
        return Hint.NONE
    return max(_hint_at(words, index, is_variable) for index in range(len(words)))


def _hint_at(words: list[str], index: int, is_variable: bool) -> Hint:
    match = _HINT_WORD.fullmatch(words[index])
    if match is None:
        return Hint.NONE
    word, previous = match["word"] or match[0], words[index - 1] if index else ""
    owner, rest = match["owner"] or previous, words[index + 1 :]
    if word.startswith(_SECRET_BY_ITSELF) or owner in _SECRET_OWNERS.get(word, ()):
        hint = Hint.CERTAIN
    elif owner in _HARMLESS_OWNERS.get(word, ()) or (word == "key" and not owner):
        return Hint.NONE
    elif word == "secret" and rest in (["string"], ["binary"], ["value"]):
        hint = Hint.CERTAIN
    elif word in ("key", "pat") or (word == "pass" and match["owner"]):
        hint = Hint.POSSIBLE
    else:
        hint = Hint.LIKELY

    if not _QUALIFIERS.issuperset(rest):  # API_KEY_OPENAI, but also PASSWORD_HASHER.
        return hint if is_variable and index else max(Hint(hint - 1), Hint.POSSIBLE)
    if previous in _VERBS or (index and words[0] in _VERBS):  # has_password, test_reset_password
        return min(hint, Hint.LIKELY)
    if is_variable and word in ("key", "token", "secret", "pass"):
        return Hint(min(hint + 1, Hint.CERTAIN))
    return hint


def hint_inside(parent: str, parent_hint: Hint, name: str) -> Hint:
    """The hint for the field *name* of an object that is itself the value of *parent*."""
    words = _split(name)
    if not parent_hint or (words and words[-1] in _DESCRIPTORS):
        return Hint.NONE
    if parent.lower().endswith(_COLLECTIONS):
        return Hint.CERTAIN if words == ["value"] else parent_hint
    return parent_hint if parent_hint is Hint.CERTAIN or words == ["value"] else Hint.POSSIBLE
