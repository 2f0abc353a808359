"""Mozilla's any-agent, whose reply is its text or a list of tool calls."""

from ..._json import maybe_json
from .base import Dialect, ParsedSpan, is_object_list


def _read(parsed: ParsedSpan) -> None:
    parsed.omits_cache = True
    if (output := parsed.attributes.pop("gen_ai.output", None)) is None:
        return
    if (items := maybe_json(output)) and is_object_list(items, "tool.name"):
        calls = [{"name": item["tool.name"], "arguments": item.get("tool.args")} for item in items]
        parsed.reply = [{"role": "assistant", "tool_calls": calls}]
    else:
        parsed.reply = [{"role": "assistant", "content": output}]


DIALECT = Dialect(20, _read, name_prefixes=("call_llm ",))
