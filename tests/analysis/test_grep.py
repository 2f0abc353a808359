"""`grep`: content across runs."""

import random
import re
from contextlib import suppress

import pytest
from conversations import Call, Turn, record
from step_records import answer, command, refusal
from support import span, tool_attributes

from otel_agent_report.analysis import grep


def places(result):
    return [
        (int(each["prompt_id"], 16), each["name"], each["field"], each["line"]) for each in result["matches"]
    ]


@pytest.fixture(params=["both", "html"])
def folder(make_app, request):
    app = make_app(format=request.param)
    for trace, days in ((1, 30), (2, 14)):
        found = {"hits": [{"text": f"Heading\nReturn within {days} days."}], "error": "Größe \\ 503"}
        turns = [
            Turn("", Call("search", {"q": "returns"}, found)),
            Turn("", Call("note")),
            Turn(f"{days} days."),
        ]
        record(app, turns, trace=trace, session=f"s{trace}")
    return app.path


def test_a_line_is_found_where_it_arose_and_not_in_each_prompt(folder):
    assert places(answer("grep", "14 days", folder)) == [
        (2, "search", "output", "Return within 14 days."),
        (2, "m", "reply", "14 days."),
    ]
    assert [each[:3] for each in places(grep(folder, "brief"))] == [
        (n, "m", "system message") for n in (2, 1)
    ]
    assert command("grep", "returns", "--dir", folder, "--where", "session_id=s1").stdout == (
        f'{1:032x} {3:016x} tool search input: "q": "returns"\n'
    )


def test_a_framework_s_copy_of_a_reply_is_no_second_match(app):
    state = {
        "output.value": '{"update": [{"content": "It is 14 days."}]}',
        "openinference.span.kind": "CHAIN",
    }
    app.send(span(9, 1, "model", 10**6, 10**6 + 45, state))
    record(app, [Turn("It is 14 days.")])
    assert places(grep(app.path, "14 days")) == [(1, "m", "reply", "It is 14 days.")]


def test_case_patterns_and_json_as_it_is_pasted(folder):
    for words in (["-i", "GRÖßE"], ["-E", r"Gr.ße \\ 5\d\d"], ['"error":"Größe \\'], ['"error": "Gr']):
        assert len(answer("grep", *words, folder)["matches"]) == 2, words
    assert "not a regular expression" in refusal("grep", "-E", "(", folder)


def test_a_pattern_finds_what_re_finds(app):
    dice = random.Random(1)
    pieces = [*"abab ab-|||()()*+?.$^{", "{2}", "{0,1}", "[a|]", "[](]", r"\(", r"\w", r"\x61", "(?:", "(?i)"]
    lines = ["".join(dice.choices("aAb (-", k=6)).strip() + "b" for _ in range(8)]
    for line in lines:
        app.tracer.start_span("tool", attributes=tool_attributes(result=line)).end()
    for _ in range(400):
        pattern = "".join(dice.choices(pieces, k=dice.randint(1, 6)))
        with suppress(re.error, FutureWarning):
            expected = sorted(filter(re.compile(pattern).search, lines))
            assert sorted(each["line"] for each in grep(app.path, pattern, regex=True)["matches"]) == expected


def test_no_match_exits_with_1_and_a_limit_says_that_there_is_more(folder):
    done = command("grep", "Gr.ße", folder)
    assert (done.returncode, done.stdout, done.stderr) == (1, "", "No match in 2 runs.\n")
    assert grep(folder, "days", limit=3)["more"] and not grep(folder, "days", limit=4)["more"]
    assert "records alone" in refusal("grep", "days", folder / "steps")


def test_any_part_of_a_recorded_line_is_found(app):
    generator = random.Random(1)
    lines = ["".join(generator.choices('aB "\\/é注\t.:{<', k=40)) for _ in range(60)]
    record(app, [Turn("", Call("t", {}, "x\n" + "\n".join(lines))), Turn("Done.")])
    for line in lines:
        start = generator.randrange(30)
        text = line[start : start + generator.randint(1, 10)]
        assert grep(app.path, text)["matches"] and grep(app.path, text.upper(), ignore_case=True)["matches"]
