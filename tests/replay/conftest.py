import os
import runpy

import pytest
from replay.programs import ran
from support import ROOT


@pytest.fixture(autouse=True)
def no_real_provider(monkeypatch, quick_start):
    foreign = ("OPENAI_", "ANTHROPIC_", "GEMINI_", "GOOGLE_", "LANGSMITH_", "LANGCHAIN_")
    for name in [name for name in os.environ if name.startswith(foreign) or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    ran.clear()


@pytest.fixture(autouse=True)
def shown(recwarn):
    """The cautions that replays have shown."""
    return lambda: [str(each.message) for each in recwarn if each.category.__name__ == "ReplayWarning"]


@pytest.fixture
def scripted(monkeypatch):
    """The examples' scripted model, with the usual variables set. A test stops it before it replays."""
    server = runpy.run_path(str(ROOT / "examples" / "model_server.py"))["ModelServer"]()
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{provider}_BASE_URL", server.url)
        monkeypatch.setenv(f"{provider}_API_KEY", "real-key")
    monkeypatch.setenv("OPENAI_MODEL", "scripted-model")
    with server.serving():
        yield server
