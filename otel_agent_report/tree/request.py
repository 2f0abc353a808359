"""What a run was asked, and what it replied last."""

from itertools import islice, takewhile
from typing import Any

from .._json import dumps, to_text
from ..model.step import STATED_BY_APP
from ..model.turns import has_answered
from .assemble import Tree
from .merging import is_above, text_in
from .node import TreeNode

_Quote = tuple[Any, TreeNode]  # A text or other value, and the node that has it.
_PREVIEW_CHARS = 200
_LABEL_CHARS = 80  # A classifier's reply is short.
_QUOTED_CHARS = 8  # A shorter text, such as "ok", may be in a prompt by chance.
_QUESTION_KEYS = ("question", "query", "prompt", "request", "message", "task", "input")
_NOT_WORDS = ("{", "[", "(", "<")  # From a framework, this is a serialised object.


def fill_request_and_reply(run: Tree) -> None:
    """The root has its outcome by now."""
    chats = [call for call in run.calls if call.is_model_call]
    own = [chat for chat in chats if "evaluation" not in chat.data] if run.judging else chats
    _store(run.root, "firstMessage", "wholeRequest", _request(run, own or chats))
    _store(run.root, "lastReply", "wholeReply", _last_reply(run, own))


def _request(run: Tree, chats: list[TreeNode]) -> _Quote | None:
    """The outermost statement wins: the first prompt may be a classifier's, or a template filled in."""
    values = run.contents.values
    first = _first_prompt(chats, values)
    before = takewhile(lambda node: node.kind not in ("chat", "tool"), run.nodes)
    first_ns = run.calls[0].start_ns if run.calls else 0
    outer = [node for node in before if _is_outer(node) and node.stop_ns >= first_ns]
    stated = next(filter(None, (_asked_of(node, first, values) for node in outer)), None)
    if not (found := stated or first):
        return next(((node.data["input"], node) for node in outer if "input" in node.data), None)
    return (first and _after_preamble(run, found, first)) or found


def _asked_of(node: TreeNode, first: _Quote | None, values: list[Any]) -> _Quote | None:
    given = node.data.get("input")
    if node.facts.get("role") == STATED_BY_APP:
        said = _stated_request(given, first[0] if first else None)
    else:
        said = text_in(node.prompt, "user", values) or _question_in(given)
        said = None if said is None or (not node.prompt and said.startswith(_NOT_WORDS)) else said
    return (said, node) if said else None


def _after_preamble(run: Tree, found: _Quote, first: _Quote) -> _Quote | None:
    """The question of an agent that starts after *found*, if that was only a classifier's or a guard's."""
    values, (asked, holder) = run.contents.values, found
    others = (
        node
        for node in run.nodes
        if _is_outer(node) and node.start_ns > holder.start_ns and not is_above(holder, node)
        if node.agent in (None, holder.agent) and node.turn_scope is run.root
    )
    later = list(islice(others, 2))
    if not later:
        return None
    stated = _asked_of(later[0], None, values)
    quote = stated or _first_prompt([chat for chat in run.calls if chat.agent is later[0]], values)
    # What a planner or a rewriter replied, and an agent then got, is not the user's.
    replied = dumps([values[at] for at in first[1].facts.get("reply", ())])
    if not quote or not isinstance(said := quote[0], str) or dumps(said)[1:-1] in replied:
        return None
    if said in str(asked) and len(said) >= _QUOTED_CHARS:
        return quote
    label = text_in(first[1].facts.get("reply"), "assistant", values) or said
    is_only_agent = stated and len(later) == 1 and holder.kind == "chat" and holder.agent is None
    return quote if is_only_agent and len(label) <= _LABEL_CHARS and label not in said else None


def _first_prompt(chats: list[TreeNode], values: list[Any]) -> _Quote | None:
    """In a later turn of a session, the last user message is the one that started this run."""
    prompts = ((text_in(chat.prompt, "user", values), chat) for chat in chats)
    return next((quote for quote in prompts if quote[0]), None)


def _stated_request(given: Any, first_prompt: str | None) -> Any:
    """A decorated function's input is all its arguments, of which the request may be one."""
    if isinstance(given, dict):
        given = {name: value for name, value in given.items() if name != "session_id"}
        if len(given) == 1 and isinstance(only := next(iter(given.values())), str):
            return only
    if question := _question_in(given):
        return question
    return first_prompt if first_prompt and dumps(first_prompt) in dumps(given) else given


def _question_in(given: Any) -> str | None:
    """The user's words in an input: text, an argument with a telling name, or a graph's last message."""
    match given:
        case str(text) | {"messages": [*_, ["user" | "human", str(text)]]}:
            return text
        case {"messages": [*_, {"role": "user", "content": str(text)}]}:
            return text
        case {"messages": [*_, {"type": "human", "content": str(text)}]}:
            return text
        case dict():
            return next((given[key] for key in _QUESTION_KEYS if isinstance(given.get(key), str)), None)
    return None


def _last_reply(run: Tree, chats: list[TreeNode]) -> _Quote | None:
    # A workflow that ends before the agent's last model call has answered only a part.
    last_ns = chats[-1].stop_ns if chats else 0
    workflows = [node for node in run.nodes if node.kind == "workflow" and node.stop_ns >= last_ns]
    if stated := [node for node in workflows if _states_result(node)]:
        answering = max(stated, key=lambda node: node.stop_ns)
        run.root.data["answerFrom"] = answering.id
        return answering.data["output"], answering
    # In a run that answered, what was said before the last call is not that answer.
    is_answer = has_answered(run.root.data)
    for chat in reversed(chats[-1:] if is_answer else chats):
        if said := text_in(chat.facts.get("reply"), "assistant", run.contents.values):
            return said, chat
    for node in filter(_is_outer, run.nodes[:8] if run.root.data["outcome"] != "paused" else ()):
        output = node.data.get("output") or text_in(node.facts.get("reply"), "assistant", run.contents.values)
        if output and not (isinstance(output, dict) and "messages" in output):  # A graph's state.
            return output, node
    return None


def _is_outer(node: TreeNode) -> bool:
    return node.kind in ("workflow", "agent") and "evaluation" not in node.data


def _states_result(node: TreeNode) -> bool:
    return node.facts.get("role") == STATED_BY_APP and "output" in node.data and "evaluation" not in node.data


def _store(root: TreeNode, field: str, whole_field: str, quote: _Quote | None) -> None:
    if quote is None or quote[0] in (None, ""):
        return
    value, holder = quote
    text = root.data[field] = to_text(value)
    if len(text) > _PREVIEW_CHARS:
        root.data |= {field: text[: _PREVIEW_CHARS - 1] + "…", f"{field}In": holder.id, whole_field: text}
