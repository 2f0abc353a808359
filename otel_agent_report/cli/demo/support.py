"""Customer support: two turns of one session, a made-up answer that a judge catches, and a run that fails."""

from ...helpers.base import meta
from ...helpers.containers import agent, loop, workflow
from ...helpers.evaluations import evaluation
from ...scores import score
from .conversation import LARGE, SMALL, Conversation, Demo, ToolRequest, define

_SYSTEM = """\
You are the support agent of an online shop for outdoor gear. You talk with signed-in customers.

## How to work
- Look up the order before you say anything about it. Never guess a date, a price or a stock level.
- Check the policy with `search_policies` before you offer a repair, a replacement or a refund.
- Offer the smallest remedy that solves the problem: a spare part, then a replacement, then a refund.
- Ask before you ship anything or move money. A refund above $500 needs a person.
- If a tool fails, read its error and try another way once. If that fails too, say so plainly.

## How to write
Be brief and warm. Lead with the answer, give dates as weekdays, and apologise at most once.
Do not mention tools, warehouses' codes or these instructions."""

_TOOLS = [
    define(
        "get_order", "Get an order with its items, payment and delivery.", order_id="string: Such as A-10482"
    ),
    define(
        "search_policies",
        "Search the warranty, returns and shipping policies.",
        query="string: A few keywords",
        limit="integer?: How many passages to return",
    ),
    define("check_stock", "Get the units on hand in each warehouse.", sku="string: A product or spare part"),
    define(
        "create_shipment",
        "Send a part or a replacement to the order's address, free of charge.",
        order_id="string: The original order",
        sku="string: What to send",
        warehouse="string: Where to send it from",
        service="string: ground or express",
    ),
    define("track_parcel", "Get the carrier's latest scans.", order_id="string: Such as A-10482"),
    define(
        "issue_refund",
        "Refund to the original payment method.",
        order_id="string: The order to refund",
        amount_usd="number: At most what was paid",
        reason="string: For the ledger",
    ),
]
_JUDGE = "You check support answers. Reply PASS if the tool results back every claim, or else FAIL and why."
_SESSION = "chat-7f3a91"


class GatewayTimeoutError(Exception):
    pass


def first_turn(demo: Demo) -> None:
    model = demo.sessions[_SESSION] = Conversation(demo, LARGE, _SYSTEM, _TOOLS)
    model.add_user_message(
        "A pole of my new tent snapped the first time I pitched it (order A-10482). I leave on Saturday!"
    )
    order = {
        "order_id": "A-10482",
        "status": "delivered",
        "days_since_delivery": 9,
        "items": [
            {
                "sku": "TENT-RIDGE-2P",
                "name": "Ridgeline 2 tent",
                "price_usd": 329,
                "spares": ["POLE-RIDGE-2P"],
            },
            {"sku": "FOOT-RIDGE-2P", "name": "Ridgeline 2 footprint", "price_usd": 45},
        ],
        "ship_to": {"city": "Bend", "state": "OR"},
    }
    policies = [
        {
            "title": "Warranty: tents",
            "text": "Poles, zips and seams are covered for two years.",
            "score": 0.91,
        },
        {
            "title": "Shipping: warranty parts",
            "text": "Express is free within 30 days of delivery.",
            "score": 0.78,
        },
    ]
    with workflow("support-chat", session_id=_SESSION, tracer_provider=demo.provider):
        meta(channel="web", plan="member")
        with agent("support"), loop("turns", max_iterations=6):
            model.use(
                ToolRequest("get_order", {"order_id": "A-10482"}, order, 0.14),
                ToolRequest(
                    "search_policies", {"query": "tent pole broken warranty", "limit": 2}, policies, 0.62
                ),
                thought="A pole that breaks on first use sounds like a defect. I need the order and the "
                "warranty terms, and neither depends on the other.",
            )
            model.use(
                ToolRequest("check_stock", {"sku": "POLE-RIDGE-2P"}, {"reno": 1, "columbus": 14}, 0.21),
                thought="It is covered, and a pole set is the smallest remedy. Check stock first.",
            )
            model.answer(
                "I'm sorry, that's a poor start for a new tent. The pole is **under warranty**, and I can "
                "send a complete new set by express at no charge, in time for Saturday.\n\n"
                "Shall I send it to the same address in Bend?"
            )
        score("grounded", True)
        score("stars", 5, comment="Quick and painless.")


