"""What an error's text says about its cause."""

import re

_BUSY = r"rate.?limit|overload"
_TIMEOUT = r"time[d ]*out|time.out"
_BAD_REQUEST = r"bad.?request|authenticat|permission|not.?found|context.?length"

# Of a model call: clients retry a transient failure, and not a permanent one.
TRANSIENT = re.compile(rf"\b(?:408|429|5\d\d)\b|{_BUSY}|{_TIMEOUT}|connect|unavailable", re.IGNORECASE)
PERMANENT = re.compile(rf"\b(?:40[0-4]|413|422)\b|{_BAD_REQUEST}|invalid|rejected", re.IGNORECASE)
# The request was turned away. After any other error, such as a timeout, tokens may have been spent.
REFUSED = re.compile(
    rf"\b(?!408|499|504)[45]\d\d\b(?! ?m?s\b)|{_BUSY}|{_BAD_REQUEST}|unavailable|invalid.?request"
    r"|connection.?refused|ConnectError",
    re.IGNORECASE,
)
TIMED_OUT = re.compile(_TIMEOUT, re.IGNORECASE)
# Narrower than TRANSIENT, as a tool's error may quote an amount or say that an item is unavailable.
SERVICE_TROUBLE = re.compile(
    rf"\b(?:429|50[234])\b|{_BUSY}|{_TIMEOUT}|service.?unavailable|connect(?:ion|error)|ECONN", re.IGNORECASE
)
BUG = re.compile(r"\b(?:Type|Key|Index|Attribute|Name|UnboundLocal|ZeroDivision|Import|Reference)Error\b")
