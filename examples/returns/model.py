"""The returns desk's scripted model. Unless its prompt says otherwise, it overlooks a tool's error."""

import json
import re
import sys
import uuid
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent))

from model_server import ToolCall, parts_of, serve, text_of


def reply_to(messages, tools):
    order_id = re.search(r"A-\d+", text_of(messages))[0]
    results = json.dumps([part["response"] for part in parts_of(messages, "tool_call_response")])
    done = {call["name"] for call in parts_of(messages, "tool_call")}
    if "get_order" not in done:
        return [_call("get_order", order_id=order_id)]
    if "send_label" not in done:
        return [_call("send_label", order_id=order_id, email=re.search(r"\w+@[\w.]+", results)[0])]
    if "error" in results and "If a tool reports an error" in text_of(messages):
        return ["I could not send the label, as your mailbox is full. Do you have another address?"]
    return [f"I have emailed you the return label for {order_id}."]


def _call(name, **arguments):
    return ToolCall(f"call_{uuid.uuid4().hex[:12]}", name, json.dumps(arguments))


if __name__ == "__main__":
    serve(reply_to)
