// Any value as text or as folded, coloured JSON, with a way to copy it.
/** @import { Child } from "../types.js" */
import { icon, iconButton } from "../shared/controls.js";
import { el, fill, marked } from "../shared/dom.js";
import { plural, whole } from "../shared/format.js";
import { asText, findIn, isContainer, unwrapped } from "../shared/json.js";
import { valuePreview } from "./messages.js";

// How many characters and lines show before "Show all". Data gets less room than what was said.
const SHOWN_PROSE = [2000, 30];
const SHOWN_DATA = [600, 10];
const PAGE_ITEMS = 100;

/** State that outlasts rendering: the search to mark, and what the reader opened or closed, by key. */
export const reading = {
  /** @type {RegExp | undefined} */
  pattern: undefined,
  /** @type {Map<string, boolean | number>} */
  opened: new Map(),
};

/** @param {unknown} value */
export const holdsMatch = (value) => Boolean(reading.pattern && findIn(value, reading.pattern));

/** @param {() => unknown} value */
export function copyButton(value, label = "Copy") {
  const button = iconButton("copy", label, async (event) => {
    event.preventDefault();
    const copied = await copyText(asText(value(), 2)).then(
      () => "ok",
      () => "failed",
    );
    fill(button, icon(copied));
    setTimeout(() => fill(button, icon("copy")), 1200);
  });
  return button;
}

/** @param {string} text */
async function copyText(text) {
  if (navigator.clipboard) return navigator.clipboard.writeText(text);
  // A page that is served without TLS has only the older way.
  const field = document.body.appendChild(el("textarea", "", text));
  field.select();
  document.execCommand("copy");
  field.remove();
}

/**
 * Its body is built when first opened.
 * @param {string} key @param {Child} summary @param {() => Child} build
 */
export function foldable(key, summary, build, open = false, className = "") {
  const details = el("details", className, el("summary", { onclick }, icon("right"), summary));
  /** @param {boolean} opened */
  function setOpen(opened) {
    if (opened && details.children.length < 2) details.append(el("div", "inside", build()));
    details.open = opened;
  }
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.defaultPrevented) return;
    event.preventDefault();
    setOpen(!details.open);
    reading.opened.set(key, details.open);
  }
  setOpen(Boolean(reading.opened.get(key) ?? open));
  return details;
}

/**
 * A long list, a page at a time.
 * @template T @param {string} key @param {T[]} items @param {(item: T, position: number) => Child} build
 * @returns {Child}
 */
export function paged(key, items, build, atFirst = PAGE_ITEMS, start = 0) {
  const end = Math.max(start + atFirst, Number(reading.opened.get(`${key}…`) ?? 0));
  const more = el("button", { class: "link", onclick }, `Show more (${whole(items.length - end)} left)`);
  function onclick() {
    reading.opened.set(`${key}…`, end + PAGE_ITEMS);
    more.replaceWith(...el("div", "", paged(key, items, build, PAGE_ITEMS, end)).childNodes);
  }
  return [items.slice(start, end).map((item, at) => build(item, start + at)), end < items.length && more];
}

/**
 * Markdown's code, bold and headings stand out, and every character stays as it was sent.
 * @param {string} text
 */
function prose(text) {
  return text.split(/(```[^`]*```|`[^`\n]{1,200}`|\*\*[^*\n]{1,200}\*\*|^#{1,6} .+)/m).map((piece, at) => {
    if (at % 2 === 0) return piece;
    if (piece.startsWith("#")) return el("b", "", piece);
    const isCode = piece.startsWith("`");
    const size = piece.startsWith("```") ? 3 : isCode ? 1 : 2;
    const sign = () => el("span", "sign", piece.slice(0, size));
    return el(isCode ? "code" : "b", "", sign(), piece.slice(size, -size), sign());
  });
}

