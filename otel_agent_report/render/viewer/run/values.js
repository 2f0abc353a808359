// Any value as text or as folded, coloured JSON, with a way to copy it.
/** @import { Child } from "../types.js" */
import { copyText, icon, iconButton } from "../shared/controls.js";
import { el, fill } from "../shared/dom.js";
import { plural, whole } from "../shared/format.js";
import { asText, containerJson, findIn, isUnparsed, membersOf, shownText, textIn } from "../shared/json.js";
import { app } from "./app.js";
import { highlighted } from "./labels.js";
import { mediaIn, mediaView } from "./media.js";
import { valuePreview } from "./messages.js";

// How many characters and lines show before "Show all". Data gets less room than what was said.
const SHOWN_PROSE = [2000, 30];
const SHOWN_DATA = [600, 10];
const PAGE_ITEMS = 100;

/** @param {unknown[]} values */
export const holdsMatch = (...values) => Boolean(app.pattern && findIn(values, app.pattern));

/**
 * Text is copied as it is, and anything else as indented JSON.
 * @param {() => unknown} read @param {string} [caption] shown beside the icon
 */
export function copyButton(read, label = "Copy", caption) {
  const button = iconButton("copy", label, async (event) => {
    event.preventDefault();
    const value = read();
    const isCopied = await copyText(typeof value === "string" ? value : asText(value, "indent2"));
    fill(button, icon(isCopied ? "ok" : "failed"), caption);
    setTimeout(() => fill(button, icon("copy"), caption), 1200);
  });
  return fill(button, icon("copy"), caption);
}

/**
 * Its body is built when first opened. What the reader closed stays closed only until the search changes,
 * since it may hold a match.
 * @param {string} key @param {Child} summary @param {() => Child} build
 */
export function foldable(key, summary, build, open = false, className = "") {
  const head = el("summary", { onclick }, icon("right"), summary);
  const details = el("details", { class: className, "data-key": key }, head);
  /** @param {boolean} opened */
  function setOpen(opened) {
    if (opened && details.children.length < 2) details.append(el("div.inside", build()));
    details.open = opened;
  }
  /** @param {MouseEvent} event */
  function onclick(event) {
    if (event.defaultPrevented) return;
    event.preventDefault();
    setOpen(!details.open);
    app.opened.set(key, details.open || String(app.pattern));
  }
  const chosen = app.opened.get(key);
  setOpen(chosen === true || (open && chosen !== String(app.pattern)));
  return details;
}

/**
 * Where a button goes away when pressed, the keyboard carries on from what it showed.
 * @param {Element | null} element
 */
function takeFocus(element) {
  if (!(element instanceof HTMLElement)) return;
  element.tabIndex = -1;
  element.focus({ preventScroll: true });
}

/** @param {Child} child */
const elementsOf = (child) => [...el("div", child).children];

/**
 * A long list, a page at a time. Later items that `isFound` by the search are shown as well.
 * @template T @param {string} key @param {T[]} items @param {(item: T, position: number) => Child} build
 * @param {{ atFirst?: number, start?: number, isFound?: (item: T) => boolean }} options @returns {Child}
 */
export function paged(key, items, build, { atFirst = PAGE_ITEMS, start = 0, isFound } = {}) {
  const end = Math.max(start + atFirst, Number(app.opened.get(`${key}…`) ?? 0));
  const shown = items.slice(start, end).map((item, at) => build(item, start + at));
  if (end >= items.length) return shown;
  const found = [...items.keys()].filter((at) => at >= end && app.pattern && isFound?.(items[at]));
  const more = el("button.link.more", { onclick }, `Show more (${whole(items.length - end)} left)`);
  const later = elementsOf(found.slice(0, PAGE_ITEMS).map((at) => build(items[at], at)));
  function onclick() {
    app.opened.set(`${key}…`, end + PAGE_ITEMS);
    const next = elementsOf(paged(key, items, build, { start: end, isFound }));
    for (const element of later) element.remove();
    more.replaceWith(...next);
    takeFocus(next[0]);
  }
  return [shown, more, later];
}

/**
 * Markdown's code, bold and headings stand out, and every character stays as it was sent.
 * @param {string} text
 */
function prose(text) {
  return text.split(/(```[^`]*```|`[^`\n]{1,200}`|\*\*[^*\n]{1,200}\*\*|^#{1,6} .+)/m).map((piece, at) => {
    if (at % 2 === 0) return piece;
    if (piece.startsWith("#")) return el("b", piece);
    const isCode = piece.startsWith("`");
    const size = piece.startsWith("```") ? 3 : isCode ? 1 : 2;
    const sign = () => el("span.sign", piece.slice(0, size));
    return el(isCode ? "code" : "b", sign(), piece.slice(size, -size), sign());
  });
}

/** @param {string} key @param {string} text */
export function textBlock(key, text, className = "text") {
  const block = el("div", { class: className });
  const [characters, lines] = className === "text" ? SHOWN_PROSE : SHOWN_DATA;
  const start = text.slice(0, characters).split("\n").slice(0, lines).join("\n");
  /** @param {string} shown */
  const styled = (shown) => (className === "text" && !holdsMatch(shown) ? prose(shown) : highlighted(shown));
  const showAll = () => fill(block, styled(text));
  if (text.length < start.length + 200 || app.opened.get(`${key}…`) || holdsMatch(text)) return showAll();
  function onclick() {
    app.opened.set(`${key}…`, true);
    takeFocus(showAll());
  }
  const more = el("button.link", { onclick }, `Show all ${whole(text.length)} characters`);
  return fill(block, styled(start), "… ", more);
}

