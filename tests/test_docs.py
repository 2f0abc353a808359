"""The docs' code runs, the docs' links lead somewhere, and every command explains itself."""

import json
import re
import shutil
from importlib.resources import files

import pytest
from support import ROOT, Folder, blocks, run_command, run_program

import otel_agent_report
from otel_agent_report.cli.main import COMMANDS

PAGES = [ROOT / "README.md", ROOT / "examples" / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["docs/options.md", "docs/privacy.md"])
def test_the_set_up_code(tmp_path, page):
    providers = """
from opentelemetry.sdk.trace import TracerProvider
from otel_agent_report.ingest.sdk.logs import logs_module
tracer_provider, logger_provider = TracerProvider(), logs_module("opentelemetry.sdk.logs").LoggerProvider()
"""
    assert run_program(tmp_path, providers + "\n".join(blocks(page, "python")) + "run()") == ""
    assert Folder(tmp_path / "report").report()["data"]["toolCalls"] == 1


def test_the_example_dialect_needs_no_other_edit(tmp_path):
    package = shutil.copytree(otel_agent_report.__path__[0], tmp_path / "otel_agent_report")
    (package / "steps" / "dialects" / "acme.py").write_text(blocks("docs/architecture.md", "python")[0])
    source = """
        otel_agent_report.install()
        tracer.start_span("x", attributes={"acme.type": "model", "acme.usage.input_tokens": 7}).end()
    """
    run_program(tmp_path, source)
    assert Folder(tmp_path / "report").report()["data"]["promptTokens"] == 7


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]


def fields_of(schema):
    """Each field that a schema defines. Those under `allOf` and `if` only narrow one."""
    for name, field in schema.get("properties", {}).items():
        yield name, field
        yield from fields_of(field)
    parts = [schema.get(key) for key in ("items", "additionalProperties", "then", "else")]
    for part in (*parts, *schema.get("$defs", {}).values()):
        if isinstance(part, dict):
            yield from fields_of(part)


@pytest.mark.parametrize(("name", "nested"), [("report", "cacheRead"), ("record", "asked_by")])
def test_the_schemas_describe_every_field(name, nested):
    schema = json.loads(files("otel_agent_report").joinpath("schemas", f"{name}.schema.json").read_bytes())
    fields = list(fields_of(schema))
    assert nested in dict(fields)
    assert [name for name, field in fields if not field.get("description")] == []


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help_with_an_example(command):
    result = run_command(command, "--help")
    assert (result.returncode, f"otel-agent-report {command}" in result.stdout.partition("example:")[2]) == (
        0,
        True,
    )


def test_the_version():
    assert re.fullmatch(r"otel-agent-report \d+\.\d+\.\d+\n", run_command("--version").stdout)
