"""Secrets, and with content off all text, reach no file and no terminal."""

import json
from urllib.parse import quote

import pytest
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.trace import StatusCode
from support import agent_attributes, chat_attributes, message, nodes, span, tool_attributes

from otel_agent_report.limits import MAX_TEXT_CHARS

KEY = "sk-" + "proj-" + "Zq81LmXw4Rt7Yb2Nc5Vd9Hs3Kf6Pg0JaUe"


def plant(app, text, *, in_names):
    """Put *text* into every part of a few spans."""
    provider = TracerProvider(resource=Resource({"host.note": text}), shutdown_on_exit=False)
    provider.add_span_processor(app.processor)
    tracer, name = provider.get_tracer(text), text if in_names else "name"
    call = {
        "role": "assistant",
        "parts": [{"type": "tool_call", "id": name, "name": name, "arguments": {"a": text}}],
    }
    kinds = [
        {},
        agent_attributes(name, **{"gen_ai.input.messages": json.dumps([message("user", text)])}),
        chat_attributes(
            5, 1, name, [message("user", text), {"role": name, "parts": [{"type": name, text: text}]}], [call]
        )
        | {
            "gen_ai.system_instructions": text,
            "gen_ai.response.id": name,
            "gen_ai.response.finish_reasons": [f"a {text}"],
        }
        | {"gen_ai.tool.definitions": json.dumps([{"name": name, "description": text}])},
        tool_attributes(name, {"a": [text], f"a {text}": 1}, json.dumps(json.dumps({"b": text})))
        | {"gen_ai.tool.description": text, "gen_ai.conversation.id": name, "agent_report.meta.m": name},
        {"openinference.span.kind": "CHAIN", "input.value": text, "metadata": text, "logfire.msg": text},
        {"openinference.span.kind": "RETRIEVER", "input.value": text}
        | {f"retrieval.documents.0.document.{field}": text for field in ("id", "content", "metadata")},
        {"openinference.span.kind": "EMBEDDING", "embedding.embeddings.0.embedding.text": text},
        agent_attributes(name, **{"user.id": text, "tag.tags": [text], "metadata": json.dumps({"a": text})}),
        tool_attributes(name, result=json.dumps({"error": text}, indent=3)),
        *(  # A changed system prompt breaks the cache, and the report quotes the change.
            chat_attributes(5000, 1, name, [message("system", f"{cached} {text}"), message("user", text)])
            | {"gen_ai.usage.cache_read.input_tokens": cached, "gen_ai.request.stop_sequences": [text]}
            for cached in (4000, 0)
        ),
    ]
    with tracer.start_as_current_span(name):
        for attributes in kinds:
            with tracer.start_as_current_span(
                name, attributes=attributes | {"own": text, "list": [text], f"a {text}": 1}
            ) as step:
                step.add_event(text, {"detail": text})
                for score in ({"score.value": 1, "explanation": text}, {"score.label": text}):
                    fields = {f"gen_ai.evaluation.{field}": value for field, value in score.items()}
                    step.add_event("gen_ai.evaluation.result", fields | {"gen_ai.evaluation.name": name})
                step.record_exception(ValueError(text))
                step.set_attribute("error.type", f"a {text}")
                step.set_status(StatusCode.ERROR, f"failed: {text}")
                app.provider.force_flush()  # While it is open, too.


def test_a_secret_in_any_part_of_a_span_is_masked(make_app, capsys):
    app = make_app(log="verbose", records="content")
    plant(app, KEY, in_names=True)
    assert len(nodes(app.report())) == 12
    assert KEY[-12:].encode() not in app.all_bytes() + capsys.readouterr().err.encode()


def test_with_content_off_a_marker_is_in_no_byte(make_app, capsys):
    app = make_app(log="verbose", records="content", content=False)
    plant(app, "MARKER", in_names=False)
    assert app.report()["data"]["tokens"] == 10_008
    assert b"MARKER" not in app.all_bytes() + capsys.readouterr().err.encode()


def tool_data(app, **attributes):
    return app.send(span(1, None, "t", 0, 1, tool_attributes() | attributes)).report()["children"][0]["data"]


def test_content_off_keeps_figures_and_explicit_meta(make_app):
    data = tool_data(
        make_app(content=False), rows=3, cached=True, note="text", **{"agent_report.meta.tenant": "acme"}
    )
    assert (data["rows"], data["cached"], data["tenant"], "note" in data) == (3, True, "acme", False)


@pytest.mark.parametrize(
    "arguments",
    [
        {"password": "two words"},
        {"nested": [{"_auth_prefix_vaf_X-API-Key": "two words"}]},
        {"env": [{"name": "DB_PASSWORD", "value": "two words"}]},
        {"env": [{"value": "two words", "name": "DB_PASSWORD"}]},
        {"env": [{"name": "DB_PASSWORD", "scope": 1, "value": "two words"}]},
        {"headers": [["x-api-key", "two words"]]},
        {"password": {"old": "two words"}},
        {"api_keys": {"openai": "two words"}},
        {"credentials": {"type": "basic", "value": "two words"}},
        {"command": ["mysql", "--password", "two words"]},
        {"header": ["Authorization", "two words"]},
        {"body": json.dumps({"api_key": "two words"})},
    ],
)
def test_a_secret_named_field_is_masked(app, arguments):
    assert "[redacted]" in str(
        tool_data(app, **{"gen_ai.tool.call.arguments": json.dumps(arguments)})["input"]
    )
    assert b"two words" not in app.all_bytes()


