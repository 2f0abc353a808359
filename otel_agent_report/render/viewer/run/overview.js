// The detail of a workflow: what was asked and answered, what failed, and where time and tokens went.
/** @import { App, Child, Step } from "../types.js" */
/** @import { Vertex } from "./graph.js" */
import { markedSum } from "../shared/controls.js";
import { classes, el } from "../shared/dom.js";
import { dollars, dotted, duration, oneLine, plural, whole } from "../shared/format.js";
import { asText } from "../shared/json.js";
import { scoreShown } from "../shared/scores.js";
import { buildGraph } from "./graph.js";
import { kindIcon, stepLink, tokenCount } from "./labels.js";
import { isCall, signalSteps, stepsBeneath } from "./steps.js";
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
    const used = el(
      "td",
      "number",
      `${format(data[field] && data[field] - (data.judging?.[field] ?? 0)) || "unknown"} of ${format(limit)}`,
    );
    return el("tr", data.exceededLimits?.includes(name) ? "toned error" : "", el("td", "", label), used);
  });
  return lines.length > 0 && section("Budget", el("table", "", lines));
}

/** @param {App} app @param {Step} workflow */
export function scoreSection(app, { data }) {
  const lines = Object.entries(data.scores ?? {}).map(([name, value]) => {
    const { comment, label, step = "", cases } = data.scoreDetails?.[name] ?? {};
    const given = app.run.byId.get(step);
    const { text, tone } = scoreShown(app.settings, name, value);
    return el(
      "tr",
      "",
      el("td", "", name),
      el("td", tone === "error" ? "toned error" : "", dotted(text, label)),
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
  const { wholeRequest: request = firstMessage, wholeReply: reply = lastReply } = run.root.data;
  return [
    errors.length > 0 && section("Errors", paged("run/errors", errors, errorLine, { atFirst: 5 })),
    request !== asText(input) && valueSection("run", "Request", request),
    reply !== asText(output) && valueSection("run", "Last reply", reply),
  ];
}

/**
 * The calls beneath a step, by model and tool.
 * @param {App} app @param {Step} step
 */
export function callTable(app, step) {
  const called = buildGraph(stepsBeneath(app.run, step)).vertices.filter(isCall);
  const retried = new Set(signalSteps(app.run, "retries"));
  const heads = ["", "Calls", "Time", "Tokens", "Est. cost"].map((head) => el("th", "number", head));
  const isUnpriced = called.every(({ costUsd }) => costUsd === undefined);
  const slowestFirst = called.sort((one, other) => other.ms - one.ms);
  const lines = paged(`${step.id}/calls`, slowestFirst, (vertex) => callLine(app, vertex, retried));
  return (
    called.length > 0 &&
    section(
      "Models and tools",
      el("table", classes("calls", isUnpriced && "unpriced"), el("tr", "", heads), lines),
    )
  );
}

/** @param {App} app @param {Vertex} vertex @param {Set<Step>} retried */
function callLine(app, vertex, retried) {
  const { steps, errors, name, ms } = vertex;
  const ended = steps.filter((call) => call.node.endedAt !== undefined).length;
  const retries = steps.filter((call) => retried.has(call)).length;
  const label = [
    el("span", "line", kindIcon(vertex), el("span", "clip", stepLink(app, steps[0], name))),
    errors && el("span", "pill error", `${whole(errors)} failed`),
    retries && el("span", "pill warn", `${whole(retries)} retried`),
  ];
  const isNested = steps.some((call) => call.data.nestedTotals);
  const sum = isNested
    ? { class: "number muted", title: "Of the calls inside, which are listed too" }
    : "number";
  return el(
    "tr",
    "",
    el("td", "named", el("div", "line wrap", label)),
    el("td", "number", whole(ended)),
    el("td", { class: "number", title: app.settings.metrics["total time"] }, ended && duration(ms)),
    el("td", sum, tokenCount(vertex)),
    el("td", sum, markedSum(vertex, "costUsd", dollars)),
  );
}
