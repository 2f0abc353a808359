"""Retrievals and embeddings on a run's page."""

import json

import pytest
from playwright.sync_api import expect
from support import agent_attributes, chat_attributes, span

from otel_agent_report import Price

DOCUMENTS = [
    {"id": "policy-4", "score": 0.873149, "content": "Damaged goods are replaced.", "metadata": {"page": 2}},
    *({"id": f"faq-{number}", "score": 0, "content": f"Answer {number}"} for number in range(140)),
]
EMBEDDING = {
    "gen_ai.operation.name": "embeddings",
    "gen_ai.request.model": "embedder",
    "gen_ai.usage.input_tokens": 2600,
    "gen_ai.prompt": "broken teapot",
}
RETRIEVAL = {
    "gen_ai.operation.name": "retrieval",
    "gen_ai.retrieval.query.text": "teapot policy",
    "gen_ai.retrieval.documents": json.dumps(DOCUMENTS),
}


@pytest.fixture
def report(make_app):
    prices = {"m": Price.per_1m(input=1, output=2), "embedder": Price.per_1m(input=10)}
    steps = span(3, 2, "embed", 1, 2, EMBEDDING), span(2, 1, "find", 1, 3, RETRIEVAL)
    chat = span(4, 1, "chat m", 4, 5, chat_attributes(1000, 1000))
    return make_app(prices=prices).send(*steps, chat, span(1, None, "a", 0, 9, agent_attributes())).report()


def test_retrieval_shows_its_query_and_scored_documents(show, report):
    page = show(report, f"#step={2:016x}")
    expect(page.get_by_role("region", name="Query")).to_contain_text("teapot policy")
    documents = page.locator(".detail .document")
    expect(documents.first).to_have_text("#1policy-4score 0.8731Damaged goods are replaced.page2Raw")
    expect(documents.nth(1)).to_have_text("#2faq-0score 0Answer 0")
    page.get_by_label("Search steps").fill("Answer 139")
    expect(documents.last.locator("mark")).to_be_in_viewport()
    page.get_by_role("tab", name="Transcript").click()
    expect(page.locator(".transcript .used")).to_contain_text("Queryteapot policyFound141 documents")


def test_embedding_is_in_the_cost_and_apart_from_the_tokens(show, report):
    page = show(report)
    expect(page.get_by_role("group", name="Tokens")).to_contain_text("2,0001,000 in1,000 out+ 2,600 embedded")
    expect(page.get_by_role("group", name="Estimated cost")).to_contain_text("$0.0290")
    expect(page.get_by_role("group", name="Calls")).to_contain_text("+ 1 embedding · 1 retrieval")
    expect(page.locator(".calls tr", has_text="embedder")).to_contain_text("(2,600)$0.0260")
    page.get_by_role("treeitem").filter(has_text="embedder").click()
    expect(page.get_by_role("region", name="Tokens and cost")).to_contain_text("2,600× $10 / 1M$0.026000")
    expect(page.get_by_role("region", name="Input")).to_contain_text("broken teapot")
    expect(page.locator(".detail")).not_to_contain_text("Attributes")
