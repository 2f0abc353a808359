"""Which row of a table a call takes."""

import pytest

from otel_agent_report.model_names import ModelIndex


@pytest.mark.parametrize(
    ("call", "rows", "expected"),
    [
        ("us.anthropic.claude-opus-4-6-v1", "claude-opus-4 claude-opus-4-6", "claude-opus-4-6"),
        ("bedrock/global.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5", "claude-haiku-4-5"),
        ("amazon.nova-pro-v1:0:300k", "amazon.nova-pro-v1", "amazon.nova-pro-v1"),
        ("arn:aws:bedrock:us-east-1:1:inference-profile/us.amazon.nova-pro-v1:0", "nova-pro", "nova-pro"),
        ("eu.anthropic.claude-x-v1:0", "us.anthropic.claude-x-v1:0 anthropic/claude-x", None),
        ("claude-haiku-4-5@20251001", "claude-haiku-4-5", "claude-haiku-4-5"),
        ("gpt-4o-2024-05-13", "gpt-4o openai/gpt-4o-2024-05-13", "openai/gpt-4o-2024-05-13"),
        ("OpenAI:GPT-4o", "gpt-4o", "gpt-4o"),
        ("google-gla:gemini-2.5-pro", "gemini/gemini-2.5-pro", "gemini/gemini-2.5-pro"),
        ("models/gemini-2.0-flash-001", "gemini/gemini-2.0-flash", "gemini/gemini-2.0-flash"),
        ("mistral:mistral-large-latest", "mistral-large", "mistral-large"),
        ("mistral:latest", "mistral", "mistral"),
        ("mistral:instruct", "llama3:instruct instruct mistral", None),
        ("ft:gpt-4o:acme::abc", "gpt-4o", None),
        ("deepseek-v3", "deepseek deepseek-v2", None),
        ("gpt-4o-mini", "gpt-4o", None),
        ("ollama/gpt-oss-120b", "groq/gpt-oss-120b", None),
        ("ollama_chat/gpt-oss", "gpt-oss ollama/gpt-oss groq/gpt-oss", "ollama/gpt-oss"),
        ("groq/openai/gpt-oss", "openai/gpt-oss", None),
        ("openai/gpt-oss openai/gpt-oss groq", "openai/gpt-oss", "openai/gpt-oss"),
        ("gpt-oss", "groq/gpt-oss", "groq/gpt-oss"),
        ("gpt-oss", "groq/gpt-oss cerebras/gpt-oss", None),
        ("gpt-oss ollama/gpt-oss", "groq/gpt-oss", None),
        ("gpt-oss gpt-oss ollama", "groq/gpt-oss", None),
        ("gpt-oss gpt-oss openai", "groq/gpt-oss", "groq/gpt-oss"),
        ("gpt-4o gpt-4o openai.responses", "azure/gpt-4o openai/gpt-4o", "openai/gpt-4o"),
        ("gpt-4o gpt-4o azure.ai.openai", "azure/gpt-4o gpt-4o", "azure/gpt-4o"),
        ("gemini-3 gemini-3 gcp.vertex.agent", "gemini/gemini-3", "gemini/gemini-3"),
        ("gpt-4o my-deployment", "my-deployment", "my-deployment"),
    ],
)
def test_a_row_is_of_the_same_model_and_provider(call, rows, expected):
    """A call is its model, the model that was asked for, and the provider."""
    assert ModelIndex(rows.split()).find(*call.split()) == expected


def test_no_real_model_takes_another_providers_row():
    providers = pytest.importorskip("genai_prices.data").providers
    ids = {provider.id: [f"{provider.id}/{model.id}" for model in provider.models] for provider in providers}
    everything = ModelIndex(key for keys in ids.values() for key in keys)
    assert sum(map(len, ids.values())) > 500
    for provider, keys in ids.items():
        assert [key for key in keys if everything.find(key) != key] == []
        others = ModelIndex(key for other in ids if other != provider for key in ids[other])
        assert [key for key in keys if others.find(key) is not None] == []
