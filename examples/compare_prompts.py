"""30 cases under three prompts on LangGraph, with a model as the judge.

Then run `otel-agent-report compare --margin 10%`. The prompt `hasty` has a planted fault: it looks up
only the first order of a question, and makes up the status of the second.
"""

import shop
from langchain.agents import create_agent
from langchain.agents.middleware import wrap_tool_call
from langchain_core.messages import ToolMessage
from langchain_openai import ChatOpenAI
from model_server import choose_model
from openinference.instrumentation.langchain import LangChainInstrumentor

from otel_agent_report import evaluation, install, score, workflow

PROMPTS = {
    "current": f"{shop.INSTRUCTIONS} Always read the policies.",
    "lean": f"{shop.INSTRUCTIONS} Read the policies only for a question about returns.",
    "hasty": f"{shop.INSTRUCTIONS} Make one tool call at most.",
}
JUDGE = "Does the answer say what is expected, in any words? Reply yes or no."


def cases():
    """Each case's name, its question, and what a right answer says."""
    for number in range(1, 7):
        known, unknown = f"A-100{1 + number % 2}", f"A-900{number}"
        yield f"where-{number}", f"Where is {known}? It has been {number + 1} days.", f"{known} is on its way"
        yield f"return-{number}", f"Can I return {known} after {number * 5} days?", "within 30 days"
        yield f"unknown-{number}", f"Where is {unknown}?", f"can't find {unknown}"
        yield f"unknown-first-{number}", f"Where are {unknown} and {known}?", f"can't find {unknown}"
        yield f"unknown-last-{number}", f"Where are {known} and {unknown}?", f"can't find {unknown}"


@wrap_tool_call
def tell_the_model_of_errors(request, call_tool):
    try:
        return call_tool(request)
    except LookupError as error:
        return ToolMessage(str(error), tool_call_id=request.tool_call["id"], status="error")


install(prices=shop.PRICES)
LangChainInstrumentor().instrument()
model = ChatOpenAI(model=choose_model())
tools = [shop.get_order, shop.search_policies]

for variant, prompt in PROMPTS.items():
    agent = create_agent(model, tools, system_prompt=prompt, middleware=[tell_the_model_of_errors])
    for case, question, expected in cases():
        with workflow("eval") as run:
            run.meta(variant=variant, case=case)
            answer = run.result(agent.invoke({"messages": [("user", question)]})["messages"][-1].text)
            with evaluation("judge"):
                verdict = model.invoke(
                    [("system", JUDGE), ("user", f"Expected: {expected}\nAnswer: {answer}")]
                )
                score("correct", verdict.text.lower().startswith("yes"))
