// Finding steps by kind, by failure and by any text in them.
/** @import { Run, RunState, Step } from "../types.js" */
import { findIn } from "../shared/json.js";
import { isMessage, resultOf, textsOf } from "./messages.js";
import { attributesOf, errorSteps } from "./steps.js";

/** The filter that each kind comes under. */
export const KIND_FILTERS = { agent: "Agents", chat: "Models", tool: "Tools", other: "Other" };

/** @param {Run} run @param {Pick<RunState, "kinds" | "errorsOnly">} filters @returns {(step: Step) => boolean} */
export function stepFilter(run, { kinds, errorsOnly }) {
  const errors = errorsOnly && new Set(errorSteps(run));
  return (step) =>
    (!errors || step.failed || errors.has(step)) &&
    (!kinds.length || kinds.includes(step.kind in KIND_FILTERS ? step.kind : "other"));
}

/**
 * The first text of a step that matches. A resent message counts only where it was new.
 * @param {Run} run @param {Step} step @param {RegExp} pattern
 */
export function matchIn(run, step, pattern) {
  const { data } = step;
  const messages = [...(data.reply ?? []), ...(data.promptDelta ?? []).filter(isMessage)];
  const texts = [step.name, step.node.error, data.input, resultOf(step), ...messages.flatMap(textsOf)];
  texts.push(data.stackTrace, data.meta, data.notes, data.model, data.spanName, data.description);
  texts.push(data.instructions, data.toolDefinitions, data.parameters, ...Object.values(data.warnings ?? {}));
  for (const event of data.events ?? []) texts.push(event.name, event.attributes);
  const attributes = attributesOf(run, step);
  if (Object.keys(attributes).length) texts.push(attributes);
  // Ids are found whole, or every short word of hex digits would match some.
  const ids = [step.id, data.callId, data.responseId];
  return findIn(texts, pattern) ?? ids.find((id) => id && pattern.exec(id)?.[0] === id);
}
