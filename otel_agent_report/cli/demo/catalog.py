"""A wasteful batch job: it pages, repeats itself, breaks its cache, and runs out of turns and budget."""

from typing import Any

from ...helpers.base import meta
from ...helpers.containers import agent, loop, workflow
from .conversation import LARGE, Conversation, Demo, ToolRequest, define

_SYSTEM = """\
You audit the product catalog of an online shop for outdoor gear before each season's launch.

Find listings that break the listing rules, and report them in a table with the SKU, the fault and the fix.
Read the rules first. Change nothing yourself. Be complete: a listing that you skip goes live as it is."""

_TOOLS = [
    define(
        "get_listing_rules",
        "Get the rules that a category's listings must meet.",
        category="string: Its slug",
    ),
    define(
        "list_products",
        "List a category's products, twelve to a page.",
        category="string: Its slug",
        page="integer: From 1",
        missing="string?: Only products that lack this field",
    ),
]
_RULES = {
    "required": ["weight_g", "comfort_c", "fill", "price_usd"],
    "notes": "Give the comfort rating, not the limit rating. Weights include the stuff sack.",
}
_LINES = ("Alpine", "Basin", "Cirque", "Drift", "Ember", "Fjord", "Glacier", "Hollow")
_FILLS = ("650 duck down", "800 goose down", "recycled synthetic")
_PAGE_SIZE, _PAGES = 12, 14
_THOUGHTS = {
    1: "Four fields are required. I will go through the listings a page at a time.",
    2: "SB-1007 has no weight. There are 13 more pages.",
    4: "So far it is always the weight that is missing. I should still check the rest.",
}


def _page(number: int) -> dict[str, Any]:
    products = []
    for index in range((number - 1) * _PAGE_SIZE, number * _PAGE_SIZE):
        comfort, fill = 5 - index % 5 * 4, _FILLS[index % 3]
        products.append(
            {
                "sku": f"SB-{1000 + index}",
                "name": f"{_LINES[index % 8]} {comfort} °C {('regular', 'long', 'short')[index // 8 % 3]}",
                "price_usd": 149 + index * 37 % 26 * 10,
                "weight_g": None if index % 11 == 7 else 640 + index * 53 % 70 * 10,
                "comfort_c": comfort,
                "fill": fill,
                "description": f"A mummy bag of {fill} with a ripstop shell, a collar and a two-way zip.",
            }
        )
    return {"page": number, "pages": _PAGES, "products": products}


def audit(demo: Demo) -> None:
    model = Conversation(demo, LARGE, _SYSTEM, _TOOLS)
    model.add_user_message("Audit the sleeping bags for the spring launch.")
    category = {"category": "sleeping-bags"}
    with workflow("audit-catalog", budget={"max_tokens": 25_000}, tracer_provider=demo.provider):
        meta(trigger="schedule", category="sleeping-bags")
        with agent("auditor"):
            with loop("turns", max_iterations=8) as turns:
                page = 0
                for turn in turns:
                    if turn == 6:
                        model.change_system_prompt(f"Turns left: 2.\n{_SYSTEM}")
                    if turn in (0, 5):
                        thought = (
                            "Let me look at the rules again to be sure about the weight." if turn else None
                        )
                        model.use(ToolRequest("get_listing_rules", category, _RULES, 0.09), thought=thought)
                    else:
                        page += 1
                        use = ToolRequest("list_products", {**category, "page": page}, _page(page), 0.55)
                        model.use(use, thought=_THOUGHTS.get(page))
            model.add_user_message("You are out of turns. Report what you have found so far.")
            model.answer(
                "I checked 72 of the 168 sleeping bags (pages 1 to 6 of 14). Six break the rules:\n\n"
                "| SKU | Fault | Fix |\n|---|---|---|\n"
                + "".join(
                    f"| SB-{1007 + 11 * row} | No weight | Add `weight_g`, with the sack |\n"
                    for row in range(4)
                )
                + "| SB-1051 | No wei",
                cut=True,
            )
