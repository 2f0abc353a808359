// The detail of a workflow: what was asked and answered, what failed, and where time and tokens went.
/** @import { App, Child, Step } from "../types.js" */
import { el } from "../shared/dom.js";
import { compact, dollars, dotted, duration, lacks, oneLine, plural, whole } from "../shared/format.js";
import { asText } from "../shared/json.js";
import { scoreText } from "../shared/scores.js";
import { buildGraph } from "./graph.js";
import { kindIcon, stepLink } from "./labels.js";
import { textOf } from "./messages.js";
import { isModelCall, signalSteps, stepsBeneath } from "./steps.js";
import { paged, section, valueSection } from "./values.js";

/**
 * @type {Record<string, [string, "tokens" | "costUsd" | "chatCalls" | "toolCalls" | "elapsedMs", (figure?: number) => string]>}
 */
const BUDGET_LIMITS = {
  maxTokens: ["Tokens", "tokens", whole],
  maxCostUsd: ["Estimated cost", "costUsd", dollars],
  maxChatCalls: ["Model calls", "chatCalls", whole],
  maxToolCalls: ["Tool calls", "toolCalls", whole],
  maxDurationMs: ["Duration", "elapsedMs", duration],
};

/** @param {Step} workflow */
export function budgetSection({ data }) {
  const lines = Object.entries(data.budget ?? {}).map(([name, limit]) => {
    const [label, field, format] = BUDGET_LIMITS[name];
    const used = el("td", "number", `${format(data[field] && data[field] - (data.judging?.[field] ?? 0)) || "unknown"} of ${format(limit)}`);
    return el("tr", data.exceededLimits?.includes(name) ? "toned error" : "", el("td", "", label), used);
  });
  return lines.length > 0 && section("Budget", el("table", "", lines));
}

/** @param {App} app @param {Step} workflow */
export function scoreSection(app, { data }) {
  const lines = Object.entries(data.scores ?? {}).map(([name, value]) => {
    const { comment, label, step = "", cases } = data.scoreDetails?.[name] ?? {};
    const given = app.run.byId.get(step);
    return el(
      "tr",
      "",
      el("td", "", name),
      el("td", value === false ? "toned error" : "", dotted(scoreText(value), label)),
      el("td", "comment", cases ? `Over ${plural(cases, "case")}` : comment),
      el("td", "", given && stepLink(app, given)),
    );
  });
  return lines.length > 0 && section("Scores", el("table", "scores", lines));
}

/** @param {App} app @returns {Child} */
export function runOverview(app) {
  const { run } = app;
  const errors = signalSteps(run, "errors").filter((step) => step !== run.root);
  /** @param {Step} step */
  const errorLine = (step) =>
    el("div", "notice error", stepLink(app, step), " ", oneLine(step.node.error ?? "", 300));
  const { firstMessage, lastReply, input, output } = run.root.data;
  /** @param {Step} step */
  const isOwnCall = (step) => isModelCall(step) && !step.data.evaluation;
  const request = unclipped(app, firstMessage, run.steps.find(isOwnCall));
  const reply = unclipped(app, lastReply, run.steps.findLast(isOwnCall));
  /** @param {unknown} value @param {string} text */
  const says = (value, text) => asText(value).startsWith(text.replace(/…$/, ""));
  return [
    errors.length > 0 && section("Errors", paged("run/errors", errors, errorLine, { atFirst: 5 })),
    request && !says(input, request) && valueSection("run", "Request", request),
    reply && !says(output, reply) && valueSection("run", "Last reply", reply),
  ];
}

/**
 * The root holds previews; the whole text is in a chat.
 * @param {App} app @param {string | undefined} preview @param {Step | undefined} chat
 */
function unclipped({ run }, preview, chat) {
  if (!preview?.endsWith("…") || !chat || !run.load(chat)) return preview;
  const texts = [...(chat.data.promptDelta ?? []), ...(chat.data.reply ?? [])].map((item) =>
    "parts" in item ? textOf([item]) : "",
  );
  return texts.findLast((text) => text.startsWith(preview.slice(0, -1))) ?? preview;
}

/**
 * The calls beneath a step, by model and tool.
 * @param {App} app @param {Step} step
 */
export function callTable(app, step) {
  const called = buildGraph(stepsBeneath(app.run, step)).vertices.filter(
    ({ kind }) => kind === "chat" || kind === "tool",
  );
  const retried = new Set(signalSteps(app.run, "retries"));
  const heads = ["Calls", "Errors", "Retried", "Time", "Tokens", "Est. cost"].map((head) =>
    el("th", "number", head),
  );
  const lines = paged(
    `${step.id}/calls`,
    called.sort((one, other) => other.ms - one.ms),
    (vertex) => {
      const ended = vertex.steps.filter((call) => call.node.endedAt !== undefined);
      /** @param {"tokens" | "costUsd"} field @param {(figure?: number) => string} format */
      const sum = (field, format) => {
        const isLacking = (/** @type {Step} */ call) => call.kind === "chat" && call.data[field] === undefined;
        const lacking = vertex[field] !== undefined && lacks(ended.filter(isLacking).length);
        const inner = ended.some((call) => call.data.nestedTotals);
        const cell = inner ? { class: "number muted", title: "Of the calls inside, which are listed too" } : "number";
        return el("td", cell, format(vertex[field]), lacking && el("div", "muted small", lacking));
      };
      return el(
        "tr",
        "",
        el(
          "td",
          "named",
          el(
            "div",
            "line",
            kindIcon(vertex),
            el("span", "clip", stepLink(app, vertex.steps[0], vertex.name)),
          ),
        ),
        el("td", "number", whole(ended.length)),
        el("td", "number toned error", vertex.errors),
        el("td", "number toned warn", vertex.steps.filter((call) => retried.has(call)).length),
        el(
          "td",
          { class: "number", title: app.settings.metrics["total time"] },
          ended.length && duration(vertex.ms),
        ),
        sum("tokens", compact),
        sum("costUsd", dollars),
      );
    },
  );
  return (
    called.length > 0 && section("Models and tools", el("div", "wide-table", el("table", "", el("tr", "", el("th"), heads), lines)))
  );
}
