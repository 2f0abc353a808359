// A run's scores as pills.
/** @import { Scores } from "../types.js" */
import { icon } from "./controls.js";
import { el } from "./dom.js";
import { oneLine } from "./format.js";

/** @param {Scores[string]} value */
export const scoreText = (value) =>
  typeof value === "boolean"
    ? value
      ? "pass"
      : "fail"
    : typeof value === "number"
      ? String(Number(value.toFixed(3)) || value)
      : value;

/**
 * Failures come first, since a narrow place hides the last pills.
 * @param {Scores | undefined} scores
 */
export const scorePills = (scores = {}) =>
  Object.entries(scores)
    .sort(([, one], [, other]) => Number(other === false) - Number(one === false))
    .map(([name, value]) => {
      const [label, text] = [oneLine(name, 30), scoreText(value)];
      const tone = value === true ? "ok" : value === false ? "error" : "neutral";
      const words = el("span", "clip", label, tone === "neutral" && ` ${oneLine(text, 30)}`);
      const parts = [tone !== "neutral" && icon(value ? "ok" : "close"), words];
      return el("span", { class: `pill score ${tone}`, title: `${name}: ${text}` }, parts);
    });
