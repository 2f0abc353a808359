"""A LangChain agent that knows nothing of tracing. To get its report, start it like this:

otel-agent-report run -- python no_code.py
"""

import shop
from langchain.agents import create_agent
from langchain_openai import ChatOpenAI
from model_server import choose_model

model = ChatOpenAI(model=choose_model())
support = create_agent(model, [shop.get_order], system_prompt=shop.INSTRUCTIONS, name="support")
print(support.invoke({"messages": [("user", "Where are A-1001 and A-1002?")]})["messages"][-1].content)
