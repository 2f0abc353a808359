"""On random runs, every command and page gives the sums that the runs were made with, with the same marks."""

import random
from collections import Counter

import pytest
from playwright.sync_api import expect
from step_records import answer, command
from support import agent_attributes, chat_attributes, span, tool_attributes

from otel_agent_report import Price, analysis, load_run
from otel_agent_report._format import dollars

PRICES = {"m": Price(input=1000, output=2000)}
DAY_MS = 86_400_000
COUNTED = 7  # Six runs, and the one of the two replays that went live.
TROUBLES = ("no input", "no usage", "refused", "timeout", "no price", "cached", "no root", "duplicate")


class Runs:
    """Makes spans, and keeps its own account of them."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.troubles = [*self.random.sample(TROUBLES, self.random.randint(1, 3)), None, None, None]
        self.spans, self.truth = [], {}
        for trace in range(1, 7):
            self.add_run(trace)
        self.add_replay(7, None)
        self.add_replay(8, self.random.choice(("model", "no usage", "embedding")))

    def add_run(self, trace):
        self.trace, self.count = trace, 1
        self.sums = self.truth[f"{trace:032x}"] = Counter()
        start = self.clock = trace * DAY_MS // 3 - self.random.choice((15, 5000))  # Some cross midnight.
        self.add_call(1, "m", None)
        for _ in range(self.random.randint(0, 3)):
            self.add_call(1, "m", self.random.choice(self.troubles))
            if self.random.random() < 0.5:
                self.add_tool()
        if self.random.choice(self.troubles) == "no root":
            self.sums.update(lacks_tokens=1, lacks_cost=1)
        else:
            self.add(1, None, start, agent_attributes())

    def add_replay(self, trace, live):
        """Its first call is played back. It counts only if a real call follows."""
        self.trace, self.count, self.sums = trace, 1, Counter()
        start = self.clock
        played_back = {"gen_ai.response.id": f"replay_{1:032x}_{trace}"}
        self.add(self.next_id(), 1, start, chat_attributes(900, 90, "m", **played_back))
        if live == "embedding":
            attributes = {"gen_ai.operation.name": "embeddings", "gen_ai.request.model": "m"}
            self.add(self.next_id(), 1, self.clock, attributes | {"gen_ai.usage.input_tokens": 7})
            self.sums.update(thousandths=7)
        elif live:
            self.add_call(1, "m", None if live == "model" else live)
        self.add(1, None, start, agent_attributes())
        self.truth[f"{trace:032x}"] = self.sums

    def add(self, number, parent, start, attributes, **more):
        self.clock += 10
        self.spans.append(span(number, parent, "s", start, self.clock, attributes, trace=self.trace, **more))

    def add_tool(self):
        number, start = self.next_id(), self.clock
        error = self.random.choice((None, None, "no such order"))
        if self.random.random() < 0.4:  # A sub-agent.
            agent = self.next_id()
            self.add_call(agent, "m", None)
            self.add(agent, number, start, agent_attributes("expert"))
        self.add(number, 1, start, tool_attributes(), error=error)
        self.sums.update(tool_calls=1, errors=bool(error))

    def add_call(self, parent, model, trouble):
        sent, received = self.random.randint(10, 300), self.random.randint(1, 50)
        error = {"refused": "400 bad request", "timeout": "ReadTimeout"}.get(trouble)
        sent = None if error or trouble in ("no input", "no usage") else sent
        received = None if error or trouble == "no usage" else received
        number, start = self.next_id(), self.clock
        more = {"gen_ai.response.id": f"r{self.trace}-{number}"}
        more |= {"gen_ai.usage.cache_read.input_tokens": 5} if trouble == "cached" else {}
        model = f"model-{number}" if error or trouble == "no price" else model  # So that no call retries it.
        self.add(number, parent, start, chat_attributes(sent, received, model, **more), error=error)
        if trouble == "duplicate":
            twin = chat_attributes(sent + 7, received, model, **more)
            self.spans.append(span(1, None, "s", start + 1, start + 9, twin, trace=self.trace * 100 + number))
        lacks = trouble in ("no input", "no usage", "timeout")
        self.sums.update(
            model_calls=1,
            errors=bool(error),
            tokens=(sent or 0) + (received or 0),
            thousandths=(model == "m") * ((sent or 0) + 2 * (received or 0)),
            lacks_tokens=lacks,
            lacks_cost=lacks or trouble == "no price",
            approximate=trouble in ("cached", "no input"),
        )

    def next_id(self):
        self.count += 1
        return self.count


def shown(sums):
    """The tokens and the cost, as they should read."""
    marks = "≥" * bool(sums["lacks_cost"]) + "≈" * bool(sums["approximate"])
    return "≥" * bool(sums["lacks_tokens"]) + f"{sums['tokens']:,}", marks + dollars(
        sums["thousandths"] / 1000
    )


@pytest.mark.parametrize("seed", range(12))
def test_the_sums_are_the_same_everywhere(make_app, visit, notices_logged, seed):
    runs, app = Runs(seed), make_app(prices=PRICES)
    app.send(*runs.random.sample(runs.spans, len(runs.spans))).provider.shutdown()
    whole = sum(runs.truth.values(), Counter())
    tokens, cost = shown(whole)

    listed = command("list", app.path).stdout.splitlines()
    assert sorted(run["prompt_id"] for run in answer("list", app.path)["runs"]) == list(runs.truth)
    for run_id, sums in runs.truth.items():
        own_tokens, own_cost = shown(sums)
        assert {own_tokens, own_cost} <= set(next(line for line in listed if run_id in line).split())
        assert f"{own_tokens} tokens, an estimated {own_cost}" in analysis.show(load_run(app.path, run_id))

    headline = command("stats", app.path).stdout.splitlines()[1]
    assert headline.startswith(f"{whole['model_calls']} model calls, {whole['tool_calls']} tool call")
    assert headline.endswith(f"{tokens} tokens, {cost} estimated cost")
    assert analysis.stats(app.path)["errors"] == whole["errors"]
    days = analysis.stats(app.path, by="day")["groups"]
    assert (sum(day.get("runs", 0) for day in days), sum(day.get("tokens", 0) for day in days)) == (
        COUNTED,
        whole["tokens"],
    )
    assert analysis.findings(app.path)["runs"] == analysis.check(app.path, max_cost=0)["runs"] == COUNTED
    assert analysis.stats(sorted(app.path.glob("steps/*")))["total"]["tokens"] == whole["tokens"]

    for limit, figure, lacks in (
        ("max_tokens", whole["tokens"], whole["lacks_tokens"]),
        ("max_cost", whole["thousandths"] / 1000, whole["lacks_cost"]),
    ):
        assert analysis.check(app.path, **{limit: figure})["ok"] == (not lacks)
        assert analysis.check(app.path, **{limit: figure * 0.999})["checks"][-1]["status"] == "failed"
    assert all(notice.startswith("replayed runs are left out") for notice in notices_logged)
    notices_logged.clear()

    page = visit(app.path / "index.html")
    for title, text in (
        ("Runs", str(COUNTED)),
        ("Errors", str(whole["errors"])),
        ("Tokens", tokens),
        ("Estimated cost", cost),
    ):
        expect(page.locator(f".charts h3:text-is('{title}') + .headline b")).to_have_text(text)
    expect(page.locator("a.run")).to_have_count(8)
    run_id = runs.random.choice(list(runs.truth))
    page = visit(app.path / run_id / "index.html")
    for label, text in zip(("Tokens", "Estimated cost"), shown(runs.truth[run_id]), strict=True):
        expect(page.get_by_role("group", name=label).locator(".value")).to_have_text(text)
