"""An on-call assistant: parallel agents, a workflow inside a tool, a retry, a failing tool and a secret."""

from functools import partial

from ...helpers.base import meta
from ...helpers.containers import Budget, agent, loop, parallel, workflow
from .conversation import LARGE, SMALL, Conversation, Demo, ToolRequest, define

_LEAD = """\
You lead the first response to production alerts at an online shop for outdoor gear.

Three specialists have looked at the logs, the metrics and the recent deploys. Weigh what they found.

## Rules
- Separate what is shown from what is guessed, and give the evidence for each claim.
- Confirm a suspected cause against the live configuration before you act on it.
- Try every fix on staging with `verify_on_staging`. Never change production: propose, and a person decides.
- End with a note for the incident channel: cause, impact, fix. Keep it under 120 words."""
_SPECIALIST = """\
You are the {0} specialist in an incident response. Look only at the {0}, over the last hour.
Narrow a query that fails rather than giving up. Reply in three sentences at most, with figures."""
_JUDGE = "You judge load tests. A pass has a p95 under 800 ms and no errors. Reply PASS or FAIL, and why."
_ALERT = "Checkout p95 latency has been above 4 s for 10 minutes and 7% of payments fail. Why?"

_SERVICE = "string: The service's name"
_LEAD_TOOLS = [
    define(
        "read_config", "Read a service's live configuration.", service=_SERVICE, prefix="string?: Of the keys"
    ),
    define(
        "verify_on_staging",
        "Apply a change on staging, replay production traffic, and judge the result.",
        service=_SERVICE,
        change="object: The settings to change",
    ),
]
_SEARCH_LOGS = define(
    "search_logs",
    "Search a service's logs, grouped by message.",
    service=_SERVICE,
    query="string: Such as level:error",
    minutes="integer: How far back to look",
)
_QUERY_METRICS = define("query_metrics", "Run a PromQL query, in steps of 5 minutes.", query="string: PromQL")
_LIST_DEPLOYS = define("list_deploys", "List a service's latest deploys.", service=_SERVICE)
_GET_DIFF = define("get_diff", "Get what a deploy changed.", deploy="string: Its id")
_LOAD_TEST = define("run_load_test", "Replay traffic against staging.", rate="integer: Requests a second")

_DIFF = """\
--- a/checkout/settings.toml
+++ b/checkout/settings.toml
@@ -12,4 +12,4 @@ [database]
-pool_size = 40
+pool_size = 4
 pool_timeout_s = 5
"""
_NOTE = """\
**Cause.** Deploy `d-2291` cut checkout's database pool from 40 connections to 4, most likely a typo. \
Requests now queue for a connection and time out after 5 s.

**Impact.** p95 latency rose from 0.4 s to 4.9 s, and 1,284 payments failed. The database is healthy.

**Fix.** Set `pool_size = 40` again. On staging that gives a p95 of 410 ms and no errors. \
It needs approval to go out."""


def investigate(demo: Demo) -> None:
    budget = Budget(max_cost_usd=0.25, max_duration_ms=120_000)
    with workflow("investigate-alert", _ALERT, budget=budget, tracer_provider=demo.provider) as run:
        meta(alert="checkout-latency", severity="sev2")
        with parallel("gather evidence"):
            found = demo.clock.in_parallel(*(partial(each, demo) for each in (_logs, _metrics, _deploys)))
        run.result(_lead(demo, found))


def _specialist(demo: Demo, field: str, *tools: dict[str, object]) -> Conversation:
    model = Conversation(demo, SMALL, _SPECIALIST.format(field), list(tools))
    model.add_user_message(_ALERT)
    return model


