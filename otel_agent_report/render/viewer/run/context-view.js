// How the context grows from turn to turn, with a chart for each agent.
/** @import { App, Step, View } from "../types.js" */
import { barChart } from "../shared/chart.js";
import { el, refill } from "../shared/dom.js";
import { dotted, lacks, plural, whole } from "../shared/format.js";
import { kindIcon, stepTitle } from "./labels.js";
import { isModelCall } from "./steps.js";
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
  function render() {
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
    const charts = paged("context", [...byAgent], ([name, chats]) => contextChart(app, name, chats));
    const known = app.run.root.data.tokens !== undefined;
    const title = el("div", "line wrap", el("h2", "grow", "Context size by turn"), legend);
    refill(
      element,
      known ? el("div", "stack", title, charts) : el("p", "empty", "No model call has reported its tokens."),
    );
  }
  return { element, render };
}

/** @param {App} app @param {string} name @param {Step[]} chats */
function contextChart(app, name, chats) {
  const perBar = Math.ceil(chats.length / MAX_BARS);
  const bars = Array.from({ length: Math.ceil(chats.length / perBar) }, (_, at) => {
    const covered = chats.slice(at * perBar, (at + 1) * perBar);
    const chat = largestOf(covered);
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
        ),
      current: covered.includes(app.selected),
      pick: () => app.select(chat),
    };
  });
  const largest = largestOf(chats).data.promptTokens;
  const about = dotted(
    plural(chats.length, "turn"),
    largest !== undefined && `largest prompt ${whole(largest)} tokens`,
    lacks(chats.filter((chat) => chat.data.tokens === undefined).length),
    perBar > 1 && `each bar is the largest of ${perBar} turns`,
  );
  const caption = el(
    "div",
    "line wrap",
    kindIcon({ kind: "agent" }),
    el("b", "clip", name),
    el("span", "muted", about),
  );
  const ends = chats.length > 1 ? ["turn 1", `turn ${whole(chats.length)}`] : ["turn 1"];
  return barChart(caption, bars, Object.keys(LAYERS), (tokens) => `${whole(tokens)} tokens`, ends);
}
