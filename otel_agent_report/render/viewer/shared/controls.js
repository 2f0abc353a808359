// The icons and small controls that both pages use.
/** @import { Child, Totals } from "../types.js" */
import { el, svg } from "./dom.js";
import { settings } from "./settings.js";
import { lacks, sumText } from "./sums.js";

const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";
/** @type {Record<string, string>} */
const ICONS = {
  workflow: "M2.5 2.5h4v4h-4zM9.5 9.5h4v4h-4zM4.5 6.5v5h5",
  loop: "M13 7a5 5 0 0 0-9.5-1.5M3 2.5v3h3M3 9a5 5 0 0 0 9.5 1.5M13 13.5v-3h-3",
  parallel: "M2.5 4h11M2.5 8h7M2.5 12h9",
  agent: "M4 5.5h8l1.5 1.5v5l-1.5 1.5H4L2.5 12V7zM8 5.5v-3M6 9v1M10 9v1",
  chat: "M3.5 3h9l1 1v6l-1 1H8l-3 2.5V11H3.5l-1-1V4z",
  tool: "M10.5 2.3a3.5 3.5 0 0 0-3.6 4.7L2.5 11.5l2 2L9 9.1a3.5 3.5 0 0 0 4.7-3.6l-2.2 2-2.3-.7-.7-2.3z",
  embedding: "M3 13V3M3 13h10M3 13l8-8M7.5 5H11v3.5",
  retrieval: "M3 4c0-2 10-2 10 0S3 6 3 4v8c0 2 10 2 10 0V4M3 8c0 2 10 2 10 0",
  step: "M8 5.5a2.5 2.5 0 1 0 0 5 2.5 2.5 0 0 0 0-5",
  ok: "M3.5 8.5l3 3 6-7",
  recovered: "M3 8a5 5 0 1 0 1.5-3.6M4 2v3h3",
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  running: "M8 2.5A5.5 5.5 0 1 1 2.5 8",
  interrupted: "M9 2L4 9h4l-1 5 5-7H8z",
  incomplete: "M6 2.3a6 6 0 0 1 4 0M13.7 6a6 6 0 0 1 0 4M10 13.7a6 6 0 0 1-4 0M2.3 10a6 6 0 0 1 0-4",
  alert: "M8 2.5l6 10.5H2zM8 6.5V9M8 11v0",
  paused: "M6 4v8M10 4v8",
  cancelled: `${RING}M4 12l8-8`,
  right: "M6 4l4 4-4 4",
  left: "M10 4L6 8l4 4",
  close: "M4 4l8 8M12 4l-8 8",
  copy: "M6 6h7.5v7.5H6zM3.5 10h-1V2.5H10v1",
  download: "M8 2.5v8M5 7.5l3 3 3-3M3 13.5h10",
  theme: `${RING}v12M8 5h3M8 8h5M8 11h3`,
  search: "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.5 10.5l3 3",
  keys: "M1.5 4h13v8h-13zM5 9.5h6M4.5 6.5h0M8 6.5h0M11.5 6.5h0",
  fold: "M5 2.5l3 3 3-3M5 13.5l3-3 3 3",
  unfold: "M5 5.5l3-3 3 3M5 10.5l3 3 3-3",
};

/** @param {string} name */
export const icon = (name) =>
  svg(
    `svg.icon.icon-${name}`,
    { viewBox: "0 0 16 16", "aria-hidden": true },
    svg("path", { d: ICONS[name] }),
  );

/** @param {string} name @param {string} label @param {(event: MouseEvent) => void} onclick */
export const iconButton = (name, label, onclick) =>
  el(`button.quiet.${name}`, { title: label, "aria-label": label, onclick }, icon(name));

/** @param {Child} label @param {boolean} pressed @param {() => void} onclick @param {string} [title] */
export const toggleButton = (label, pressed, onclick, title) =>
  el("button.toggle", { "aria-pressed": pressed, title, onclick }, label);

/**
 * The signals of a run that stopped at, or passed, a limit that its author set.
 * @param {Record<string, unknown> | undefined} signals
 */
export const limitsHit = (signals) => settings.limitSignals.filter((name) => signals?.[name]);

/**
 * A run that hit a limit raised no error, but is not called ok either.
 * @param {string} outcome @param {Record<string, unknown>} [signals]
 */
