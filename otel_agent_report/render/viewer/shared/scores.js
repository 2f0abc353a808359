// A run's scores as pills.
/** @import { Scores } from "../types.js" */
import { icon } from "./controls.js";
import { el } from "./dom.js";
import { oneLine } from "./format.js";
import { settings } from "./settings.js";

/**
 * A score's text and tone. A boolean such as `hallucinated` reads yes or no, and false is its good value.
 * @param {string} name @param {Scores[string]} value
 */
export function scoreShown(name, value) {
  if (typeof value === "string") return { text: value, tone: "neutral" };
  if (typeof value === "number") return { text: String(Number(value.toFixed(3)) || value), tone: "neutral" };
  const isFault = new RegExp(`^(?:${settings.faultNames})$`, "i").test(name);
  const [no, yes] = isFault ? ["no", "yes"] : ["fail", "pass"];
  return { text: value ? yes : no, tone: value === isFault ? "error" : "ok" };
}

/**
 * Failures come first, since a narrow place hides the last pills.
 * @param {Scores | undefined} scores
 */
export const scorePills = (scores = {}) =>
  Object.entries(scores)
    .map(([name, value]) => ({ name, ...scoreShown(name, value) }))
    .sort((one, other) => Number(other.tone === "error") - Number(one.tone === "error"))
    .map(({ name, text, tone }) => {
      const isVerdict = tone !== "neutral" && (text === "pass" || text === "fail"); // The icon says it.
      const words = el("span.clip", oneLine(name, 30), !isVerdict && ` ${oneLine(text, 30)}`);
      const parts = [isVerdict && icon(tone === "ok" ? "ok" : "close"), words];
      return el(`span.pill.score.${tone}`, { title: `${name}: ${text}` }, parts);
    });
