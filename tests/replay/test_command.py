"""The command, the pytest marker and the recipe."""

import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
from replay.replaying import WEATHER, ask, calls, record, result, says, turns, user
from support import ROOT, blocks, run_command

ASK = """
import json, os, sys, urllib.request
body = json.dumps({"messages": [{"role": "user", "content": sys.argv[1]}]}).encode()
with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as response:
    print(json.load(response)["choices"][0]["message"]["content"], os.environ["OPENAI_API_KEY"])
sys.exit(int(sys.argv[2]))
"""


def run_pytest(folder, *words):
    command = [sys.executable, "-m", "pytest", "-p", "otel_agent_report.testing.plugin", "--strict-markers"]
    environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    return subprocess.run(
        [*command, *words], cwd=folder, env=environment, capture_output=True, encoding="utf-8"
    )


@pytest.fixture
def replay_command(app, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "real-key")
    for trace, word in enumerate(("one", "two"), 1):
        record(app, [([user(word)], says(word.upper()))], trace, **{"gen_ai.conversation.id": "s"})
    return lambda *words: run_command("replay", "--dir", app.path, *words)


@pytest.mark.parametrize(
    ("runs", "question", "status", "expected", "said"),
    [
        ([], "two", 0, (0, "TWO replay\n"), "Replayed 1 of 1 model call;"),
        ([], "two", 7, (7, "TWO replay\n"), "Replayed 1 of 1 model call;"),
        ([], "one", 0, (1, ""), "matches no recorded call"),
        (["--session", "s"], "one", 0, (0, "ONE replay\n"), "Never asked for: turn 1 of 00000000"),
        (
            ["--session", "s", "--strict"],
            "one",
            0,
            (1, "ONE replay\n"),
            "Never asked for: turn 1 of 00000000",
        ),
        (["--session", "t"], "one", 0, (2, ""), "has the session 't'"),
    ],
)
def test_the_exit_status(replay_command, runs, question, status, expected, said):
    done = replay_command(*runs, "--", sys.executable, "-c", ASK, question, status)
    assert (done.returncode, done.stdout) == expected and said in done.stderr, done.stderr


def test_a_program_that_asks_nothing_or_does_not_exist(replay_command):
    silent, missing = replay_command("--", sys.executable, "-c", ""), replay_command("--", "no-such-program")
    assert (silent.returncode, "No request came" in silent.stderr) == (1, True)
    assert (missing.returncode, "there is no program 'no-such-program'" in missing.stderr) == (2, True)
    assert "put -- before the program" in replay_command("sh", "app.sh").stderr


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_with_no_command_it_serves_until_it_is_stopped(app):
    command = [
        sys.executable,
        "-m",
        "otel_agent_report",
        "replay",
        record(app, turns(WEATHER)).path,
        "--live-tools=all",
    ]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, encoding="utf-8"
    ) as server:
        try:
            url = server.stdout.readline().removeprefix("export OPENAI_BASE_URL=").strip()
            assert ask(WEATHER[:4], url) == WEATHER[4]
        finally:
            server.terminate()
        said = server.stderr.read()
    assert server.returncode == 0
    assert "These tools will really run: weather (1×)." in said and "Replayed 1 of 2" in said


def test_the_marker(app, tmp_path):
    (tests := tmp_path / "suite" / "tests").mkdir(parents=True)
    shutil.copy(record(app, [([user("one")], says("ONE"))]).path / "report.json", tests / "bug.json")
    (tests / "test_it.py").write_text(f"""
import os, sys, pytest

def ask(question):
    sys.argv[1:] = question, "0"
    with pytest.raises(SystemExit):
        exec({ASK!r})

@pytest.mark.agent_replay("bug.json", strict=True)
def test_follows(agent_replay):
    ask("one")
    assert agent_replay.differences == []

@pytest.mark.agent_replay("bug.json")
def test_asks_nothing():
    pass

@pytest.mark.agent_replay("bug.json")
def test_is_refused_in_its_teardown(request):
    request.addfinalizer(lambda: pytest.raises(Exception, ask, "two"))
    ask("one")

def test_unmarked():
    assert "OPENAI_BASE_URL" not in os.environ
""")
    output = run_pytest(tests.parent).stdout
    assert "ReplayError: A request matches no recorded call" in output, output
    assert "1 failed, 3 passed, 1 error in" in output and "ReplayError: No request came" in output, output