/**
 * A value, and the images and documents in it.
 * @param {string} key @param {unknown} value @returns {HTMLElement}
 */
export function valueView(key, value, textClass = "text") {
  const json = containerJson(value);
  const [view, media] = [dataView(key, value, json, textClass), mediaIn(json ?? asText(value), !!json)];
  if (!media.length) return view;
  const figures = paged(`${key}/media`, media, (each, at) =>
    mediaView(each, (text) => textBlock(`${key}/media/${at}`, text)),
  );
  return el("div", view, figures);
}

/**
 * Text as text, and JSON as its names beside their values. A trace's content can be switched to its raw text.
 * @param {string} key @param {unknown} value @param {string | undefined} json @param {string} textClass
 */
function dataView(key, value, json, textClass) {
  const members = json ? membersOf(json) : [];
  if (!members.length && value && typeof value === "string") return textBlock(key, value, textClass);
  if (!members.length) return scalar(key, asText(value) || '""');
  /** @param {[string, string]} member */
  function pair([name, each]) {
    const copy = copyButton(() => textIn(each), `Copy ${name}`);
    return [el("dt", highlighted(name)), el("dd", jsonView(`${key}/${name}`, each, 0), copy)];
  }
  const pairs = () => el("dl.pairs", paged(key, members, pair, { isFound: isFoundMember }));
  const raw = () => textBlock(`${key}/raw`, asText(value), "text code");
  const chosen = app.opened.get(`${key} raw`);
  let shown = chosen ? raw() : pairs();
  // A match that runs from a name into its value can be marked only in the raw text.
  if (holdsMatch(value) && !shown.querySelector("mark")) shown = raw();
  if (typeof value !== "string" && !isUnparsed(value)) return shown;
  const toggle = el("button.raw", { "aria-pressed": !shown.matches("dl"), onclick }, "Raw");
  function onclick() {
    const isRaw = shown.matches("dl");
    app.opened.set(`${key} raw`, isRaw);
    toggle.setAttribute("aria-pressed", String(isRaw));
    shown.replaceWith((shown = isRaw ? raw() : pairs()));
  }
  return el("div.switchable", shown, toggle);
}

/** @param {[string, string]} member */
const isFoundMember = ([name, json]) => holdsMatch(name, json);

/** @param {string} key @param {string} json */
function scalar(key, json) {
  const kind = json[0] === '"' ? "string" : /^[-\d]/.test(json) ? "numeral" : "literal";
  return textBlock(key, shownText(json), `json ${kind}`);
}

/**
 * @param {string} key @param {string} json @param {number} depth @param {Child} [label] @returns {Child}
 */
function jsonView(key, json, depth, label) {
  const members = "[{".includes(json[0]) ? membersOf(json) : [];
  if (!members.length) return label ? el("div.member", label, scalar(key, json)) : scalar(key, json);
  const size = json[0] === "[" ? `[${plural(members.length, "item")}]` : `{${plural(members.length, "key")}}`;
  const summary = [
    label,
    el("span.size", size),
    el("span.clip.peek", valuePreview(json)),
    copyButton(() => json),
  ];
  /** @param {[string, string]} member */
  const member = ([name, each]) =>
    jsonView(`${key}/${name}`, each, depth + 1, el("span.key", highlighted(name), ":"));
  const open = (depth < 2 && json.length < 240) || holdsMatch(json);
  return foldable(key, summary, () => paged(key, members, member, { isFound: isFoundMember }), open, "json");
}

/** Nothing, if it has no body. @param {string} title @param {Child} body @param {Child} [buttons] */
export const section = (title, body, buttons) =>
  /** @type {unknown[]} */ ([body]).flat(9).some(Boolean) &&
  el("section", { "aria-label": title, "data-key": title }, el("div.line", el("h3", title), buttons), body);

/** Nothing, if it has no rows. @param {string} title @param {Child[]} rows */
export const tableSection = (title, rows, className = "") =>
  rows.length > 0 && section(title, el("table", { class: className }, rows));

/**
 * Nothing, if there is no value.
 * @param {string} key @param {string} title @param {unknown} value
 */
export function valueSection(key, title, value, textClass = "text") {
  const copy = copyButton(() => value, `Copy ${title.toLowerCase()}`);
  return (
    value !== undefined &&
    section(title, el("div.card", valueView(`${key}/${title}`, value, textClass)), copy)
  );
}

/**
 * A section that starts closed, unless the search finds something in it.
 * @param {string} key @param {string} title @param {object | undefined} value
 */
export function foldedSection(key, title, value, open = false) {
  const count = Object.keys(value ?? {}).length;
  const summary = [el("h3", title), el("span.muted", whole(count)), copyButton(() => value)];
  const build = () => el("div.card", valueView(`${key}/${title}`, value));
  return count > 0 && foldable(`${key}:${title}`, summary, build, open || holdsMatch(value), "part");
}
