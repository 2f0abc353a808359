// How a step is named, timed and flagged wherever it is shown.
/** @import { App, Child, Step, Totals } from "../types.js" */
import { icon, markedSum } from "../shared/controls.js";
import { el } from "../shared/dom.js";
import { compact, duration } from "../shared/format.js";
import { clock } from "../shared/live.js";

/** @param {{ kind: string, failed?: boolean }} step */
export const kindIcon = ({ kind, failed }) =>
  el("span", { class: `kind ${failed ? "error" : kind}`, title: kind }, icon(kind));

/** @param {Step} step */
export const stepTitle = ({ name, data }) => (data.turn ? `${name} #${data.turn}` : name);

/** @param {Step} step */
export const stepTime = ({ node, data }) =>
  data.state === "running" ? clock(node.startedAt) : duration(node.durationMs);

/** @param {Totals} totals */
export const tokenCount = (totals) =>
  totals.tokens === undefined && totals.embeddingTokens !== undefined
    ? el(
        "span",
        { title: "Embedded tokens, which the sums leave out" },
        `(${compact(totals.embeddingTokens)})`,
      )
    : markedSum(totals, "tokens", compact);

/** @param {App} app @param {Step | undefined} step @param {Child} [label] */
export function stepLink(app, step, label) {
  if (!step) return label;
  /** @param {MouseEvent} event */
  const onclick = (event) => {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    app.followLink(step);
  };
  return el("a", { href: `#step=${encodeURIComponent(step.id)}`, onclick }, label ?? stepTitle(step));
}

/** @param {Step} step */
export function stepBadges({ data, failed, parent }) {
  const badges = [
    [failed && !data.errorFrom && "error", "error"],
    [data.state, data.state],
    [data.retried && "retried"],
    [data.attempts && `${data.attempts} attempts`],
    [data.toolCallSource === "rescued" && "rescued"],
    [data.stopReason === "length" && "cut off"],
    [data.stopReason === "content_filter" && "filtered"],
    [data.warnings?.errorResults && "error result"],
    [data.warnings?.unanswered && "unanswered"],
    [data.warnings?.emptyReplies && "empty"],
    [data.warnings?.cacheBreaks && "cache break"],
    [data.warnings?.cycles || data.cycleOf ? "cycle" : data.repeatOf && "repeat"],
    [data.argumentsDiffer && "arguments changed"],
    [data.resultDiffers && "result changed"],
    [data.exhausted && "ran out"],
    [data.exceeded && "over budget"],
    [data.handoff && "handoff", "neutral"],
    [data.evaluation && !parent?.data.evaluation && "judging", "neutral"],
    [data.gap && "missing"],
  ];
  return badges.map(([text, tone = "warn"]) => text && el("span", `pill ${tone}`, text));
}
