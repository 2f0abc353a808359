// The top of the page: how the run came out, what it cost, and its signals.
/** @import { App, Child, Step } from "../types.js" */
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
import { lacks } from "../shared/sums.js";
import { stepTitle } from "./labels.js";
import { signalSteps } from "./steps.js";

/** None for an unfinished run, whose last step may have ended unseen. @type {Record<string, string>} */
const FOCUS_LEADS = {
  failed: "Failed in",
  paused: "Paused in",
  cancelled: "Cancelled in",
};

/** @param {string} label @param {string} title @param {Child} value @param {Child[]} notes */
const figureTile = (label, title, value, ...notes) =>
  el(
    "div",
    { class: "figure", role: "group", "aria-label": label, title },
    el("h3", "", label),
    el("div", "line value", value),
    el("div", "notes", notes),
  );

/** @param {App} app @returns {Child} */
export function summaryOf(app) {
  const { run, settings } = app;
  const { metrics } = settings;
  const { data } = run.root;
  const { modelMs = 0, toolMs = 0, elapsedMs = 0, chatCalls = 0, toolCalls = 0, tokens, costUsd } = data;
  const { embeddingCalls, embeddingTokens, retrievals, callsWithoutCost } = data;
  /** @param {number | undefined} calls that should have given the figure */
  const unknown = (calls) => el("span", "muted", calls ? "unknown" : "–");
  /** @param {"tokens" | "costUsd"} field */
  const lacking = (field) => lacks(data, field) && el("span", "toned warn", lacks(data, field));
  /** @param {string} text */
  const judged = (text) => text && el("span", "", `${text} of it judging`);
  /** @param {string} tone @param {number} ms */
  const share = (tone, ms) => el("i", { class: tone, style: { width: `${(ms / (elapsedMs || 1)) * 100}%` } });
  /** @param {string} tone @param {string} name @param {number} ms */
  const part = (tone, name, ms) =>
    el("span", { title: metrics[`${name} time`] }, el("i", `swatch ${tone}`), `${name} ${duration(ms)}`);
  const time = [
    data.state === "running" ? clock(run.start) : elapsed(elapsedMs, data.outcome),
    el("span", "split", share("chat", modelMs), share("tool", toolMs)),
  ];
  const flow = Object.entries({
    in: data.promptTokens,
    cached: data.cachedTokens,
    out: data.completionTokens,
  }).map(([label, count]) => count !== undefined && el("span", "", `${whole(count)} ${label}`));
  const hasUsage = (tokens ?? embeddingTokens) !== undefined;
  const priced =
    costUsd === undefined
      ? callsWithoutCost && `no ${hasUsage ? "price" : "usage"} for ${plural(callsWithoutCost, "call")}`
      : lacking("costUsd");
  const besides = dotted(
    embeddingCalls && plural(embeddingCalls, "embedding"),
    retrievals && plural(retrievals, "retrieval"),
  );
  return [
    el(
      "div",
      "figures",
      figureTile(
        "Duration",
        metrics.duration,
        time,
        part("chat", "model", modelMs),
        part("tool", "tool", toolMs),
      ),
      figureTile(
        "Tokens",
        `${metrics.tokens}\nCached: ${metrics["cached tokens"]}`,
        markedSum(data, "tokens", whole) || unknown(chatCalls),
        flow,
        embeddingTokens !== undefined && el("span", "", `+ ${whole(embeddingTokens)} embedded`),
        lacking("tokens"),
        judged(whole(data.judging?.tokens)),
      ),
      figureTile(
        "Estimated cost",
        metrics.cost,
        markedSum(data, "costUsd", dollars) || unknown(callsWithoutCost),
        priced,
        judged(dollars(data.judging?.costUsd)),
        data.costApproximate && el("span", "", "approximate"),
      ),
      figureTile(
        "Calls",
        metrics.calls,
        whole(chatCalls + toolCalls),
        el("span", "", `${whole(chatCalls)} model`),
        el("span", "", `${whole(toolCalls)} tool`),
        besides && el("span", "", `+ ${besides}`),
      ),
      data.scores &&
        el(
          "div",
          { class: "figure signals", role: "group", "aria-label": "Scores" },
          el("h3", "", "Scores"),
          el("div", "line wrap", scorePills(settings, data.scores)),
        ),
      el(
        "div",
        { class: "figure signals", role: "group", "aria-label": "Signals" },
        el("h3", "", "Signals"),
        el("div", "line wrap", signalButtons(app)),
      ),
    ),
    focusLine(app),
    (data.lostSpans || data.cutSteps || data.callsOverLimit) &&
      el("div", "notice warn banner", data.notes?.join(" ")),
  ];
}

/**
 * Errors and retries are always there, as few errors can hide many retries.
 * @param {App} app
 */
function signalButtons(app) {
  return Object.entries(app.settings.signals).map(([name, [, , meaning]]) => {
    const steps = signalSteps(app.run, name);
    const label = signalLabel(app.settings, name, steps.length);
    if (!steps.length)
      return (
        (name === "errors" || name === "retries") &&
        el("span", { class: "pill neutral", title: meaning }, label)
      );
    const place = steps.length > 1 && steps.indexOf(app.selected) + 1;
    const attributes = {
      class: `pill ${name === "errors" ? "error" : "warn"}`,
      title: meaning,
      onclick: () => app.selectNext(steps),
    };
    return el("button", attributes, label, place && el("span", "small", `(${whole(place)})`), icon("right"));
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

/** @param {App} app */
function focusLine(app) {
  const { outcome = "", focus = "", elapsedMs = 0, lastSeenAt } = app.run.root.data;
  const step = app.run.byId.get(focus);
  if (!step) return;
  function onclick() {
    app.select(/** @type {Step} */ (step));
    if (outcome === "running") app.change({ picked: undefined }); // Keep up with the run again.
  }
  const attributes = { class: `notice banner line ${outcome}`, onclick };
  const lead = FOCUS_LEADS[outcome];
  const when = lastSeenAt ? ` at ${moment(lastSeenAt)}` : "";
  const text = `${lead ?? "Last seen in"} ${step.kind} ${stepTitle(step)}${when}`;
  const why = lastSeenAt
    ? silence(outcome, lastSeenAt, app.run.start + elapsedMs)
    : oneLine(step.node.error ?? "", 400);
  return el("button", attributes, el("b", "toned clip", text), el("span", "clip grow", why));
}