def test_ordinary_values_come_through(app):
    ordinary = {
        "author": "Ada",
        "max_tokens": 4096,
        "question": "how to reset a password, and bake a cookie",
        "schema": {"password": {"type": "string"}, "required": ["password", "user"]},
        "logprobs": [{"token": "Hello", "logprob": -0.5}],
    }
    assert tool_data(app, **{"gen_ai.tool.call.arguments": json.dumps(ordinary)})["input"] == ordinary


def test_the_values_of_secret_variables_go_wherever_they_appear(make_app, monkeypatch):
    token, password = "q8Zr" + "41mXv0Lp7Tn2", 'p"ß' + "w0rd/x9!"
    build = "b7Yk" + "93nWc1Mq8Uo3"
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{quote(password, safe='')}@db/shop")
    monkeypatch.setenv("POSTGRES_PASSWORD", "postgres")
    monkeypatch.setenv("BUILD_ID", build)
    monkeypatch.setenv("VENDOR_HEADERS", f"team=a,x-api-key={token[::-1]}")
    app = make_app()
    app.send(span(2, 1, "first", 0, 1, tool_attributes(result="a"))).report()
    monkeypatch.setenv("ACME_KEY", token)  # As by a late load_dotenv().
    text = f"x{token}x {token[:4]}\x1b[0m{token[4:]} {json.dumps(password)} postgres {build} {token[::-1]}"
    report = app.send(span(3, 1, "second", 1, 2, tool_attributes(result=text))).report()
    expected = f'x[redacted]x [redacted]\x1b[0m "[redacted]" postgres {build} [redacted]'
    assert nodes(report, "tool")[-1]["data"]["output"] == expected
    assert token.encode() not in app.all_bytes()


@pytest.mark.parametrize("name", ["555-01-2345", "山田太郎の診断書", "ssn_555012345"])
def test_content_off_keeps_no_argument_name_that_is_data(make_app, name):
    app = make_app(content=False)
    tool_data(app, **{"gen_ai.tool.call.arguments": json.dumps({name: 1, "sha256": 2}), name: 3})
    assert name.encode() not in app.all_bytes()
    assert b"sha256" in app.all_bytes()


def test_identity_attributes_are_left_out(app):
    assert "user.email" not in tool_data(app, **{"user.email": "a@example.com"})


def test_a_secret_across_the_cut_is_masked_first(app):
    filler = ("word " * MAX_TEXT_CHARS)[: MAX_TEXT_CHARS - 21]
    output = tool_data(app, **{"gen_ai.tool.call.result": f"{filler} {KEY} and so on" + " more" * 9})[
        "output"
    ]
    assert "[cut: " in output
    assert KEY[:16].encode() not in app.all_bytes()


def test_redact_off_keeps_secrets(make_app):
    assert tool_data(make_app(redact=False), api_key=KEY)["api_key"] == KEY


def test_a_redact_function_runs_on_top_and_cannot_break_a_message(make_app):
    seen = {}

    def redact(field, text):
        seen[field] = text
        return text.upper()

    chat = chat_attributes(prompt=[message("user", f"ada {KEY}")], city="paris")
    data = make_app(redact=redact).send(span(1, None, "c", 0, 1, chat)).report()["children"][0]["data"]
    assert (data["promptDelta"], data["city"]) == ([message("user", "ADA [REDACTED]")], "PARIS")
    assert (seen["prompt"], seen["city"]) == ("ada [redacted]", "paris")


@pytest.mark.parametrize("redact", [lambda field, text: int(text), lambda field, text: None])
def test_a_failing_redact_function_withholds_the_text(make_app, notices_logged, redact):
    app = make_app(redact=redact)
    assert "withheld" in tool_data(app, note="private")["note"]
    assert b"private" not in app.all_bytes()
    assert "private" not in notices_logged.pop()


def test_a_secret_in_a_call_is_masked_wherever_it_comes_again(app):
    key, arguments = "sk-" + "a1B2" * 8, {"password": "two words"}
    call = {"type": "tool_call", "id": key, "name": "search", "arguments": arguments}
    reply = {"role": "assistant", "parts": [call]}
    answer = {"role": "tool", "parts": [{"type": "tool_call_response", "id": key, "response": "done"}]}
    given = {"gen_ai.tool.call.id": key, "gen_ai.tool.call.arguments": json.dumps(arguments)}
    app.send(
        span(2, 1, "c", 1, 2, chat_attributes(reply=[reply])),
        span(3, 1, "t", 2, 3, tool_attributes(**given)),
        span(4, 1, "c", 3, 4, chat_attributes(prompt=[reply, answer])),
        span(1, None, "a", 0, 9, agent_attributes()),
    )
    assert len(app.records()) == 3
    assert key.encode() not in app.all_bytes() and b"two words" not in app.all_bytes()
