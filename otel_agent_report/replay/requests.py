"""A request to a model, in any of the APIs that are served."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from .._compare import common_start
from .._json import loads_foreign
from ..steps.dialects.base import is_object_list
from ..steps.messages.parse import Message, first, read_messages, read_parts
from . import wire
from .wire import Json, Reply

Api = Callable[[Json, Reply], tuple[Json, list[Json]]]
# By the end of the path, since hosts differ in what comes before it.
_APIS: dict[str, Api] = {
    r"/chat/completions": wire.chat_completion,
    r"/responses(?P<count>/input_tokens)?": wire.response,
    r"/messages(?P<count>/count_tokens)?|:(?:raw|streamRaw)Predict": wire.anthropic_message,
    r":(?:generateContent|streamGenerateContent|(?P<count>countTokens))": wire.gemini_content,
}
_MODEL_IN_PATH = re.compile("/(?:models|deployments)/([^/:]+)")
_CLIENT_TOOLS = ("function", "custom", "bash", "text_editor", "computer", "memory", "shell", "local", "apply")


class NotServed(Exception):
    pass


@dataclass(frozen=True)
class ModelRequest:
    api: Api
    body: Json
    model: str
    messages: list[Message]  # The prompt, in our message model.
    streams: bool
    only_counts: bool  # It asks for the prompt's tokens, and for no reply.
    has_shim: bool

    @property
    def tools(self) -> list[Json]:
        return self.body.get("tools") or []

    @property
    def schema(self) -> Json | None:
        """The JSON Schema that the reply must follow."""
        names = ("response_format", "text", "output_config", "output_format", "generationConfig")
        return next(filter(None, (schema_in(self.body.get(name)) for name in names)), None)

    @property
    def forced_tool(self) -> str | None:
        """The one tool that the model must call, which is a way to ask for structured output."""
        choice = self.body.get("tool_choice")
        if len(self.tools) == 1 and choice in ("required", {"type": "any"}):
            choice = self.tools[0]
        return choice.get("function", choice).get("name") if isinstance(choice, dict) else None

    def hosts_tool(self, name: str) -> bool:
        """Whether the provider runs the tool of this name."""
        offered = {tool.get("function", tool).get("name"): tool.get("type") for tool in self.tools}
        if name in offered:
            return not (offered[name] or "function").startswith(_CLIENT_TOOLS)
        stem = name.removesuffix("_call")  # OpenAI's have a type, such as web_search_preview, and no name.
        kinds = (f"{tool.get('type')}_" for tool in self.tools)
        return any(kind.startswith(f"{stem}_") and not kind.startswith(_CLIENT_TOOLS) for kind in kinds)


def schema_in(setting: Any) -> Json | None:
    while isinstance(setting, dict) and "properties" not in setting:
        setting = first(setting, "json_schema", "format", "schema", "responseJsonSchema", "responseSchema")
    return setting if isinstance(setting, dict) and isinstance(setting["properties"], dict) else None


class RequestReader:
    def __init__(self) -> None:
        self.outputs: dict[str, Json] = {}  # The Responses API's earlier output items, by id.
        self._last: tuple[list[Json], list[Message]] = ([], [])

    def read(self, target: str, data: bytes, *, has_shim: bool) -> ModelRequest:
        """Raises NotServed for another path, and ValueError or TypeError for another kind of body."""
        path = unquote(urlsplit(target).path).rstrip("/")
        found = ((api, re.search(f"(?:{ending})$", path)) for ending, api in _APIS.items())
        api, match = next((each for each in found if each[1]), (None, None))
        if api is None or match is None:
            raise NotServed
        items = resolved(prompt_in(body := loads_foreign(data)), self.outputs)
        if not is_object_list(body.get("tools") or []):
            raise ValueError("its tools are no list of objects")
        system = first(body, "system", "instructions", "systemInstruction", "system_instruction")
        parts = read_parts(system.get("parts") if isinstance(system, dict) else system)
        named = _MODEL_IN_PATH.search(path)
        return ModelRequest(
            api,
            body,
            str(body.get("model") or (named[1] if named else "")),
            [{"role": "system", "parts": parts}] * bool(parts) + self._messages(items),
            streams=bool(body.get("stream")) or path.endswith(":streamGenerateContent"),
            only_counts=bool(match.groupdict().get("count")),
            has_shim=has_shim,
        )

    def _messages(self, items: list[Json]) -> list[Message]:
        """A prompt mostly repeats the previous one, whose messages are used again."""
        known = common_start(self._last[0], items)
        self._last = items, self._last[1][:known] + read_messages(items[known:])
        return self._last[1]


def prompt_in(body: Any) -> list[Json]:
    items: Any = first(body, "messages", "input", "contents") if isinstance(body, dict) else None
    if not (isinstance(items, str) or is_object_list(items)):
        raise ValueError("it has no list of messages")
    return [{"role": "user", "content": items}] if isinstance(items, str) else list(items)


def resolved(items: list[Json], outputs: dict[str, Json]) -> list[Json]:
    return [
        outputs.get(str(each.get("id")), each) if each.get("type") == "item_reference" else each
        for each in items
    ]
