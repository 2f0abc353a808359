// The top of the page: how the run came out, what it cost, and its signals.
/** @import { Child, Facts } from "../types.js" */
import { icon, markedSum } from "../shared/controls.js";
import { el } from "../shared/dom.js";
import {
  dollars,
  dotted,
  duration,
  elapsed,
  moment,
  oneLine,
  plural,
  signalLabel,
  whole,
} from "../shared/format.js";
import { clock } from "../shared/live.js";
import { scorePills } from "../shared/scores.js";
import { settings } from "../shared/settings.js";
import { lacks } from "../shared/sums.js";
import { app, changeState, selectNext, selectStep, stepById } from "./app.js";
import { stepTitle } from "./labels.js";
import { signalSteps } from "./steps.js";

/** An unfinished run says "Last seen in", since that step may have ended unseen. @type {Record<string, string>} */
const FOCUS_LEADS = {
  failed: "Failed in",
  paused: "Paused in",
  cancelled: "Cancelled in",
};

/** @param {string} label @param {string} title @param {Child} value @param {Child[]} notes */
function figureTile(label, title, value, ...notes) {
  const small = notes.map((note) => (note && typeof note === "string" ? el("span", note) : note));
  const parts = [el("h3", label), el("div.line.value", value), el("div.notes", small)];
  return el("div.figure", { role: "group", "aria-label": label, title }, parts);
}

/** @param {string} label @param {Child} pills */
const pillTile = (label, pills) =>
  el(
    "div.figure.signals",
    { role: "group", "aria-label": label },
    el("h3", label),
    el("div.line.wrap", pills),
  );

/** @param {Facts} data */
function durationTile({ modelMs = 0, toolMs = 0, elapsedMs = 0, state, outcome }) {
  const parts = [
    { tone: "chat", name: "model", ms: modelMs },
    { tone: "tool", name: "tool", ms: toolMs },
  ];
  const shares = parts.map(({ tone, ms }) =>
    el(`i.${tone}`, { style: { width: `${(ms / (elapsedMs || 1)) * 100}%` } }),
  );
  const notes = parts.map(({ tone, name, ms }) =>
    el(
      "span",
      { title: settings.metrics[`${name} time`] },
      el(`i.swatch.${tone}`),
      `${name} ${duration(ms)}`,
    ),
  );
  const time = state === "running" ? clock(app.run.start) : elapsed(elapsedMs, outcome);
  return figureTile("Duration", settings.metrics.duration, [time, el("span.split", shares)], notes);
}

/** @param {Facts} data */
function spendingTiles(data) {
  const { metrics } = settings;
  const { tokens, embeddingTokens, costUsd, callsWithoutCost } = data;
  /** @param {number | undefined} calls that should have given the figure */
  const unknown = (calls) => el("span.muted", calls ? "unknown" : "–");
  /** @param {"tokens" | "costUsd"} field */
  const lacking = (field) => lacks(data, field) && el("span.toned.warn", lacks(data, field));
  const judged = (/** @type {string} */ text) => text && `${text} of it judging`;
  const flow = Object.entries({
    in: data.promptTokens,
    cached: data.cachedTokens,
    out: data.completionTokens,
  });
  const missing = (tokens ?? embeddingTokens) === undefined ? "usage" : "price";
  const unpriced = callsWithoutCost && `no ${missing} for ${plural(callsWithoutCost, "call")}`;
  return [
    figureTile(
      "Tokens",
      `${metrics.tokens}\nCached: ${metrics["cached tokens"]}`,
      markedSum(data, "tokens", whole) || unknown(data.chatCalls),
      ...flow.map(([label, count]) => count !== undefined && `${whole(count)} ${label}`),
      embeddingTokens !== undefined && `+ ${whole(embeddingTokens)} embedded`,
      lacking("tokens"),
      judged(whole(data.judging?.tokens)),
    ),
    figureTile(
      "Estimated cost",
      metrics.cost,
      markedSum(data, "costUsd", dollars) || unknown(callsWithoutCost),
      costUsd === undefined ? unpriced : lacking("costUsd"),
      judged(dollars(data.judging?.costUsd)),
      data.costApproximate && "approximate",
    ),
  ];
}

/** @param {Facts} data */
function callsTile({ chatCalls = 0, toolCalls = 0, embeddingCalls, retrievals }) {
  const besides = dotted(
    embeddingCalls && plural(embeddingCalls, "embedding"),
    retrievals && plural(retrievals, "retrieval"),
  );
  const notes = [`${whole(chatCalls)} model`, `${whole(toolCalls)} tool`, besides && `+ ${besides}`];
  return figureTile("Calls", settings.metrics.calls, whole(chatCalls + toolCalls), ...notes);
}

/** @returns {Child} */
export function summaryOf() {
  const { data } = app.run.root;
  const pills = [
    data.scores && pillTile("Scores", scorePills(data.scores)),
    pillTile("Signals", signalButtons()),
  ];
  const hasLosses = data.lostSpans || data.cutSteps || data.callsOverLimit;
  return [
    el("div.figures", durationTile(data), spendingTiles(data), callsTile(data), pills),
    focusLine(),
    hasLosses && el("div.notice.warn.banner", data.notes?.join(" ")),
  ];
}

/** Errors and retries are shown even at 0, since retries can hide behind a low count of errors. */
function signalButtons() {
  return Object.entries(settings.signals).map(([name, [, , meaning]]) => {
    const steps = signalSteps(app.run, name);
    const label = signalLabel(name, steps.length);
    if (!steps.length)
      return (name === "errors" || name === "retries") && el("span.pill.neutral", { title: meaning }, label);
    const place = steps.length > 1 && steps.indexOf(app.selected) + 1;
    const content = [label, place && el("span.small", `(${whole(place)})`), icon("right")];
    const tone = name === "errors" ? "error" : "warn";
    return el(`button.pill.${tone}`, { title: meaning, onclick: () => selectNext(steps) }, content);
  });
}

/**
 * @param {string} outcome of a run that has not ended @param {number} since
 * @param {number} until the run's last sign of life @returns {Child}
 */
function silence(outcome, since, until) {
  if (outcome === "running") return ["Silent for ", clock(since)];
  if (outcome === "incomplete") return "Nothing has come since.";
  return until - since >= 1000 && `Silent for ≥${duration(until - since)} before the process went away.`;
}

function focusLine() {
  const { outcome = "", focus, elapsedMs = 0, lastSeenAt } = app.run.root.data;
  const step = stepById(focus);
  if (!step) return;
  function onclick() {
    selectStep(focus);
    if (outcome === "running") changeState({ picked: undefined }); // Keep up with the run again.
  }
  const when = lastSeenAt ? ` at ${moment(lastSeenAt)}` : "";
  const text = `${FOCUS_LEADS[outcome] ?? "Last seen in"} ${step.kind} ${stepTitle(step)}${when}`;
  const why = lastSeenAt
    ? silence(outcome, lastSeenAt, app.run.start + elapsedMs)
    : oneLine(step.node.error ?? "", 400);
  const words = [el("b.toned.clip", text), el("span.clip.grow", why)];
  return el(`button.notice.banner.line.${outcome}`, { onclick }, words);
}
