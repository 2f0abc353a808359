// Building elements. Text only ever becomes text nodes.
/** @import { Attributes, Child, ElementOf } from "../types.js" */

const MAX_MARKS = 300;

/** @param {string} namespace @param {string} selector @param {any[]} children */
function create(namespace, selector, children) {
  const [tag, ...names] = selector.split(".");
  const element = /** @type {any} */ (document.createElementNS(`http://www.w3.org/${namespace}`, tag));
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries({ ...attributes, class: classes(...names, attributes.class) })) {
    if (value === undefined || value === "") continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The security policy ignores a style attribute, and allows these properties.
    else if (name === "style") Object.assign(element.style, value);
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
 * As in `el("a.muted.clip", { href, onclick }, "text")`. The attributes are optional.
 * @template {string} S @param {S} selector @param {[(Attributes | Child)?, ...Child[]]} children
 * @returns {ElementOf<S>}
 */
export const el = (selector, ...children) => create("1999/xhtml", selector, children);

/** @param {string} selector @param {[(Attributes | Child)?, ...Child[]]} children @returns {SVGElement} */
export const svg = (selector, ...children) => create("2000/svg", selector, children);

/** @param {unknown[]} names */
export const classes = (...names) => names.filter(Boolean).join(" ");

/** @param {string} id */
export const blockText = (id) => document.getElementById(id)?.textContent ?? "";

/** @param {Element} element */
const controlsIn = (element) =>
  /** @type {HTMLElement[]} */ ([element, ...element.querySelectorAll("a, button, summary, [tabindex]")]);

/**
 * Call before `element` is replaced. The result gives the focus to the control in the same place of the new one.
 * @param {Element} element
 */
function handOverFocus(element) {
  const { activeElement } = document;
  const at = element.contains(activeElement)
    ? controlsIn(element).findIndex((each) => each === activeElement)
    : -1;
  return (/** @type {Element} */ next) => at >= 0 && controlsIn(next)[at]?.focus({ preventScroll: true });
}

/**
 * Fill anew, and keep the scroll and the focus.
 * @param {HTMLElement} element @param {Child[]} children
 */
export function refill(element, ...children) {
  if (!element.firstChild) return void fill(element, children);
  const [focus, { scrollTop, scrollLeft }] = [handOverFocus(element), element];
  fill(element, children);
  if (scrollTop || scrollLeft) element.scrollTo(scrollLeft, scrollTop);
  focus(element);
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
 * Replace only the children that differ. A child is known by its `data-key`, wherever it has moved to.
 * @param {Element} element @param {Element[]} children
 * @param {boolean} [keepsSelection] a child with selected text then stays as it is
 */
export function patchChildren(element, children, keepsSelection) {
  /** @param {Element} child @param {number} at */
  const keyOf = (child, at) => child.getAttribute("data-key") ?? at;
  const old = new Map([...element.children].map((child, at) => [keyOf(child, at), child]));
  const wanted = new Set(children.map(keyOf));
  for (const [key, child] of old) if (!wanted.has(key)) child.remove();
  let next = element.firstElementChild;
  children.forEach((child, at) => {
    const earlier = old.get(keyOf(child, at));
    const stays = earlier && (earlier.isEqualNode(child) || (keepsSelection && holdsSelection(earlier)));
    if (stays && earlier === next) return void (next = next.nextElementSibling);
    const focus = earlier && handOverFocus(earlier);
    if (earlier && earlier === next) next = next.nextElementSibling;
    earlier?.remove();
    const placed = element.insertBefore(stays ? earlier : child, next);
    focus?.(placed);
  });
}

/**
 * The text with its matches marked.
 * @param {string} text @param {RegExp | undefined} pattern @returns {Child}
 */
export function marked(text, pattern) {
  if (!pattern) return text;
  const pieces = text.split(new RegExp(`(${pattern.source})`, "i"), 2 * MAX_MARKS);
  return [
    pieces.map((piece, at) => (at % 2 ? el("mark", piece) : piece)),
    text.slice(pieces.join("").length),
  ];
}
