// ai_sdk_5.mjs URL FILE PROVIDER: the conversation through generateText, then through streamText.
import { appendFileSync } from "node:fs";
import { createAmazonBedrock } from "@ai-sdk/amazon-bedrock";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";
import { embed, generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [baseURL, file, providerName] = process.argv.slice(2);
const exporter = {
  export(spans, done) {
    appendFileSync(file, Buffer.from(JsonTraceSerializer.serializeRequest(spans)) + "\n");
    done({ code: 0 });
  },
  async shutdown() {},
};
const provider = new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": "guide" }),
  spanProcessors: [new BatchSpanProcessor(exporter)],
});
provider.register();

const settings = { baseURL, apiKey: "dummy" };
const model = {
  anthropic: () => createAnthropic(settings)("claude-sonnet-4-5"),
  bedrock: () => createAmazonBedrock({ ...settings, region: "us-east-1" })("us.anthropic.claude-sonnet-4-5-v1:0"),
  gemini: () => createGoogleGenerativeAI(settings)("gemini-2.5-flash"),
  openai: () => createOpenAI(settings).chat("gpt-5"),
}[providerName]();
const experimental_telemetry = { isEnabled: true, functionId: "guide" };
const request = {
  model,
  prompt: "Weather in Oslo?",
  tools: { weather: tool({ inputSchema: z.object({ city: z.string() }), execute: async () => "drizzle" }) },
  stopWhen: stepCountIs(2),
  experimental_telemetry,
};

await generateText(request);
await streamText(request).consumeStream();
if (providerName === "openai") {
  const embedder = createOpenAI(settings).embedding("text-embedding-3-small");
  await embed({ model: embedder, value: "Oslo", experimental_telemetry });
}
await provider.shutdown();