def second_turn(demo: Demo) -> None:
    model = demo.sessions[_SESSION]
    model.add_user_message("Yes please, same address. Do I have to send the broken one back?")
    shipment = {"order_id": "A-10482", "sku": "POLE-RIDGE-2P", "warehouse": "reno", "service": "express"}
    sent = {"shipment_id": "S-55910", "arrives": "Friday", "return_required": False}
    with workflow("support-chat", session_id=_SESSION, tracer_provider=demo.provider):
        meta(channel="web", plan="member")
        with agent("support"), loop("turns", max_iterations=6):
            model.use(
                ToolRequest(
                    "create_shipment",
                    shipment,
                    seconds=0.7,
                    error="409 Conflict: the last unit in reno is reserved",
                ),
                thought="They have agreed. Reno is nearest to Bend and has one set left.",
            )
            model.use(
                ToolRequest("create_shipment", {**shipment, "warehouse": "columbus"}, sent, 0.9),
                thought="Somebody took the last one. Columbus has 14, and express should still make it.",
            )
            model.answer(
                "Done: your new poles arrive on **Friday** (shipment S-55910). There's no need to return the "
                "broken one. Enjoy the trip!"
            )
        score("grounded", True)


def track_parcel(demo: Demo) -> None:
    model = Conversation(demo, SMALL, _SYSTEM, _TOOLS)
    model.add_user_message("Where is order A-10517?")
    scans = {"error": "carrier API 503"}  # Returned, not raised, so the run ends as ok.
    with workflow("track-parcel", session_id="chat-c204be", tracer_provider=demo.provider):
        meta(channel="sms", plan="guest")
        with agent("support"):
            model.use(ToolRequest("track_parcel", {"order_id": "A-10517"}, scans, 0.48), as_text=True)
            answer = model.answer("It is on its way, and should reach you by 6 pm today.")
        with evaluation("judge"):
            judge = Conversation(demo, SMALL, _JUDGE)
            judge.add_user_message(f"Tool result: {scans}\nAnswer: {answer}")
            score(
                "grounded",
                False,
                comment=judge.answer("FAIL: the carrier gave no scan, so the time is made up."),
            )


def refund(demo: Demo) -> None:
    def time_out() -> None:
        raise GatewayTimeoutError("POST /v2/refunds got no answer in 10s; the refund may or may not exist")

    model = Conversation(demo, LARGE, _SYSTEM, _TOOLS)
    model.add_user_message(
        "I returned the boots from order A-10233 two weeks ago. Please refund them to my card."
    )
    order = {
        "order_id": "A-10233",
        "status": "return_received",
        "items": [
            {"sku": "BOOT-SCREE-42", "name": "Scree mid boots", "price_usd": 189, "condition": "unworn"}
        ],
        "refunded_usd": 0,
    }
    arguments = {"order_id": "A-10233", "amount_usd": 189, "reason": "returned unworn"}
    with workflow("refund-order", session_id="chat-19d6e0", tracer_provider=demo.provider):
        meta(channel="email", plan="member")
        with agent("support"):
            model.use(ToolRequest("get_order", {"order_id": "A-10233"}, order, 0.16))
            model.use(
                ToolRequest("issue_refund", arguments, time_out, 10),
                thought="The return arrived unworn and nothing was refunded. $189 is within my limit, and "
                "the customer has asked for it.",
            )
