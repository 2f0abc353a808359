// genkit.mjs URL: the conversation in a flow, with its spans sent to the same server.
import { openAI } from "@genkit-ai/compat-oai/openai";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { genkit, z } from "genkit";
import { enableTelemetry } from "genkit/tracing";

const [baseURL] = process.argv.slice(2);
const spans = [];
const collector = { onStart() {}, onEnd: (span) => spans.push(span), async forceFlush() {}, async shutdown() {} };
await enableTelemetry({ autoDetectResources: false, spanProcessors: [collector] });

const ai = genkit({ plugins: [openAI({ baseURL, apiKey: "dummy" })] });
const inputSchema = z.object({ city: z.string() });
const weather = ai.defineTool({ name: "weather", description: "The weather.", inputSchema }, async () => "drizzle");
const guide = ai.defineFlow("guide", async (prompt) => {
  return (await ai.generate({ model: openAI.model("gpt-5"), prompt, tools: [weather] })).text;
});
await guide("Weather in Oslo?");
await fetch(`${baseURL}/v1/traces`, { method: "POST", body: JsonTraceSerializer.serializeRequest(spans) });
