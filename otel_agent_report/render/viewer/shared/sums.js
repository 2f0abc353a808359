// Adding up totals that Python worked out, and marking them as model/sums.py does.
/** @import { Totals } from "../types.js" */
import { hasEnded, plural } from "./format.js";

/** @typedef {"tokens" | "costUsd"} Field */

const ADDED = /** @type {(keyof Totals)[]} */ (
  (
    "chatCalls toolCalls tokens cachedTokens embeddingTokens costUsd " +
    "callsWithoutUsage callsWithoutCost callsRefused lostSpans"
  ).split(" ")
);

/** @param {Totals} totals */
const isOpen = (totals) => totals.hasOpenPart || !hasEnded(totals.outcome ?? totals.state);

/**
 * A figure that no part has stays unknown.
 * @param {Totals} sum @param {Totals} part
 */
export function addTotals(sum, part) {
  for (const field of ADDED) {
    const figure = part[field];
    if (figure !== undefined) sum[field] = (sum[field] ?? 0) + figure;
  }
  if (part.costApproximate) sum.costApproximate = true;
  if (isOpen(part)) sum.hasOpenPart = true;
}

/**
 * What a sum leaves out; empty if nothing.
 * @param {Totals} totals @param {Field} field
 */
export function lacks(totals, field) {
  const without = field === "costUsd" ? totals.callsWithoutCost : totals.callsWithoutUsage;
  const calls = (without ?? 0) - (totals.callsRefused ?? 0);
  const missing = [
    calls > 0 && plural(calls, "call"),
    totals.lostSpans && plural(totals.lostSpans, "span"),
    isOpen(totals) && "unfinished steps",
  ].filter(Boolean);
  return missing.length ? `lacks ${missing.join(" and ")}` : "";
}

/**
 * A figure's text after `≥` if it leaves something out, and `≈` if it is approximate.
 * @param {Totals} totals @param {Field} field @param {(figure?: number) => string} write
 */
export function sumText(totals, field, write) {
  const text = write(totals[field]);
  const about = field === "costUsd" && totals.costApproximate ? "≈" : "";
  return text && (lacks(totals, field) ? `≥${about}${text.replace("<$0.0001", "$$0.0000")}` : about + text);
}
