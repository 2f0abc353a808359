// Emits the steps on standard input through a real exporter: `node agent.js http` (JSON) or `proto`.
import { json } from "node:stream/consumers";
import { ROOT_CONTEXT, SpanStatusCode, trace } from "@opentelemetry/api";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

const { OTLPTraceExporter } = await import(`@opentelemetry/exporter-trace-otlp-${process.argv[2]}`);
const { startMs, steps } = await json(process.stdin);

let lastId = 0;
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": "shop" }),
  idGenerator: {
    generateTraceId: () => "1".padStart(32, "0"),
    generateSpanId: () => (++lastId).toString(16).padStart(16, "0"),
  },
  spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())],
});
const tracer = provider.getTracer("test");

const started = new Map();
for (const [id, parent, name, start, end, attributes] of steps) {
  const context = parent ? trace.setSpan(ROOT_CONTEXT, started.get(parent).span) : ROOT_CONTEXT;
  const span = tracer.startSpan(name, { attributes, startTime: new Date(startMs + start) }, context);
  if (attributes.fails) span.setStatus({ code: SpanStatusCode.ERROR, message: attributes.fails });
  started.set(id, { span, end });
}
for (const { span, end } of [...started.values()].sort((one, other) => one.end - other.end)) {
  span.end(new Date(startMs + end));
  await provider.forceFlush();
}
await provider.shutdown();
