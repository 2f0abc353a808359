"""Make the recordings again: `python record.py [NAME...]`. It needs uv, node and npm.

Each recording gets an environment of its own, since the frameworks' requirements conflict.
"""

import gzip
import json
import os
import shutil
import subprocess
import sys
import tempfile
from http.server import ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from model_server import RESULT, Handler

HERE = Path(__file__).parent.resolve()
SDK = "opentelemetry-exporter-otlp-json-file"
ANTHROPIC, BOTO3, GENAI, OPENAI = (
    "anthropic==2.25.0",
    "boto3==1.45.11",
    "google-genai==3.12.0",
    "openai==3.77.0",
)


def openinference(name, version, instrumentor):
    return (
        f"openinference-instrumentation-{name}=={version} openinference.instrumentation.{name}:{instrumentor}"
    )


def otel(name, version, instrumentor):
    return (
        f"opentelemetry-instrumentation-{name}=={version} opentelemetry.instrumentation.{name}:{instrumentor}"
    )


# The packages, and then any MODULE:INSTRUMENTOR. A name starts with that of its function in clients.py.
PYTHON = {
    "adk-gemini": "google-adk==2.17.1",
    "agentcore-strands": "aws-opentelemetry-distro==0.22.0 strands-agents==1.72.0",
    "agents_sdk-openinference": "openai-agents==0.30.0 "
    + openinference("openai_agents", "2.6.0", "OpenAIAgentsInstrumentor"),
    "anthropic-openinference": f"{ANTHROPIC} {openinference('anthropic', '3.1.0', 'AnthropicInstrumentor')}",
    "any_agent-tinyagent": "any-agent==1.18.0 mcp<2",
    "approval-pydantic-ai": "pydantic-ai-slim[openai]==2.85.0",
    "bedrock-openinference": f"{BOTO3} {openinference('bedrock', '0.1.61', 'BedrockInstrumentor')}",
    "bedrock-openllmetry": f"{BOTO3} {otel('bedrock', '0.62.4', 'BedrockInstrumentor')}",
    "bedrock-otel": f"{BOTO3} {otel('botocore', '0.66b2', 'BotocoreInstrumentor')}",
    "chroma-openllmetry": f"chromadb==1.5.9 {otel('chromadb', '0.62.4', 'ChromaInstrumentor')}",
    "embeddings-openinference": f"{OPENAI} {openinference('openai', '0.1.81', 'OpenAIInstrumentor')}",
    "embeddings-openllmetry": f"{OPENAI} {otel('openai', '0.62.4', 'OpenAIInstrumentor')}",
    "gemini-openinference": f"{GENAI} {openinference('google_genai', '1.4.14', 'GoogleGenAIInstrumentor')}",
    "gemini-openllmetry": f"{GENAI} "
    + otel("google_generativeai", "0.62.4", "GoogleGenerativeAiInstrumentor"),
    "langchain-openllmetry": "langchain==1.7.1 langchain-anthropic==1.9.3 "
    + otel("langchain", "0.62.4", "LangchainInstrumentor"),
    "livekit-openai": "livekit-agents==1.8.10 livekit-plugins-openai==1.8.9",
}
AI_SDK = """ai@5.0.299 @ai-sdk/amazon-bedrock@3.0.143 @ai-sdk/anthropic@2.0.117 @ai-sdk/google@2.0.108
    @ai-sdk/openai@2.0.140 @opentelemetry/api@1.9.1 @opentelemetry/otlp-transformer@0.223.3
    @opentelemetry/resources@2.12.2 @opentelemetry/sdk-trace-node@2.12.2 zod@3.25.76"""
# The packages, and the command.
NODE = {
    **{
        f"{provider}-ai-sdk-5": (AI_SDK, f"node ai_sdk_5.mjs {{url}} {{file}} {provider}")
        for provider in ("anthropic", "bedrock", "gemini", "openai")
    },
    "genkit-openai": ("genkit@1.42.0 @genkit-ai/compat-oai@1.42.0", "node genkit.mjs {url}"),
    "codex-cli": ("@openai/codex@0.177.4", "node_modules/.bin/codex exec --skip-git-repo-check Weather?"),
    "gemini-cli": ("@google/gemini-cli@0.72.0", "node_modules/.bin/gemini -m gemini-2.5-flash -p Weather?"),
}
# No real key, profile or proxy reaches the programs, and their own telemetry is off.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "METADATA_SERVER_DETECTION": "none",
    "GEMINI_SYSTEM_MD": "system.md",
    **{f"{provider}_API_KEY": "dummy" for provider in ("ANTHROPIC", "GEMINI", "OPENAI")},
    **dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"), "dummy"),
}
MAX_PLAIN_BYTES = 80_000


def install(name, home, url, file):
    """Set the program up in *home*, and return its command."""
    if name in NODE:
        packages, command = NODE[name]
        subprocess.run(["npm", "install", "--silent", "--prefix", home, *packages.split()], check=True)
        for program in HERE.glob("*.mjs"):
            shutil.copy(program, home)
        for source, settings in (
            ("codex.toml", ".codex/config.toml"),
            ("gemini.json", ".gemini/settings.json"),
        ):
            (home / settings).parent.mkdir()
            (home / settings).write_text((HERE / source).read_text().replace("SERVER", url))
        (home / "oslo.txt").write_text(RESULT)
        (home / "system.md").write_text("Be brief.")
        return command.format(url=url, file=file).split()
    words, python = PYTHON[name].split(), home / "venv/bin/python"
    subprocess.run(["uv", "venv", "-q", home / "venv"], check=True)
    packages = [word for word in words if ":" not in word]
    subprocess.run(["uv", "pip", "install", "-q", "--python", python, SDK, *packages], check=True)
    return [python, HERE / "clients.py", url, file, name.partition("-")[0], *words[len(packages) :]]


def record(name, server, home):
    url, file, server.exported = f"http://127.0.0.1:{server.server_port}", home / "spans.jsonl", []
    environment = ENVIRONMENT | {
        "HOME": str(home),
        "GOOGLE_GEMINI_BASE_URL": url,
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true" if "bedrock" in name else "SPAN_ONLY",
    }
    command = install(name, home, url, file)
    subprocess.run(command, cwd=home, env=environment, stdin=subprocess.DEVNULL, check=True, timeout=120)
    for request in server.exported:
        for group in request.get("resourceSpans") or request["resourceLogs"]:
            group["resource"] = {}  # It describes the machine.
    text = "".join(json.dumps(request, separators=(",", ":")) + "\n" for request in server.exported)
    data = (text or file.read_text()).replace(str(home), "/project").encode()
    if len(data) > MAX_PLAIN_BYTES:
        (HERE.parent / f"{name}.jsonl.gz").write_bytes(gzip.compress(data))
    else:
        (HERE.parent / f"{name}.jsonl").write_bytes(data)


if __name__ == "__main__":
    model = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=model.serve_forever, daemon=True).start()
    for each in sys.argv[1:] or [*PYTHON, *NODE]:
        with tempfile.TemporaryDirectory() as folder:
            record(each, model, Path(folder))
