"""Splitting a model's id into its route and its name, and finding the key of a table that it means."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import urlsplit

# A span that states one of these as its provider says who served the call. Clients state `openai` or
# `anthropic` whoever serves it, and frameworks state their own names.
HOSTS = frozenset(
    "azure bedrock cerebras cohere deepinfra deepseek fireworks gemini groq mistral nebius ollama "
    "openrouter perplexity sambanova together vertex vllm watsonx xai".split()
)
_PROVIDERS = HOSTS | {"openai", "anthropic"}
_SPELLINGS = {"google": "gemini", "gla": "gemini", "genai": "gemini", "x-ai": "xai", "x_ai": "xai"}
_SPELLINGS |= {
    "vertexai": "vertex",
    "mistralai": "mistral",
    "openai-chat": "openai",
    "openai-responses": "openai",
}
_CLOUD = re.compile(r"^(?:amazon|aws|gcp|google)[._-]")
_PATH_WORDS = ("", "models", "accounts", "publishers")
_BEDROCK = re.compile(
    r"(?:([a-z-]+)\.)?(?:ai21|amazon|anthropic|cohere|deepseek|google|luma|meta|minimax|mistral|moonshot"
    r"|moonshotai|nvidia|openai|qwen|stability|twelvelabs|writer|zai)\.(?=[a-z])"
)
_RELEASE = r"[-@](?:\d{4}-\d\d-\d\d|\d{8}|[01]\d[0-3]\d|00\d|latest)|:latest"
_LAST_RELEASE = re.compile(rf"(?:{_RELEASE}|-v\d+:\d+)$")
# Elsewhere `-v2` is part of the name: deepseek-v2 is another model than deepseek-v3.
_LAST_BEDROCK_RELEASE = re.compile(rf"(?:{_RELEASE}|-\d:\d+|:\d+k?|-v\d+)$")


class Model(NamedTuple):
    """What a call states that decides its price."""

    name: str | None
    requested: str | None = None
    provider: str | None = None
    host: str | None = None  # See `host_of`.

    @classmethod
    def of(cls, *stated: object) -> "Model":
        """Spans and other programs' logs may have anything in these fields."""
        return cls(*[value if isinstance(value, str) else None for value in stated])

    @property
    def served_by(self) -> str | None:
        """The provider that the host names, as `api.groq.com` does, or else the stated one."""
        return next(filter(HOSTS.__contains__, re.split("[.-]", self.host or "")), self.provider)


@lru_cache(maxsize=256)
def host_of(address: str | None, provider: str | None) -> str | None:
    """The host name in a call's address or base URL, or else its provider, if that says who served it."""
    try:
        host = address and urlsplit(address if "//" in address else f"//{address}").hostname
    except ValueError:
        host = None
    return host or (name if (name := provider_name(provider)) in HOSTS else None)


class ModelId(NamedTuple):
    route: tuple[str, ...]  # What comes before the name: the provider, then a region or publisher.
    name: str


def split_model_id(text: str) -> ModelId:
    text = text.lower()
    prefix, colon, rest = text.partition(":")
    # `openai:gpt-4o` has a route, and Ollama's `mistral:instruct` has a tag.
    if colon and provider_name(prefix) in _PROVIDERS and (prefix != "mistral" or "tral" in rest):
        text = f"{prefix}/{rest}"
    *path, name = re.sub(r"arn:aws:bedrock:[^/]*", "bedrock", text).split("/")
    route = [provider_name(word) for word in path if word not in _PATH_WORDS]
    if bedrock := _BEDROCK.match(name):
        route += ["bedrock", bedrock[1]]
        name = name[bedrock.end() :]
    return ModelId(tuple(dict.fromkeys(filter(None, route))), name)


def provider_name(text: str | None) -> str | None:
    """One spelling for a provider: `aws.bedrock`, `amazon-bedrock` and `bedrock_converse` are `bedrock`."""
    word = _CLOUD.sub("", (text or "").lower())
    first = re.split("[._]", word)[0]
    if not word or word == "vertex.agent":  # Google's ADK states this, whichever provider it calls.
        return None
    return first if first in _PROVIDERS else _SPELLINGS.get(word, word)


def route_of(model: str | None, request_model: str | None, provider: str | None) -> tuple[str, ...]:
    """The fullest route that a call states."""
    route = max((split_model_id(text or "").route for text in (request_model, model)), key=len)
    host = provider_name(provider)
    return (host, *route) if host and host in HOSTS and host not in route else route


def without_release(name: str) -> str:
    """`gpt-4o` for `gpt-4o-2024-08-06` and for `gpt-4o-latest`."""
    return _LAST_RELEASE.sub("", name)


def _without_releases(name: str, route: tuple[str, ...]) -> Iterator[str]:
    """The name, and then the name with each release suffix taken off in turn."""
    release = _LAST_BEDROCK_RELEASE if "bedrock" in route else _LAST_RELEASE
    yield name
    while (shorter := release.sub("", name)) != name:
        yield (name := shorter)


class ModelIndex:
    """The model ids that are the keys of a table."""

    def __init__(self, keys: Iterable[str]) -> None:
        self._by_name: dict[str, dict[str, tuple[str, ...]]] = {}
        for key in keys:
            route, name = split_model_id(key)
            self._by_name.setdefault(name, {})[key] = route

    def find(
        self, model: str | None, request_model: str | None = None, provider: str | None = None
    ) -> str | None:
        """The key for a call. None if there is none, or if several providers' keys fit equally well."""
        route, stated = route_of(model, request_model, provider), provider_name(provider)
        for text in filter(None, (model, request_model)):
            written = split_model_id(text)
            for name in _without_releases(written.name, route):
                ranks = {}
                for key, own in self._by_name.get(name, {}).items():
                    shared = min(len(own), len(route))
                    agrees = own[:shared] == route[:shared]
                    if agrees or own == written.route:
                        ranks[key] = (shared * agrees, stated in own, not own[len(route) :], key == text)
                if best := [key for key, rank in ranks.items() if rank == max(ranks.values())]:
                    return best[0] if len(best) == 1 else None
        return None
