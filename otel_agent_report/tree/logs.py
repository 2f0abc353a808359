"""Adding the content of log records to the steps that they describe."""

from typing import Any, cast

from ..model.contents import Contents
from ..model.step import Facts, Step
from .merging import drop_facts, larger_counts, merge_scores, says_more
from .node import TreeNode, milliseconds

# By (kind, id). Chats are also under (parent, prompt tokens) and (parent, None).
_Index = dict[tuple[Any, Any], list[TreeNode]]


def apply_logs(root: TreeNode, by_id: dict[str, TreeNode], logs: list[Step], contents: Contents) -> None:
    """A log record fills gaps. A count that its span states too is not added: the larger one holds."""
    values = contents.values
    named: _Index = {}
    for node in by_id.values():
        if call := node.data.get("responseId") or node.data.get("callId"):
            named.setdefault((node.kind, call), []).append(node)
        if node.kind == "chat":
            for tokens in {None, node.data.get("promptTokens")}:
                for parent in {None, node.parent}:
                    named.setdefault((parent, tokens), []).append(node)
    prompts: dict[TreeNode, list[int]] = {}
    replies: dict[TreeNode, list[int]] = {}
    for log in sorted(logs, key=lambda log: log.start_ns):
        target = _target(log, by_id, named)
        if "scores" in log.facts:  # Of the whole run, unless they name one of its steps.
            merge_scores(target or root, log.facts)
        if target is None or "scores" in log.facts:
            continue
        if log.error is not None:
            _add_exception(target, log)
            if "target" not in log.facts:
                continue
        if "message" in log.facts:
            prompt = prompts.setdefault(target, [])
            if answered := _answered_calls(values[log.facts["message"]]):
                # botocore logs each tool's result, and then the message that holds them all.
                while prompt and answered & _answered_calls(values[prompt[-1]]):
                    prompt.pop()
            prompt.append(log.facts["message"])
        if "reply" in log.facts:
            replies.setdefault(target, []).extend(log.facts["reply"])
        if says_more(_prompt(log.facts, contents), _prompt(target.facts, contents), values):
            drop_facts(target, "prompt")
        events = [*target.data.get("events", ()), *log.data.get("events", ())]
        # A tool's log states its whole input, where its span has only a part.
        whole_input = log.facts.get("target") == "tool"
        counts = larger_counts(target.data, log.data)
        target.data = (target.data | log.data if whole_input else log.data | target.data) | counts
        facts = {**target.facts, **log.facts} if whole_input else {**log.facts, **target.facts}
        if "reply" not in target.facts:
            facts.pop("reply", None)  # Each choice is a record of its own; the choices are gathered above.
        target.facts = cast(Facts, facts)
        if events:
            target.data["events"] = events
    for node, prompt in prompts.items():
        if says_more(prompt, _prompt(node.facts, contents), values):
            drop_facts(node, "prompt")
            node.prompt = prompt
    for node, reply in replies.items():
        if says_more(reply, node.facts.get("reply"), values):
            drop_facts(node, "blank")
            node.facts["reply"] = reply


def _prompt(facts: Facts, contents: Contents) -> list[int] | None:
    return contents.prompts[facts["prompt"]] if "prompt" in facts else None


def _answered_calls(message: dict[str, Any]) -> set[str]:
    return {part["id"] for part in message["parts"] if part["type"] == "tool_call_response" and "id" in part}


def _add_exception(node: TreeNode, log: Step) -> None:
    """A logged exception explains a span's failure. On a span that succeeded, it is only an event."""
    thrown = {field: log.data[field] for field in ("errorType", "stackTrace") if field in log.data}
    if node.error is not None or log.name != "exception":  # Such as gen_ai.client.operation.exception.
        if node.error in (None, "error", node.data.get("errorType")) or str(node.error) in str(log.error):
            node.error = log.error
        node.data = thrown | node.data
    else:
        stated = {
            "type": thrown.get("errorType"),
            "message": log.error,
            "stacktrace": thrown.get("stackTrace"),
        }
        attributes = {f"exception.{name}": value for name, value in stated.items() if value}
        event = {"name": "exception", "at": milliseconds(log.start_ns), "attributes": attributes}
        node.data["events"] = [*node.data.get("events", ()), event]


def _target(log: Step, by_id: dict[str, TreeNode], named: _Index) -> TreeNode | None:
    kind = log.facts.get("target")
    span = by_id.get(log.parent_id or "")
    if span is not None and kind in (None, span.kind):
        return span
    candidates = named.get((kind or "chat", log.data.get("responseId") or log.data.get("callId") or ""))
    if not candidates and kind == "chat" and (span or not log.parent_id):
        # A CLI's records point at the whole interaction or at no span, and follow their call's end closely.
        candidates = named.get((span, log.data.get("promptTokens")))
    return min(candidates, key=lambda node: abs(node.stop_ns - log.start_ns)) if candidates else None
