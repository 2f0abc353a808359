// Finding steps by kind, by failure and by any text in them.
/** @import { Run, RunState, Step } from "../types.js" */
import { oneLine } from "../shared/format.js";
import { findIn } from "../shared/json.js";
import { isMessage } from "./messages.js";
import { attributesOf } from "./steps.js";

/** The filter that each kind comes under. */
export const KIND_FILTERS = { agent: "Agents", chat: "Models", tool: "Tools", other: "Other" };

/** @param {Step} step @param {Pick<RunState, "kinds" | "errorsOnly">} filters */
export const passesFilters = (step, { kinds, errorsOnly }) =>
  (!errorsOnly || step.failed) &&
  (!kinds.length || kinds.includes(step.kind in KIND_FILTERS ? step.kind : "other"));

/**
 * The first text of a step that matches. A resent message counts only where it was new.
 * @param {Run} run @param {Step} step @param {RegExp} pattern
 */
export function matchIn(run, step, pattern) {
  const { data } = step;
  const texts = [step.name, step.node.error, data.input, data.output];
  for (const message of [...(data.reply ?? []), ...(data.promptDelta ?? []).filter(isMessage)]) {
    for (const part of message.parts) {
      if (part.type !== "blob") texts.push(part.content, part.name, part.arguments, part.response);
    }
  }
  texts.push(data.stackTrace, data.meta, data.notes, data.model, data.spanName, data.description);
  for (const event of data.events ?? []) texts.push(event.name, event.attributes);
  texts.push(attributesOf(run, step));
  // Ids are found whole, or every short word of hex digits would match some.
  const ids = [step.id, data.callId, data.responseId];
  return findIn(texts, pattern) ?? ids.find((id) => id && pattern.exec(id)?.[0] === id);
}

/**
 * A line of `text` that starts just before the match.
 * @param {string} text @param {RegExp} pattern
 */
export function excerpt(text, pattern) {
  const start = Math.max(text.search(pattern) - 16, 0);
  return (start ? "…" : "") + oneLine(text.slice(start));
}
