"""Each call counts once in the commands' sums, whatever the files are like."""

import json

import pytest
from step_records import answer, command
from support import agent_attributes, chat_attributes, message, span, tool_attributes

from otel_agent_report.analysis import Source, list_runs, sql, stats

DAY_MS = 86_400_000


def totals(source):
    total = stats(source)["total"]
    return total["calls"], total["tokens"]


def test_a_log_that_followed_the_day_file_gives_the_folders_figures(app, tmp_path):
    followed = []
    for each in (
        [
            span(2, 1, "c", 0, 1, chat_attributes(), error="429"),
            span(1, None, "a", 0, 20, agent_attributes()),
        ],
        [span(3, 1, "c", 2, 9, chat_attributes(100, 10))],  # Its retry,
        [span(4, 3, "c", 3, 8, chat_attributes(100, 20), scope="client")],  # and that call's inner span.
    ):
        followed += [record for record in app.send(*each).records() if record not in followed]
    log = tmp_path / "followed.jsonl"
    log.write_text("".join(json.dumps(record) + "\n" for record in followed))
    assert len(followed) == 3
    assert totals(log) == totals(app.path) == totals([app.path, log]) == (1, 120)
    assert answer("stats", "-", input=log.read_text())["total"]["calls"] == 1
    assert [run["model_calls"] for run in list_runs(log)["runs"]] == [1]


def two_days(app):
    for trace in (1, 2):
        start = trace * DAY_MS - 10  # Each has a call on either side of midnight.
        app.send(
            span(
                2,
                1,
                "c",
                start,
                start + 5,
                chat_attributes(100, 10, **{"gen_ai.usage.cost": trace}),
                trace=trace,
            ),
            span(
                3,
                1,
                "c",
                start + 20,
                start + 25,
                chat_attributes(10, 1, **{"gen_ai.usage.cost": 0.5}),
                trace=trace,
            ),
            span(1, None, "a", start, start + 30, agent_attributes(), trace=trace),
        )
    app.provider.shutdown()


def test_a_run_across_midnight_counts_on_the_day_that_it_began(app):
    two_days(app)
    for source in (app.path, app.path / "steps"):
        days = stats(source, by="day")["groups"]
        assert [(day.get("runs"), day.get("cost_per_run"), day["cost_usd"]) for day in days] == [
            (1, 1.5, 1),
            (1, 2.5, 2.5),
            (None, None, 0.5),
        ]


def test_a_missing_day_file_is_named_and_read_from_the_journals(app):
    two_days(app)
    (app.path / "steps" / "2027-01-02.jsonl").unlink()
    notes = []
    assert totals(Source(app.path, on_problem=notes.append)) == (4, 242)
    assert len(notes) == 1 and "has no 2027-01-02.jsonl, so its runs were read instead" in notes[0]
    assert command("stats", app.path, "--since", "2027-01-03").stderr == ""
    (app.path / f"{2:032x}" / ".journal").unlink()
    assert "so the figures leave out 1 run of that day" in command("stats", app.path).stderr


@pytest.mark.parametrize(
    ("scope", "tokens", "runs"), [("other", 200, 1), ("test", 200, 2), ("other", 201, 2)]
)
def test_a_whole_run_that_a_second_instrumentation_traced_counts_once(app, scope, tokens, runs):
    for trace, by, second in ((1, "test", 200), (2, scope, tokens)):
        app.send(
            span(2, 1, "c", 0 + trace, 100 - trace, chat_attributes(100, 10), trace=trace, scope=by),
            span(3, 1, "t", 100, 110, tool_attributes(), trace=trace, scope=by),
            span(4, 1, "c", 110 + trace, 200 - trace, chat_attributes(second, 10), trace=trace, scope=by),
            span(1, None, "a", 0, 200, agent_attributes(), trace=trace, scope=by),
        )
    app.provider.shutdown()
    for source in (app.path, app.path / "steps"):
        assert (len(list_runs(source)["runs"]), totals(source)[0]) == (runs, 3 * runs)


def test_said_it_had_mailed_but_never_called_the_tool(app):
    for trace, said, tool in (
        (1, "I mailed it.", "send_email"),
        (2, "I mailed it.", "search"),
        (3, "Well. " * 100 + "I mailed it.", None),
        (4, "No.", None),
    ):
        call = chat_attributes(
            9, 1, prompt=[message("user", f"Mail {trace}")], reply=[message("assistant", said)]
        )
        app.send(
            span(2, 1, "c", 5, 9, call, trace=trace),
            span(1, None, "a", trace, 9, agent_attributes(), trace=trace),
        )
        app.send(*[span(3, 1, "t", 4, 5, tool_attributes(tool), trace=trace)] * bool(tool))
    app.provider.shutdown()
    where = ["answer=*mailed*", "tools!=send_email"]
    assert [run["request"] for run in list_runs(app.path, where=where)["runs"]] == ["Mail 3", "Mail 2"]
    assert sorted(group["request"] for group in stats(app.path, where=where, by="request")["groups"]) == [
        "Mail 2",
        "Mail 3",
    ]
    assert sql("select answer from runs where 'send_email' in tools", app.path)["rows"] == [
        {"answer": "I mailed it."}
    ]
