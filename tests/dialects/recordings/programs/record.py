"""Make the recordings again: `python record.py [NAME...]`.

First run `pip install -r requirements.txt` in an environment of its own, and `npm install` here.
"""

import os
import subprocess
import sys
from http.server import ThreadingHTTPServer
from pathlib import Path
from threading import Thread

from model_server import Handler

HERE = Path(__file__).parent
OTEL, OPENINFERENCE = "opentelemetry.instrumentation", "openinference.instrumentation"
PYTHON_PROGRAMS = {
    "agents_sdk-openinference": f"{OPENINFERENCE}.openai_agents:OpenAIAgentsInstrumentor",
    "anthropic-openinference": f"{OPENINFERENCE}.anthropic:AnthropicInstrumentor",
    "approval-pydantic-ai": "",
    "bedrock-openinference": f"{OPENINFERENCE}.bedrock:BedrockInstrumentor",
    "bedrock-openllmetry": f"{OTEL}.bedrock:BedrockInstrumentor",
    "bedrock-otel": f"{OTEL}.botocore:BotocoreInstrumentor",
    "embeddings-openinference": f"{OPENINFERENCE}.openai:OpenAIInstrumentor",
    "embeddings-openllmetry": f"{OTEL}.openai:OpenAIInstrumentor",
    "gemini-openinference": f"{OPENINFERENCE}.google_genai:GoogleGenAIInstrumentor",
    "gemini-openllmetry": f"{OTEL}.google_generativeai:GoogleGenerativeAiInstrumentor",
}
NODE_PROGRAMS = [f"{provider}-ai-sdk-5" for provider in ("anthropic", "bedrock", "gemini", "openai")]


def record(name, url):
    file, program = HERE.parent / f"{name}.jsonl", name.partition("-")[0]
    file.unlink(missing_ok=True)
    if name in NODE_PROGRAMS:
        command = ["node", HERE / "ai_sdk_5.mjs", url, file, program]
    else:
        command = [sys.executable, HERE / "clients.py", url, file, program, *PYTHON_PROGRAMS[name].split()]
    # No real key, profile or proxy reaches the clients.
    environment = {
        "PATH": os.environ["PATH"],
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": "true" if program == "bedrock" else "SPAN_ONLY",
    }
    subprocess.run(command, env=environment, check=True, timeout=120)


if __name__ == "__main__":
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    Thread(target=server.serve_forever, daemon=True).start()
    for name in sys.argv[1:] or [*PYTHON_PROGRAMS, *NODE_PROGRAMS]:
        record(name, f"http://127.0.0.1:{server.server_port}")
