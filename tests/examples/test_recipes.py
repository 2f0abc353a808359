"""The commands of docs/recipes.md, run as they are written."""

import re
import shlex
import shutil
import sys

import pytest
from browser import chromium, visit  # noqa: F401
from step_records import command
from support import ROOT, nodes

for module in ("duckdb", "fastapi", "langgraph", "openai", "openinference"):
    pytest.importorskip(module)

PYTEST = (sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-p", "otel_agent_report.testing.plugin")


@pytest.fixture
def follow(run_example, tmp_path):
    """Runs a recipe and checks the output that it shows. Gives its first outcome, and all output."""
    already_run = {}  # A recipe may begin as an earlier one did.

    def run(heading, code=0):
        page = (ROOT / "docs" / "recipes.md").read_text(encoding="utf-8")
        (section,) = [each for each in page.split("\n## ") if each.startswith(heading)]
        outcomes, output = [], ""
        for line in re.search(r"```sh\n(.*?)```", section, re.S)[1].splitlines():
            program, first, *rest = shlex.split(line)
            if program == "otel-agent-report":
                done = command(first, *rest, cwd=tmp_path)
                assert (done.returncode, done.stderr) == (int(first == "compare"), ""), done.stdout
            else:
                before = {"python": (), "pytest": PYTEST}[program]
                if line not in already_run:
                    already_run[line] = run_example(
                        first.removeprefix("examples/"), *rest, before=before, code=code
                    )
                outcomes.append(done := already_run[line])
            output += done.stdout
        for shown in re.findall(r"```text\n(.*?)```", section, re.S):
            assert [line for line in shown.splitlines() if line not in output] == []
        return outcomes[0], output

    return run


def test_a_service_that_already_exports(follow):
    outcome, output = follow("Add reports to a service")
    outcome.assert_equals_ledger()
    report = outcome.folder.report()
    assert (report["name"], report["data"]["service"]) == ("support", "shop-api")
    assert report["runId"][:8] in output
    collected = re.findall("The collector got: (.*)", output)
    assert {"GET /health", "GET /ask"} <= set(collected)
    assert sum(name.startswith("GET /health") for name in collected) + len(nodes(report)) == len(collected)


def test_why_a_graph_failed_and_its_page_alone_shows_it(follow, visit, tmp_path):  # noqa: F811
    outcome, output = follow("Find why a LangGraph run failed")
    outcome.assert_equals_ledger(unseen_tool_errors=1)
    assert [report["data"]["outcome"] for report in outcome.folder.reports()] == ["ok", "failed", "ok"]
    assert "shop.py" in output
    follow("Send one run")
    shutil.rmtree(tmp_path / "report")
    page = visit(tmp_path / "failed-run.html", offline=True)
    page.get_by_text("KeyError: 'tracking'").locator("visible=true").first.wait_for()


def test_the_tool_that_wastes_tokens(follow):
    outcome, output = follow("Find the tool that wastes tokens")
    outcome.assert_equals_ledger()
    assert len(outcome.folder.reports()) == 30
    assert re.search(r"search_policies +30 .* 334,200", output)
    assert "1. search_policies fills the prompt with its results" in output
    assert "track_parcel nearly always follows search_policies" in output


def test_one_command_names_the_planted_regressions_and_the_cheapest_prompt(follow):
    outcome, output = follow("Choose between prompts")
    outcome.assert_equals_ledger()
    assert len(outcome.folder.reports()) == 90
    worse = re.findall(r"(\S+) +hasty +correct +pass → fail .* reply: get_order", output)
    assert worse == [f"unknown-last-{number}" for number in range(1, 7)] and output.count("→ fail") == 6


def test_a_suite_fails_on_a_wrong_order_of_tools(follow):
    outcome, output = follow("Test an agent with pytest", code=1)
    outcome.assert_equals_ledger()
    reports = outcome.folder.reports()
    assert [report["data"]["scores"] for report in reports] == [
        {"passed": each} for each in (True, True, False)
    ]
    assert str(outcome.folder.path / reports[2]["runId"] / "index.html") in output
