// The detail of a workflow: what was asked and answered, what failed, and where time and tokens went.
/** @import { Child, Step } from "../types.js" */
/** @import { Vertex } from "./graph.js" */
import { markedSum } from "../shared/controls.js";
import { classes, el } from "../shared/dom.js";
import { dollars, dotted, duration, oneLine, plural, whole } from "../shared/format.js";
import { asText } from "../shared/json.js";
import { scoreShown } from "../shared/scores.js";
import { settings } from "../shared/settings.js";
import { sumText } from "../shared/sums.js";
import { app } from "./app.js";
import { buildGraph } from "./graph.js";
import { kindIcon, stepLink, tokenCount } from "./labels.js";
import { isCall, signalSteps, stepsBeneath } from "./steps.js";
import { paged, section, tableSection, valueSection } from "./values.js";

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
    // What was spent on judging does not count against a budget.
    const write = (/** @type {number | undefined} */ figure) =>
      format(figure && figure - (data.judging?.[field] ?? 0));
    const used = field === "tokens" || field === "costUsd" ? sumText(data, field, write) : write(data[field]);
    const cells = [el("td", label), el("td.number", `${used || "unknown"} of ${format(limit)}`)];
    return el(data.exceededLimits?.includes(name) ? "tr.toned.error" : "tr", cells);
  });
  return tableSection("Budget", lines);
}

/** @param {Step} workflow */
export function scoreSection({ data }) {
  const lines = Object.entries(data.scores ?? {}).map(([name, value]) => {
    const { comment, label, step, cases } = data.scoreDetails?.[name] ?? {};
    const { text, tone } = scoreShown(name, value);
    return el(
      "tr",
      el("td", name),
      el(tone === "error" ? "td.toned.error" : "td", dotted(text, label)),
      el("td.comment", cases ? `Over ${plural(cases, "case")}` : comment),
      el("td", stepLink(step)),
    );
  });
  return tableSection("Scores", lines, "scores");
}

/** @returns {Child} */
export function runOverview() {
  const { run } = app;
  const errors = signalSteps(run, "errors").filter((step) => step !== run.root);
  /** @param {Step} step */
  const errorLine = (step) =>
    el("div.notice.error", stepLink(step.id), " ", oneLine(step.node.error ?? "", 300));
  const { firstMessage, lastReply, input, output } = run.root.data;
  const { wholeRequest: request = firstMessage, wholeReply: reply = lastReply } = run.root.data;
  return [
    section("Errors", paged("run/errors", errors, errorLine, { atFirst: 5 })),
    request !== asText(input) && valueSection("run", "Request", request),
    reply !== asText(output) && valueSection("run", "Last reply", reply),
  ];
}

/**
 * The calls beneath a step, by model and tool.
 * @param {Step} step
 */
export function callTable(step) {
  const called = buildGraph(stepsBeneath(app.run, step)).vertices.filter(isCall);
  const retried = new Set(signalSteps(app.run, "retries"));
  const heads = ["", "Calls", "Time", "Tokens", "Est. cost"].map((head) => el("th.number", head));
  const isUnpriced = called.every(({ costUsd }) => costUsd === undefined);
  const slowestFirst = called.sort((one, other) => other.ms - one.ms);
  const lines = paged(`${step.id}/calls`, slowestFirst, (vertex) => callLine(vertex, retried));
  if (called.length)
    return tableSection(
      "Models and tools",
      [el("tr", heads), lines],
      classes("calls", isUnpriced && "unpriced"),
    );
}

/** @param {Vertex} vertex @param {Set<Step>} retried */
function callLine(vertex, retried) {
  const { steps, errors, name, ms } = vertex;
  const ended = steps.filter((call) => call.node.endedAt !== undefined).length;
  const retries = steps.filter((call) => retried.has(call)).length;
  const label = [
    el("span.line", kindIcon(vertex), el("span.clip", stepLink(steps[0].id, name))),
    errors && el("span.pill.error", `${whole(errors)} failed`),
    retries && el("span.pill.warn", `${whole(retries)} retried`),
  ];
  const isNested = steps.some((call) => call.data.nestedTotals);
  const sum = isNested && { class: "muted", title: "Of the calls inside, which are listed too" };
  return el(
    "tr",
    el("td.named", el("div.line.wrap", label)),
    el("td.number", whole(ended)),
    el("td.number", { title: settings.metrics["total time"] }, ended && duration(ms)),
    el("td.number", sum, tokenCount(vertex)),
    el("td.number", sum, markedSum(vertex, "costUsd", dollars)),
  );
}
