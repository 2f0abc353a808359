// Building elements. Text only ever becomes text nodes.
/** @import { Child } from "../types.js" */

const MAX_MARKS = 300;

/**
 * @template {Element} E
 * @param {E} element
 * @param {string | Record<string, any>} attributes the class, or attributes, `on…` handlers and `style`
 * @param {Child[]} children
 */
function configure(element, attributes, children) {
  for (const [name, value] of Object.entries(
    typeof attributes === "string" ? { class: attributes } : attributes,
  )) {
    if (value === undefined || value === "") continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The security policy ignores a style attribute, and allows these properties.
    else if (name === "style") Object.assign(/** @type {any} */ (element).style, value);
    else element.setAttribute(name, value);
  }
  return fill(element, children);
}

/**
 * Replace the children.
 * @template {Element} E @param {E} element @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of /** @type {any[]} */ (children).flat(9)) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag @param {string | Record<string, any>} attributes @param {Child[]} children
 */
export const el = (tag, attributes = "", ...children) =>
  configure(document.createElement(tag), attributes, children);

/** @param {string} tag @param {string | Record<string, any>} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  configure(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {unknown[]} names */
export const classes = (...names) => names.filter(Boolean).join(" ");

/** @param {string} id */
export const blockText = (id) => document.getElementById(id)?.textContent ?? "";

/**
 * Fill anew, and give the focus to the control in the same place.
 * @param {HTMLElement} element @param {Child[]} children
 */
export function refill(element, ...children) {
  if (!element.firstChild) return void fill(element, children);
  const controls = () => [...element.querySelectorAll("a, button, summary, [tabindex]")];
  const focused = element.contains(document.activeElement)
    ? controls().findIndex((each) => each.matches(":focus"))
    : -1;
  const { scrollTop, scrollLeft } = element;
  fill(element, children);
  if (scrollTop || scrollLeft) element.scrollTo(scrollLeft, scrollTop);
  if (focused >= 0)
    /** @type {HTMLElement | undefined} */ (controls()[focused])?.focus({ preventScroll: true });
}

/**
 * Whether the reader has selected text in the element.
 * @param {Element} element
 */
export function holdsSelection(element) {
  const selection = getSelection();
  return !!selection && !selection.isCollapsed && selection.getRangeAt(0).intersectsNode(element);
}

/**
 * Replace only the children that differ, and never that of a step whose text is selected.
 * @param {Element} element @param {Child[]} children
 */
export function patchChildren(element, ...children) {
  const [old, wanted] = [[...element.children], [...el("div", "", children).children]];
  const stepOf = (/** @type {Element} */ child) => child.getAttribute("data-step");
  wanted.forEach((child, at) => {
    if (!old[at]) element.append(child);
    else if (stepOf(old[at]) === stepOf(child) && holdsSelection(old[at])) return;
    else if (!old[at].isEqualNode(child)) old[at].replaceWith(child);
  });
  for (const extra of old.slice(wanted.length)) extra.remove();
}

/**
 * The text with its matches marked.
 * @param {string} text @param {RegExp | undefined} pattern @returns {Child}
 */
export function marked(text, pattern) {
  if (!pattern) return text;
  const pieces = text.split(new RegExp(`(${pattern.source})`, "i"), 2 * MAX_MARKS);
  return [
    pieces.map((piece, at) => (at % 2 ? el("mark", "", piece) : piece)),
    text.slice(pieces.join("").length),
  ];
}