export const outcomeLabel = (outcome, signals) =>
  outcome === "ok" && limitsHit(signals).length ? "hit a limit" : outcome;

/** @param {string} outcome @param {Record<string, unknown>} [signals] */
export function outcomePill(outcome, signals) {
  const label = outcomeLabel(outcome, signals);
  return label === outcome
    ? el(`span.pill.outcome.${outcome}`, icon(outcome), outcome)
    : el("span.pill.outcome.warn", { title: "It ended with no error" }, icon("alert"), label);
}

/**
 * A sum whose `≥` stands out, and says what is missing.
 * @param {Totals} totals @param {"tokens" | "costUsd"} field
 * @param {(figure?: number) => string} write
 */
export function markedSum(totals, field, write) {
  const text = sumText(totals, field, write);
  if (!text.startsWith("≥")) return text;
  return el("span", { title: `This sum ${lacks(totals, field)}` }, el("span.toned.warn", "≥"), text.slice(1));
}

/** @param {string} label @param {string} placeholder @param {(text: string) => void} changed */
export function searchBox(label, placeholder, changed) {
  const input = el("input", { type: "search", "aria-label": label, placeholder, spellcheck: false });
  input.addEventListener("input", () => changed(input.value));
  return { input, element: el("label.search", icon("search"), input) };
}

/** Resolves to whether it worked. @param {string} text */
export async function copyText(text) {
  if (navigator.clipboard)
    return navigator.clipboard.writeText(text).then(
      () => true,
      () => false,
    );
  // A page that is served without TLS has only the older way.
  const field = document.body.appendChild(el("textarea", text));
  field.select();
  const isCopied = document.execCommand("copy");
  field.remove();
  return isCopied;
}

const THEME_KEY = "otel-agent-report theme";

/** Also applies the theme that the reader last chose. */
export function themeButton() {
  const { dataset } = document.documentElement;
  unlessSandboxed(() => (dataset.theme = localStorage.getItem(THEME_KEY) ?? ""));
  return iconButton("theme", "Switch between light and dark", () => {
    const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
    const chosen = (dataset.theme || system) === "dark" ? "light" : "dark";
    const theme = (dataset.theme = chosen === system ? "" : chosen);
    unlessSandboxed(() => localStorage.setItem(THEME_KEY, theme));
  });
}

/**
 * A sandboxed page may use neither storage nor history, and does without.
 * @param {() => unknown} action
 */
export function unlessSandboxed(action) {
  try {
    action();
  } catch {}
}

/** The fields that have a value, as in a URL. @param {Record<string, string | undefined>} fields */
export const queryOf = (fields) =>
  new URLSearchParams(
    /** @type {string[][]} */ (Object.entries(fields).filter(([, value]) => value)),
  ).toString();

const HISTORY_BURST = 40;
let recentWrites = 0;
let lateWrite = 0;

/**
 * Put the page's state in its URL and its entry in the history, or with `push` in a new entry.
 * @param {Record<string, string | undefined>} fields @param {unknown} state
 */
export function remember(fields, state, { flags = "", leaving = false, push = false } = {}) {
  const fragment = [flags, queryOf(fields)].filter(Boolean).join("&");
  const address = location.href.split("#")[0] + (fragment && `#${fragment}`);
  const write = () => unlessSandboxed(() => history[push ? "pushState" : "replaceState"](state, "", address));
  clearTimeout(lateWrite);
  // Browsers ignore a flood of these, as from a key that is held down. So then only the last is written.
  if (recentWrites >= HISTORY_BURST && !leaving && !push) return void (lateWrite = setTimeout(write, 200));
  write();
  recentWrites++;
  setTimeout(() => recentWrites--, 10_000);
}

export const fragmentFields = () => new URLSearchParams(location.hash.slice(1));

/** The list with the item taken out, or else put in. @param {string[]} list @param {string} item */
export const toggled = (list, item) =>
  list.includes(item) ? list.filter((each) => each !== item) : [...list, item];

/**
 * Whether a key is meant for a field or for the browser.
 * @param {KeyboardEvent} event
 */
export const isForOthers = (event) =>
  event.metaKey ||
  event.ctrlKey !== event.altKey ||
  /** @type {Element} */ (event.target).matches("input, select");
