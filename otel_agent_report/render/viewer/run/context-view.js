// How the context grows from turn to turn, with a chart for each agent, and what it was made of.
/** @import { InputSplit, Step } from "../types.js" */
import { barChart } from "../shared/chart.js";
import { el } from "../shared/dom.js";
import { dotted, plural, whole } from "../shared/format.js";
import { lacks } from "../shared/sums.js";
import { app, selectStep } from "./app.js";
import { kindIcon, stepTitle } from "./labels.js";
import { isModelCall, signalSteps } from "./steps.js";
import { paged } from "./values.js";

const MAX_BARS = 200;
const LAYERS = { "chat pale": "cached input", chat: "other input", agent: "output" };

/** @param {Step[]} chats */
const largestOf = (chats) =>
  chats.reduce((best, chat) =>
    (chat.data.promptTokens ?? -1) > (best.data.promptTokens ?? -1) ? chat : best,
  );

/** @param {Step} chat */
function agentName(chat) {
  const { name } = (chat.kind === "chat" && chat.caller) || chat;
  return chat.data.parallelLane ? `${name} (${chat.data.parallelLane})` : name;
}

export function contextOf() {
  const { tokens, inputSplit } = app.run.root.data;
  if (tokens === undefined) return el("p.empty", "No model call has reported its tokens.");
  const byAgent = Map.groupBy(app.run.steps.filter(isModelCall), agentName);
  const legend = Object.entries(LAYERS).map(([tone, label]) =>
    el("span.muted", el(`i.swatch.${tone}`), label),
  );
  if (signalSteps(app.run, "cacheBreaks").length)
    legend.push(el("span.muted", el("i.swatch.flag"), "cache break"));
  const charts = paged("context", [...byAgent], ([name, chats]) =>
    el("div", { "data-key": name }, contextChart(name, chats)),
  );
  const title = el("div.line.wrap", el("h2.grow", "Context size by turn"), el("div.line.wrap", legend));
  return el("div.stack", title, charts, inputSplit && inputTable(inputSplit));
}

/** @param {InputSplit} split */
function inputTable({ results = {}, unusedTools = {}, ...split }) {
  const parts = [
    { label: "system prompt", tokens: split.system, tone: "chat" },
    { label: "tool definitions", tokens: split.toolDefinitions, tone: "chat" },
    { label: "user messages", tokens: split.user, tone: "chat" },
    { label: "the model's replies", tokens: split.replies, tone: "agent" },
    { label: "prompts that were not recorded", tokens: split.unknown, tone: "neutral" },
    ...Object.entries(results).map(([tool, tokens]) => ({
      label: `results of ${tool}`,
      tokens,
      tone: "tool",
    })),
  ].flatMap(({ tokens, ...part }) => (tokens ? { tokens, ...part } : []));
  parts.sort((one, other) => other.tokens - one.tokens);
  const total = parts.reduce((sum, { tokens }) => sum + tokens, 0);
  const rows = parts.map(({ label, tokens, tone }) => {
    const share = (100 * tokens) / total;
    return el(
      "tr",
      el("td.clip", { title: label }, label),
      el("td", el(`div.share.${tone}`, { style: { width: `${share}%` } })),
      el("td.number", whole(tokens)),
      el("td.number.muted", share < 1 ? "<1%" : `${Math.round(share)}%`),
    );
  });
  const unused = Object.entries(unusedTools).map(([tool, tokens]) => `${tool} (${plural(tokens, "token")})`);
  return el(
    "section.input-split",
    { "data-key": "input split", "aria-label": "Where the input went" },
    el("h2", "Where the input went"),
    el("p.muted", "An estimate: each call's input tokens are shared out by the size of its prompt's parts."),
    el("table", el("tbody", rows)),
    unused.length > 0 && el("p.muted", `Offered and never called: ${unused.join(", ")}.`),
  );
}

/** @param {string} name @param {Step[]} chats */
function contextChart(name, chats) {
  const breaks = new Set(signalSteps(app.run, "cacheBreaks"));
  const perBar = Math.ceil(chats.length / MAX_BARS);
  const bars = Array.from({ length: Math.ceil(chats.length / perBar) }, (_, at) => {
    const covered = chats.slice(at * perBar, (at + 1) * perBar);
    const chat = largestOf(covered);
    const flagged = covered.some((each) => breaks.has(each));
    const { promptTokens, cachedTokens = 0, completionTokens } = chat.data;
    const input = promptTokens === undefined ? "tokens unknown" : `${whole(promptTokens)} in`;
    const cached = cachedTokens && `${whole(cachedTokens)} cached`;
    const output = completionTokens && `${whole(completionTokens)} out`;
    return {
      values: [cachedTokens, promptTokens && Math.max(promptTokens - cachedTokens, 0), completionTokens],
      label: () => dotted(stepTitle(chat), input, cached, output, flagged && "cache break"),
      flagged,
      current: covered.includes(app.selected),
      pick: () => selectStep(chat.id),
    };
  });
  const largest = largestOf(chats).data.promptTokens;
  const about = dotted(
    plural(chats.length, "turn"),
    largest !== undefined && `largest prompt ${whole(largest)} tokens`,
    lacks({ callsWithoutUsage: chats.filter((chat) => chat.data.tokens === undefined).length }, "tokens"),
    perBar > 1 && `each bar is the largest of ${perBar} turns`,
  );
  const title = [kindIcon({ kind: "agent" }), el("b.clip", name)];
  const caption = el("div.line.wrap", title, el("span.muted", about));
  const ends = [...new Set([chats[0], chats.at(-1)])].map((chat) => `turn ${whole(chat?.data.turn)}`);
  return barChart(caption, bars, Object.keys(LAYERS), (tokens) => `${whole(tokens)} tokens`, ends);
}
