"""Which messages of a prompt are new to the reader of a run, and which were said before."""

import re
from typing import Any

Message = dict[str, Any]
_CLOSING = re.compile(r"(?:</\w{1,20}>|<end_\w{1,20}>|```)$")  # A stop sequence that a framework put back.


def new_messages(
    prompt: list[int], added: list[int], last_reply: list[int] | None, values: list[Any], *, is_parallel: bool
) -> list[int]:
    """The indexes of the new messages of *prompt*, other than its system messages.

    *added* are the indexes of the messages that the most similar earlier call did not hold. *last_reply* is
    the reply of the call that this one continues. *is_parallel*: that similar call had not ended yet.
    """
    last = len(prompt) - 1
    if last_reply is not None:
        reply = [values[position] for position in last_reply]
        new = [index for index in added if not _is_echo(values[prompt[index]], reply)]
    else:  # Whatever comes before the last answer was carried in from an earlier run.
        answers = (index for index in reversed(range(last)) if values[prompt[index]]["role"] == "assistant")
        last_answer = next(answers, -1)
        new = [index for index in added if index > last_answer]
    if last not in new[-1:] and values[prompt[last]]["role"] == "user":
        # A question that is asked again is new. Agents side by side may share many, which are shown once.
        is_shared = is_parallel and last > 0 and values[prompt[last - 1]]["role"] == "user"
        new += [] if is_shared else [last]
    return [index for index in new if values[prompt[index]]["role"] != "system"]


def _is_echo(message: Message, reply: list[Message]) -> bool:
    """Whether *message* is *reply*, or a part of it, resent in another shape."""
    if message["role"] not in ("assistant", "tool-call", "tool-response"):
        return False
    said = [part for each in reply for part in each["parts"]]
    text = "".join(_letters(part) for part in said if part["type"] == "text")
    calls = [part for part in said if part["type"] == "tool_call"]
    # smolagents words the calls and their results as text. The results of a reply in code are new.
    if message["role"] == "tool-response":
        return bool(calls) and all(_letters(part).startswith("Observation:") for part in message["parts"])
    return message["role"] == "tool-call" or all(
        part["type"] == "reasoning"
        or (part["type"] == "text" and _CLOSING.sub("", _letters(part)) in text)
        or (part["type"] == "tool_call" and any(_is_same_call(part, call) for call in calls))
        for part in message["parts"]
    )


def _letters(part: dict[str, Any]) -> str:
    return "".join(str(part.get("content", "")).split())


def _is_same_call(one: dict[str, Any], other: dict[str, Any]) -> bool:
    field = "id" if "id" in one and "id" in other else "name"
    return one.get(field) == other.get(field)
