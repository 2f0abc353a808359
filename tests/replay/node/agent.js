// `node agent.js FILE`: one question through each API of the AI SDK, whole and streamed. Spans go to FILE.
import { appendFileSync } from "node:fs";
import { anthropic } from "@ai-sdk/anthropic";
import { openai } from "@ai-sdk/openai";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const exporter = {
  export(spans, done) {
    appendFileSync(process.argv[2], Buffer.from(JsonTraceSerializer.serializeRequest(spans)) + "\n");
    done({ code: 0 });
  },
  async shutdown() {},
};
const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
provider.register();

const get_order = tool({
  description: "Get an order's status.",
  inputSchema: z.object({ order_id: z.string() }),
  async execute({ order_id }, { toolCallId }) {
    console.log(order_id, toolCallId);
    if (order_id === "A-9999") throw new Error(`There is no order ${order_id}`);
    return { status: "shipped" };
  },
});
let number = 1000;
for (const model of [openai.chat("gpt-4o"), openai.responses("gpt-4o"), anthropic("claude-sonnet-4-5")]) {
  for (const ask of [generateText, streamText]) {
    const result = await ask({
      model,
      system: "Be brief.",
      prompt: `Where are A-${++number} and A-9999?`,
      tools: { get_order },
      stopWhen: stepCountIs(3),
      experimental_telemetry: { isEnabled: true },
    });
    await result.consumeStream?.();
    console.log(await result.text);
  }
}
await provider.shutdown();