/** @param {string} key @param {string} text */
export function textBlock(key, text, className = "text") {
  const block = el("div", className);
  const [characters, lines] = className === "text" ? SHOWN_PROSE : SHOWN_DATA;
  const start = text.slice(0, characters).split("\n").slice(0, lines).join("\n");
  /** @param {string} shown */
  const styled = (shown) =>
    className === "text" && !holdsMatch(shown) ? prose(shown) : marked(shown, reading.pattern);
  const showAll = () => fill(block, styled(text));
  if (text.length < start.length + 200 || reading.opened.get(`${key}…`) || holdsMatch(text)) return showAll();
  function onclick() {
    reading.opened.set(`${key}…`, true);
    showAll();
  }
  return fill(
    block,
    styled(start),
    "… ",
    el("button", { class: "link", onclick }, `Show all ${whole(text.length)} characters`),
  );
}

/**
 * Text as text, and an object as its names beside their values.
 * @param {string} key @param {unknown} raw @returns {HTMLElement}
 */
export function valueView(key, raw, textClass = "text") {
  const value = unwrapped(raw);
  if (typeof value === "string" && value) return textBlock(key, value, textClass);
  if (!isContainer(value) || !Object.keys(value).length) return scalar(key, value);
  /** @param {[string, unknown]} entry */
  const pair = ([name, each]) => [
    el("dt", "", marked(name, reading.pattern)),
    el(
      "dd",
      "",
      jsonView(`${key}/${name}`, unwrapped(each), 0),
      copyButton(() => each, `Copy ${name}`),
    ),
  ];
  return el("dl", "pairs", paged(key, Object.entries(value), pair));
}

/** @param {string} key @param {unknown} value */
function scalar(key, value) {
  if (typeof value === "string") return textBlock(key, value || '""', "json string");
  return textBlock(key, asText(value), `json ${/^[-\d]/.test(asText(value)) ? "numeral" : "literal"}`);
}

/**
 * @param {string} key @param {unknown} value @param {number} depth @param {Child} [label] @returns {Child}
 */
function jsonView(key, value, depth, label) {
  const entries = isContainer(value) ? Object.entries(value) : [];
  if (!entries.length) return label ? el("div", "member", label, scalar(key, value)) : scalar(key, value);
  const size = Array.isArray(value)
    ? `[${plural(entries.length, "item")}]`
    : `{${plural(entries.length, "key")}}`;
  const summary = [
    label,
    el("span", "size", size),
    el("span", "clip peek", valuePreview(value)),
    copyButton(() => value),
  ];
  /** @param {[string, unknown]} entry */
  const member = ([name, each]) =>
    jsonView(`${key}/${name}`, each, depth + 1, el("span", "key", marked(name, reading.pattern), ":"));
  const open = (depth < 2 && asText(value).length < 240) || holdsMatch(value);
  return foldable(key, summary, () => paged(key, entries, member), open, "json");
}

/** @param {string} title @param {Child} body @param {() => unknown} [copy] */
export const section = (title, body, copy, label = `Copy ${title.toLowerCase()}`) =>
  el(
    "section",
    { "aria-label": title },
    el("div", "line", el("h3", "", title), copy && copyButton(copy, label)),
    body,
  );

/**
 * Nothing, if there is no value.
 * @param {string} key @param {string} title @param {unknown} value
 */
export const valueSection = (key, title, value, textClass = "text") =>
  value !== undefined &&
  section(title, el("div", "card", valueView(`${key}/${title}`, value, textClass)), () => value);

/**
 * A section that starts closed, unless the search finds something in it.
 * @param {string} key @param {string} title @param {object | undefined} value
 */
export function foldedSection(key, title, value, open = false) {
  const count = Object.keys(value ?? {}).length;
  const summary = [el("h3", "", title), el("span", "muted", whole(count)), copyButton(() => value)];
  const build = () => el("div", "card", valueView(`${key}/${title}`, value));
  return count > 0 && foldable(`${key}:${title}`, summary, build, open || holdsMatch(value), "part");
}
