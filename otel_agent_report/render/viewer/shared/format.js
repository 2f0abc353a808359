// Figures and text as people read them. An unknown figure is an empty string, never 0.
// _format.py has the same for the terminal; tests/pages/formats.json holds the two equal.
import { settings } from "./settings.js";

/**
 * Not with Intl, which is slow to set up in a browser that has just started.
 * @param {number | undefined} number
 */
export const whole = (number) =>
  number === undefined ? "" : String(Math.round(number * 1000) / 1000).replace(/\B(?=(\d{3})+\b)/g, ",");

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} number */
const twoDigits = (number) => String(number).padStart(2, "0");

/** @param {number | undefined} number */
export function compact(number) {
  if (number === undefined || number < 10_000) return whole(number);
  const [unit, size] = number < 999_500 ? ["k", 1e3] : number < 999_500_000 ? ["M", 1e6] : ["B", 1e9];
  return (number / size).toPrecision(number / size < 999.5 ? 3 : 6) + unit;
}

/** @param {number | undefined} ms */
export function duration(ms) {
  if (ms === undefined) return "";
  if (ms > 0 && ms < 9.95) return `${(Math.round(ms * 10) / 10).toFixed(1)} ms`;
  if (ms < 999.5) return `${Math.round(ms)} ms`;
  if (ms < 59_950) return `${(Math.round(ms / 100) / 10).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  const minutes = Math.floor(seconds / 60);
  if (minutes < 60) return `${minutes}m ${twoDigits(seconds % 60)}s`;
  return `${Math.floor(minutes / 60)}h ${twoDigits(minutes % 60)}m`;
}

/** @param {number | undefined} amount */
export function dollars(amount) {
  if (amount === undefined) return "";
  if (amount > 0 && amount < 0.0001) return "<$0.0001";
  if (amount < 0.99995) return `$${(Math.round(amount * 1e4) / 1e4).toFixed(4)}`;
  return `$${whole(Math.floor(Math.round(amount * 100) / 100))}.${twoDigits(Math.round(amount * 100) % 100)}`;
}

/**
 * In the reader's time zone, with the year unless it is this one.
 * @param {number} epochMs
 */
export function moment(epochMs, seconds = true) {
  const date = new Date(epochMs);
  const year = date.getFullYear() === new Date().getFullYear() ? "" : ` ${date.getFullYear()}`;
  const clock = date.toTimeString().slice(0, seconds ? 8 : 5);
  return `${date.toDateString().slice(4, 7)} ${date.getDate()}${year}, ${clock}`;
}

/** @param {string} text */
export function oneLine(text, width = 160) {
  const line = text
    .slice(0, width * 4)
    .replace(/\s+/g, " ")
    .trim();
  return line.length > width || text.length > width * 4 ? `${line.slice(0, width - 1)}…` : line;
}

/** @param {unknown[]} parts those that are empty are left out */
export const dotted = (...parts) => parts.filter(Boolean).join(" · ");

/** @param {string} name @param {number} count */
export const signalLabel = (name, count) => `${whole(count)} ${settings.signals[name][+(count !== 1)]}`;

/**
 * Finds these very characters, in either case. White space matches any white space.
 * @param {string} text
 */
export const literalPattern = (text) =>
  new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/\s+/g, "\\s+"), "i");

/** @param {string | undefined} outcome */
export const hasEnded = (outcome = "") => !["running", "interrupted", "incomplete"].includes(outcome);

/**
 * A run's duration, marked if its end is not known.
 * @param {number} ms @param {string | undefined} outcome
 */
export const elapsed = (ms, outcome) =>
  (hasEnded(outcome) || outcome === "running" ? "" : "≥") + duration(ms);
