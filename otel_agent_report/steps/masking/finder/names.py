"""Which names announce a secret, and what kind. A name is judged by how it ends."""

import re
from enum import Enum
from functools import lru_cache

MAX_NAME_CHARS = 100  # What comes before these is not looked at.


class Kind(Enum):
    STRONG = "strong"  # Whatever it holds is a secret.
    WEAK = "weak"  # Also an everyday word: in text, the value must look the part.
    IN_CONTEXT = "in context"  # As WEAK, but only in text: `?key=`, `pass: `.
    AUTHORIZATION = "authorization"
    COOKIE = "cookie"


def _words(listed: str) -> frozenset[str]:
    return frozenset(listed.split())


_PASSWORDS = ("password", "passwords", "passwd", "passphrase", "passcode")
_KEY_OWNERS = _words(
    "api secret private access account signing encryption master subscription auth app application license "
    "admin client consumer role ssh hmac openai anthropic gemini stripe"
)
_PASS_OWNERS = _words(
    "db database smtp mail email user admin root redis mysql pg postgres ftp proxy ssh auth"
)
_STRONG_OWNERS = _words(
    "access refresh auth api id session bearer bot client app security private webhook jwt"
)
_HARMLESS_TOKENS = _words(
    "page next max min per num first last start end stop eos bos pad unk sep cls mask special input output "
    "prompt completion total cached continuation pagination cursor sync resume cancel cancellation progress "
    "idempotency"
)
_QUESTIONS = _words("is has use uses with without require requires include allow needs")

# A name may go on after its telling word: API_KEY_PROD, password_confirmation.
TRAILERS = _words("value prod production dev staging test live base data hash header confirm confirmation")

# Each secret name ends in one of these, then perhaps a number or one trailer. The sieve is built from them.
ENDINGS = (
    *_PASSWORDS,
    *(f"{owner} key" for owner in sorted(_KEY_OWNERS)),
    *("api keys", "token", "secret", "secrets", "authorization", "cookie", "cookies"),
    *(
        "credential",
        "credentials",
        "auth",
        "jwt",
        "pwd",
        "pass",
        "github pat",
        "amz signature",
        "goog signature",
    ),
)
QUERY_NAMES = ("key", "sig", "signature")  # Secret only after "?" or "&".


@lru_cache(4096)
def kind_of(name: str) -> Kind | None:
    """The kind of secret that *name* announces, if any."""
    if name.startswith("gen_ai.usage."):
        return None
    words = [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    has_trailer = len(words) > 1 and words[-1] in TRAILERS
    if has_trailer:
        words.pop()
    if not words or (len(words) > 1 and words[0] in _QUESTIONS):
        return None
    last, owner, joined = words[-1], "".join(words[-2:-1]), "".join(words)

    if joined.endswith(_PASSWORDS) or (last == "pass" and owner in _PASS_OWNERS):
        return Kind.STRONG
    if joined.endswith(("key", "keys")):
        stem = last.removesuffix("s").removesuffix("key") or owner
        if stem in _KEY_OWNERS or joined.endswith(("apikey", "secretkey", "openaikey")):
            return Kind.STRONG
    if joined.endswith("authorization"):
        return Kind.AUTHORIZATION
    if joined.endswith(("cookie", "cookies")):
        return Kind.COOKIE
    for ending in ("token", "secret"):
        if last.endswith(ending):
            stem = last.removesuffix(ending) or owner
            if ending == "token" and (stem in _HARMLESS_TOKENS or (has_trailer and not stem)):
                return None
            return Kind.STRONG if stem in _STRONG_OWNERS else Kind.WEAK
    if last == "pwd":  # In capitals and alone, it is more often the shell's working directory.
        return Kind.IN_CONTEXT if name == "PWD" else Kind.STRONG
    if last in ("secrets", "credential", "credentials", "auth", "jwt", "pat") and not has_trailer:
        return Kind.WEAK
    if last in QUERY_NAMES or joined == "pass" or (last == "pass" and name.isupper()):
        return Kind.IN_CONTEXT
    return None
