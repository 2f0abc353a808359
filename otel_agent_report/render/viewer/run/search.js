// Finding steps by kind, by failure and by any text in them.
/** @import { Run, RunState, Step } from "../types.js" */
import { literalPattern, oneLine } from "../shared/format.js";
import { findIn } from "../shared/json.js";
import { isMessage, resultOf, textsOf } from "./messages.js";
import { attributesOf } from "./steps.js";

/** The filter that each kind comes under. */
export const KIND_FILTERS = { agent: "Agents", chat: "Models", tool: "Tools", other: "Other" };

/** @param {Step} step @param {Pick<RunState, "kinds" | "errorsOnly">} filters */
export const passesFilters = (step, { kinds, errorsOnly }) =>
  (!errorsOnly || step.failed) &&
  (!kinds.length || kinds.includes(step.kind in KIND_FILTERS ? step.kind : "other"));

// What may stand between two words of JSON text: white space and quotes, escaped or not.
const FILLER = String.raw`[\s"]|\\+["nrt]`;

/**
 * Finds the query's words in order, in either case, whether it is typed as the page shows a value, as JSON,
 * in quotes, or on one line where the text has several.
 * @param {string} query
 */
export function searchPattern(query) {
  let source = "";
  let followsWord = false;
  for (const [, gap, sign, word] of query.matchAll(/([\s"]*)(?:([:,[\]{}])|([^\s":,[\]{}]+))/g)) {
    if (source) source += followsWord && word && gap ? `(?::|${FILLER})+` : `(?:${FILLER})*`;
    // JSON doubles a backslash.
    source += literalPattern(sign ?? word).source.replace(/(\\\\)+/g, "\\\\+");
    followsWord = !!word;
  }
  return source ? new RegExp(source, "i") : literalPattern(query);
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
  texts.push(data.instructions, ...Object.values(data.warnings ?? {}));
  for (const event of data.events ?? []) texts.push(event.name, event.attributes);
  const attributes = attributesOf(run, step);
  if (Object.keys(attributes).length) texts.push(attributes);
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