@agent("logs", omit="demo")
def _logs(demo: Demo) -> str:
    model = _specialist(demo, "logs", _SEARCH_LOGS)
    search = {"service": "checkout", "query": "*", "minutes": 60}
    groups = [
        {"count": 1284, "first_seen": "14 min ago", "message": "PoolTimeout: no connection free after 5.0s"},
        {"count": 3, "first_seen": "19 min ago", "message": "CardDeclined: insufficient funds"},
    ]
    model.use(
        ToolRequest(
            "search_logs", search, seconds=2.4, error="The query matches 2.1 million lines; narrow it"
        )
    )
    model.use(ToolRequest("search_logs", {**search, "query": "level:error", "minutes": 20}, groups, 1.1))
    return model.answer(
        "1,284 PoolTimeout errors, the first 14 minutes ago. No other error is above its usual rate."
    )


@agent("metrics", omit="demo")
def _metrics(demo: Demo) -> str:
    model = _specialist(demo, "metrics", _QUERY_METRICS)
    model.use(
        ToolRequest(
            "query_metrics",
            {"query": 'latency_p95_seconds{service="checkout"}'},
            [0.41, 0.39, 4.2, 4.8, 4.9],
            0.8,
        ),
        ToolRequest(
            "query_metrics", {"query": 'cpu_percent{service="orders-db"}'}, [38, 41, 12, 11, 11], 0.5
        ),
    )
    return model.answer(
        "p95 jumped from 0.4 s to 4.9 s while the database's CPU fell from 41% to 11%. Requests are waiting "
        "before they reach it."
    )


@agent("deploys", omit="demo")
def _deploys(demo: Demo) -> str:
    model = _specialist(demo, "deploys", _LIST_DEPLOYS, _GET_DIFF)
    deploys = [
        {"id": "d-2291", "finished": "15 min ago", "title": "Tidy the database settings"},
        {"id": "d-2288", "finished": "2 days ago", "title": "Add gift cards to the basket"},
    ]
    model.use(ToolRequest("list_deploys", {"service": "checkout"}, deploys, 0.3))
    model.use(ToolRequest("get_diff", {"deploy": "d-2291"}, _DIFF, 0.4))
    return model.answer(
        "d-2291 went out 15 minutes ago and changed pool_size from 40 to 4. Nothing else is recent."
    )


def _lead(demo: Demo, found: list[str]) -> str:
    model = Conversation(demo, LARGE, _LEAD, _LEAD_TOOLS)
    model.add_user_message(
        "{}\n\n- **Logs:** {}\n- **Metrics:** {}\n- **Deploys:** {}".format(_ALERT, *found)
    )
    config = {
        "database.url": "postgresql://checkout:made-up-Xq7vR2pL9@orders-db.example:5432/orders",
        "database.pool_size": 4,
        "database.pool_timeout_s": 5,
    }
    fix = {"service": "checkout", "change": {"database.pool_size": 40}}
    with agent("incident-lead"), loop("turns", max_iterations=6):
        model.be_rate_limited()
        model.use(
            ToolRequest("read_config", {"service": "checkout", "prefix": "database."}, config, 0.25),
            thought="All three agree: the errors began a minute after d-2291, and an idle database behind "
            "slow requests means a starved pool. The diff shows what was merged, not what is running.",
        )
        model.use(
            ToolRequest("verify_on_staging", fix, partial(_verify, demo), 0.6),
            thought="The live pool size is 4, so the cause is confirmed. Try the old value on staging.",
        )
        return model.answer(
            _NOTE, thought="Staging passes. I may not touch production, so I will propose it."
        )


@workflow("verify-fix", omit="demo")
def _verify(demo: Demo) -> str:
    model = Conversation(demo, SMALL, _JUDGE, [_LOAD_TEST])
    model.add_user_message("Staging now has database.pool_size = 40. Production takes 120 requests a second.")
    with agent("load-tester"):
        model.use(
            ToolRequest("run_load_test", {"rate": 120}, {"requests": 480, "p95_ms": 410, "errors": 0}, 4.2)
        )
        return model.answer("PASS: a p95 of 410 ms and no errors in 480 requests.")
