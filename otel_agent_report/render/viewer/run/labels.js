// How a step is named, timed and flagged wherever it is shown.
/** @import { Child, Step, Totals } from "../types.js" */
import { icon, markedSum } from "../shared/controls.js";
import { el, marked } from "../shared/dom.js";
import { compact, duration } from "../shared/format.js";
import { clock } from "../shared/live.js";
import { app, selectStep, stepById } from "./app.js";

/** @param {{ kind: string, failed?: boolean }} step */
export const kindIcon = ({ kind, failed }) =>
  el(`span.kind.${failed ? "error" : kind}`, { title: kind }, icon(kind));

/** @param {Step} step */
export const stepTitle = ({ name, data }) => (data.turn ? `${name} #${data.turn}` : name);

/** @param {Step} step */
export const stepTime = ({ node, data }) =>
  data.state === "running" ? clock(node.startedAt) : duration(node.durationMs);

/** @param {Totals} totals */
export function tokenCount(totals) {
  if (totals.tokens !== undefined || totals.embeddingTokens === undefined)
    return markedSum(totals, "tokens", compact);
  const title = "Embedded tokens, which the sums leave out";
  return el("span", { title }, `(${compact(totals.embeddingTokens)})`);
}

/** Back undoes a click on it. @param {string | undefined} id @param {Child} [label] */
export function stepLink(id, label) {
  const step = stepById(id);
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    if (id !== app.selected.id) app.addHistoryEntry();
    selectStep(id);
  }
  return step
    ? el("a", { href: `#step=${encodeURIComponent(step.id)}`, onclick }, label ?? stepTitle(step))
    : label;
}

/** The text with the search's matches marked. @param {string} text */
export const highlighted = (text) => marked(text, app.pattern);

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
  return badges.map(([text, tone = "warn"]) => text && el(`span.pill.${tone}`, text));
}
