// The documents that a retrieval found.
/** @import { Child, Step } from "../types.js" */
import { el } from "../shared/dom.js";
import { containerJson, membersOf, textIn } from "../shared/json.js";
import { highlighted } from "./labels.js";
import { holdsMatch, paged, textBlock, valueView } from "./values.js";

/**
 * The JSON of each document, or nothing if the result was not recorded.
 * @param {Step} retrieval
 */
export function documentsOf({ data }) {
  const json = containerJson(data.output);
  return json ? membersOf(json).map(([, each]) => each) : undefined;
}

/** @param {string} key @param {string[]} documents @returns {Child} */
export const documentList = (key, documents) =>
  documents.length
    ? paged(key, documents, (json, at) => documentView(`${key}/${at}`, json, at + 1), {
        isFound: (json) => holdsMatch(json),
      })
    : el("p.muted", "Nothing was found.");

/** @param {string} key @param {string} json @param {number} rank */
function documentView(key, json, rank) {
  const { id, score, content, metadata } = Object.fromEntries(membersOf(json));
  const figure = score && String(Number(Number(score).toPrecision(4)) || textIn(score));
  return el(
    "div.card.document",
    el(
      "div.line",
      el("span.muted", `#${rank}`),
      el("b.clip.grow", id && highlighted(textIn(id))),
      figure && el("span.pill.tool", { title: score }, `score ${figure}`),
    ),
    content && textBlock(key, textIn(content), "text excerpt"),
    metadata && valueView(`${key}/metadata`, metadata),
  );
}