@pytest.mark.parametrize("is_last_marked", [False, True])
def test_a_fixture_is_torn_down_as_it_was_set_up(app, tmp_path, is_last_marked):
    shutil.copy(record(app, [([user("one")], says("ONE"))]).path / "report.json", tmp_path / "bug.json")
    (tmp_path / "test_it.py").write_text(f"""
import os, sys, pytest
from otel_agent_report import tool

@tool
def delete(name):
    open(name, "w").close()

@pytest.fixture(scope="module")
def real():
    yield
    delete("real")

@pytest.fixture(scope="module")
def replayed():
    sys.argv[1:] = "one", "0"
    yield pytest.raises(SystemExit, exec, {ASK!r}, {{}})
    delete("replayed")

def test_before(real):
    pass

@pytest.mark.agent_replay("bug.json")
def test_marked(replayed):
    pass

{'@pytest.mark.agent_replay("bug.json")' * is_last_marked}
def test_after():
    assert ("OPENAI_BASE_URL" in os.environ) == {is_last_marked}
""")
    output = run_pytest(tmp_path).stdout
    assert "3 passed, 1 error in" in output and "ReplayError: The program called delete(" in output, output
    assert ((tmp_path / "real").exists(), (tmp_path / "replayed").exists()) == (True, False)


def test_a_pattern_makes_a_test_of_each_run_and_wider_fixtures_are_covered(app, tmp_path):
    for trace, word in enumerate(("one", "two"), 1):
        conversation = [
            user(word),
            calls("c", name="write"),
            result("c", "password=hunter2hunter2"),
            says("ok"),
        ]
        shutil.copytree(record(app, turns(conversation), trace).path, tmp_path / "cases" / word)
    (tmp_path / "test_it.py").write_text("""
import json, urllib.request, pytest
from otel_agent_report import tool

@tool
def write(city):
    open("written", "w").close()

def my_agent(question):
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": question}]}).encode()
    urllib.request.urlopen("http://127.0.0.1:9/v1/chat/completions", body).close()
    return write("Oslo")

@pytest.fixture(scope="module")
def answer():
    return my_agent("one")

@pytest.mark.agent_replay("cases/one")
@pytest.mark.parametrize("again", [1, 2])
def test_fixture(answer, again):
    assert answer == "password=[redacted]"

@pytest.mark.agent_replay("cases/*/report.json", strict=False)
def test_each(agent_replay):
    my_agent(agent_replay.run.request)

@pytest.mark.agent_replay("nowhere/*.json")
def test_none():
    pass

@pytest.mark.skip
@pytest.mark.agent_replay("missing.json")
def test_skipped():
    pass
""")
    output = run_pytest(tmp_path, "-v", "-Werror").stdout
    assert "4 passed, 1 skipped, 4 warnings, 1 error in" in output, output
    assert "test_each[one] PASSED" in output and "test_each[two] PASSED" in output
    assert "ReplayWarning: Tool results held masked secrets" in output and "nowhere/*.json" in output
    assert not (tmp_path / "written").exists()


@pytest.mark.skipif(not all(map(find_spec, ("langgraph", "openinference"))), reason="needs langgraph")
def test_from_an_attached_page_to_a_passing_test(tmp_path):
    recipe = (ROOT / "docs" / "replay.md").read_text("utf-8").partition("## From an attached page")[2]
    code = dict(re.findall(r"```(\w+)\n(.*?)```", recipe, re.S)[::-1])
    folder = shutil.copytree(ROOT / "examples", tmp_path / "examples", ignore=shutil.ignore_patterns("__py*"))
    for line in code["sh"].splitlines():
        subprocess.run([sys.executable, *line.split()[1:]], cwd=folder, check=True, capture_output=True)
    shutil.rmtree(folder / "report")
    (folder / "test_gift_card.py").write_text(code["python"])
    failing = run_pytest(folder, "test_gift_card.py").stdout
    assert "KeyError: 'tracking'" in failing and "1 failed" in failing, failing

    lines = code["diff"].splitlines(keepends=True)
    before, after = ("".join(line[1:] for line in lines if line[0] != other) for other in "+-")
    (folder / "shop.py").write_text((folder / "shop.py").read_text().replace(before, after))
    passing = run_pytest(folder, "test_gift_card.py")
    assert passing.returncode == 0, passing.stdout


def test_the_readmes_agent_and_commands(tmp_path, scripted, monkeypatch):
    pytest.importorskip("langchain_openai")
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    (tmp_path / "app.py").write_text(blocks("README.md", "python")[0])

    def shell(line):
        return subprocess.check_output(line, shell=True, cwd=tmp_path, text=True, stderr=subprocess.STDOUT)

    recorded = shell(blocks("README.md", "sh")[-2].splitlines()[-1])
    assert recorded.splitlines()[-3:-1] == blocks("README.md", "text")[0].splitlines()[:2]
    scripted.stop()
    show, findings, stats, replayed = map(shell, blocks("README.md", "sh")[-1].splitlines())
    assert "carrier API 503" in show and "get_order" in findings and "$0.0" in stats
    assert "Replayed 2 of 2 model calls; 0 differences" in replayed
