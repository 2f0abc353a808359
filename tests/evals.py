"""Scored runs, recorded through the step helpers as an evaluation script would."""

from contextlib import suppress

from otel_agent_report import Price, chat, evaluation, score, tool, workflow

PRICES = {"m": Price.per_1m(input=1, output=0), "judge": Price.per_1m(input=100, output=0)}


def call_model(model, tokens, reply, system="Help."):
    with chat(model, [{"role": "system", "content": system}, {"role": "user", "content": "Hi"}]) as call:
        choice = {"message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
        call.response({"choices": [choice], "usage": {"prompt_tokens": tokens, "completion_tokens": 0}})


def trial(app, variant, case=None, *, tokens=1000, crashes=False, judged=False, **scores):
    """One run. Where `correct` is false, its tool gets a wrong argument."""
    with suppress(ZeroDivisionError), workflow("eval", tracer_provider=app.provider) as run:
        run.meta(variant=variant, **({} if case is None else {"case": case}))
        call_model("m", tokens, "One moment.", system=f"Prompt of {variant}.")
        with tool("lookup", {"table": "orders" if scores.get("correct", True) else "refunds"}) as step:
            step.result("found")
        if crashes:
            raise ZeroDivisionError("no answer")
        with evaluation("judge"):
            if judged:
                call_model("judge", 500, f"{scores}")
            for name, value in scores.items():
                score(name, value)


def trials(app, variant, verdicts, **options):
    """A run for each letter of *verdicts*: + passes, - fails, x crashes, and a space is a case not run."""
    for number, mark in enumerate(verdicts):
        if mark != " ":
            trial(app, variant, f"c{number}", correct=mark == "+", crashes=mark == "x", **options)
    app.provider.force_flush()
