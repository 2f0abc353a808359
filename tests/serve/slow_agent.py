"""An agent with a ReportProcessor and no server. Each line of input is `tool NAME`, `agent NAME` or `end`."""

import sys

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider

from otel_agent_report import ReportProcessor

OPERATIONS = {"workflow": "invoke_workflow", "agent": "invoke_agent", "tool": "execute_tool"}

provider = TracerProvider()
provider.add_span_processor(ReportProcessor(dir=sys.argv[1], quiet=True))
tracer = provider.get_tracer("slow agent")
open_spans = []


def begin(kind, name):
    attributes = {"gen_ai.operation.name": OPERATIONS[kind], f"gen_ai.{kind}.name": name}
    if kind == "tool":
        attributes["gen_ai.tool.call.result"] = "\n".join(f"line {line} from {name}" for line in range(200))
    parent = trace.set_span_in_context(open_spans[-1]) if open_spans else None
    open_spans.append(tracer.start_span(f"{OPERATIONS[kind]} {name}", parent, attributes=attributes))


begin("workflow", sys.argv[2])
print(f"{open_spans[0].get_span_context().trace_id:032x}", flush=True)
for line in sys.stdin:
    if line.strip() == "end":
        open_spans.pop().end()
    else:
        begin(*line.split())
    print("done", flush=True)
while open_spans:
    open_spans.pop().end()
