// How the context grows from turn to turn, with a chart for each agent, and what it was made of.
/** @import { App, InputSplit, Place, Step, View } from "../types.js" */
import { barChart } from "../shared/chart.js";
import { el, refill } from "../shared/dom.js";
import { dotted, plural, whole } from "../shared/format.js";
import { lacks } from "../shared/sums.js";
import { returnTo } from "../shared/place.js";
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

/** @param {App} app @returns {View} */
export function contextView(app) {
  const element = el("div", { class: "scroller context-size", tabindex: -1 });
  /** @param {boolean} _reveal @param {Place} [place] */
  function render(_reveal, place) {
    /** @type {Map<string, Step[]>} */
    const byAgent = new Map();
    for (const chat of app.run.steps.filter(isModelCall)) {
      const agent = (chat.kind === "chat" && chat.caller) || chat;
      const name = agent.name + (chat.data.parallelLane ? ` (${chat.data.parallelLane})` : "");
      if (!byAgent.get(name)?.push(chat)) byAgent.set(name, [chat]);
    }
    const legend = Object.entries(LAYERS).map(([tone, label]) =>
      el("span", "muted", el("i", `swatch ${tone}`), label),
    );
    if (signalSteps(app.run, "cacheBreaks").length)
      legend.push(el("span", "muted", el("i", "swatch flag"), "cache break"));
    const charts = paged("context", [...byAgent], ([name, chats]) =>
      el("div", { "data-key": name }, contextChart(app, name, chats)),
    );
    const known = app.run.root.data.tokens !== undefined;
    const title = el(
      "div",
      "line wrap",
      el("h2", "grow", "Context size by turn"),
      el("div", "line wrap", legend),
    );
    const { inputSplit } = app.run.root.data;
    refill(
      element,
      known
        ? el("div", "stack", title, charts, inputSplit && inputTable(inputSplit))
        : el("p", "empty", "No model call has reported its tokens."),
    );
    returnTo(element, place);
  }
  return { element, render };
}

/** @param {InputSplit} split */
function inputTable(split) {
  const {
    system = 0,
    toolDefinitions = 0,
    user = 0,
    replies = 0,
    unknown = 0,
    results = {},
    unusedTools = {},
  } = split;
  /** @type {[string, number, string][]} */
  const parts = [
    ["system prompt", system, "chat"],
    ["tool definitions", toolDefinitions, "chat"],
    ["user messages", user, "chat"],
    ["the model's replies", replies, "agent"],
    ["prompts that were not recorded", unknown, "neutral"],
  ];
  for (const [tool, tokens] of Object.entries(results)) parts.push([`results of ${tool}`, tokens, "tool"]);
  const shown = parts.filter(([, tokens]) => tokens).sort((one, other) => other[1] - one[1]);
  const total = shown.reduce((sum, [, tokens]) => sum + tokens, 0);
  const rows = shown.map(([label, tokens, tone]) => {
    const share = (100 * tokens) / total;
    return el(
      "tr",
      "",
      el("td", { class: "clip", title: label }, label),
      el("td", "", el("div", { class: `share ${tone}`, style: { width: `${share}%` } })),
      el("td", "number", whole(tokens)),
      el("td", "number muted", share < 1 ? "<1%" : `${Math.round(share)}%`),
    );
  });
  const unused = Object.entries(unusedTools).map(([tool, tokens]) => `${tool} (${plural(tokens, "token")})`);
  return el(
    "section",
    { class: "input-split", "data-key": "input split", "aria-label": "Where the input went" },
    el("h2", "", "Where the input went"),
    el(
      "p",
      "muted",
      "An estimate: each call's input tokens are shared out by the size of its prompt's parts.",
    ),
    el("table", "", el("tbody", "", rows)),
    unused.length > 0 && el("p", "muted", `Offered and never called: ${unused.join(", ")}.`),
  );
}

/** @param {App} app @param {string} name @param {Step[]} chats */
function contextChart(app, name, chats) {
  const breaks = new Set(signalSteps(app.run, "cacheBreaks"));
  const perBar = Math.ceil(chats.length / MAX_BARS);
  const bars = Array.from({ length: Math.ceil(chats.length / perBar) }, (_, at) => {
    const covered = chats.slice(at * perBar, (at + 1) * perBar);
    const chat = largestOf(covered);
    const flagged = covered.some((each) => breaks.has(each));
    const { promptTokens, cachedTokens = 0, completionTokens } = chat.data;
    const input = promptTokens === undefined ? "tokens unknown" : `${whole(promptTokens)} in`;
    return {
      values: [cachedTokens, promptTokens && Math.max(promptTokens - cachedTokens, 0), completionTokens],
      label: () =>
        dotted(
          stepTitle(chat),
          input,
          cachedTokens && `${whole(cachedTokens)} cached`,
          completionTokens && `${whole(completionTokens)} out`,
          flagged && "cache break",
        ),
      flagged,
      current: covered.includes(app.selected),
      pick: () => app.select(chat),
    };
  });
  const largest = largestOf(chats).data.promptTokens;
  const about = dotted(
    plural(chats.length, "turn"),
    largest !== undefined && `largest prompt ${whole(largest)} tokens`,
    lacks({ callsWithoutUsage: chats.filter((chat) => chat.data.tokens === undefined).length }, "tokens"),
    perBar > 1 && `each bar is the largest of ${perBar} turns`,
  );
  const caption = el(
    "div",
    "line wrap",
    kindIcon({ kind: "agent" }),
    el("b", "clip", name),
    el("span", "muted", about),
  );
  const ends = [...new Set([chats[0], chats[chats.length - 1]])].map(
    ({ data }) => `turn ${whole(data.turn)}`,
  );
  return barChart(caption, bars, Object.keys(LAYERS), (tokens) => `${whole(tokens)} tokens`, ends);
}
