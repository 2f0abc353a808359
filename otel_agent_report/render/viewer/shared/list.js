// A scrolling list that holds elements only for the rows in view.
/** @import { Place } from "../types.js" */
import { el, patchChildren } from "./dom.js";
import { returnTo } from "./place.js";

const OVERSCAN_ROWS = 8;

/**
 * @template T
 * @param {HTMLElement} element the scroller @param {() => number} rowHeight
 * @param {(item: T) => HTMLElement} build @param {(item: T) => string} keyOf
 */
export function virtualList(element, rowHeight, build, keyOf) {
  const sheet = el("div.sheet", { role: "presentation" });
  /** @type {T[]} */
  let items = [];
  let height = rowHeight();
  /** @param {string | undefined} key */
  const positionOf = (key) => items.findIndex((item) => keyOf(item) === key);

  /** @param {boolean} [hasChanged] @param {boolean} [keepsSelection] */
  function paint(hasChanged, keepsSelection) {
    const { scrollTop, clientHeight } = element;
    const first = Math.max(Math.floor(scrollTop / height) - OVERSCAN_ROWS, 0);
    const shown = items.slice(first, Math.ceil((scrollTop + clientHeight) / height) + OVERSCAN_ROWS);
    const built = new Map(
      hasChanged ? [] : [...sheet.children].map((row) => [row.getAttribute("data-key"), row]),
    );
    const rows = shown.map((item) => {
      const row = built.get(keyOf(item)) ?? build(item);
      row.setAttribute("data-key", keyOf(item));
      return row;
    });
    sheet.style.paddingTop = `${first * height}px`;
    patchChildren(sheet, rows, keepsSelection);
  }

  /** @param {string} key */
  function topOf(key) {
    const position = positionOf(key);
    return position < 0 ? undefined : sheet.getBoundingClientRect().top + position * height;
  }

  element.append(sheet);
  element.addEventListener("scroll", () => paint());
  new ResizeObserver(() => paint()).observe(element);
  return {
    positionOf,
    /** @param {T[]} next @param {Place} [place] to keep, along with any selected text */
    show(next, place) {
      if (!place && next !== items) sheet.style.minHeight = "";
      [items, height] = [next, rowHeight()];
      Object.assign(sheet.style, { height: `${items.length * height}px`, paddingTop: "" });
      returnTo(element, place, sheet, topOf);
      paint(true, !!place);
    },
    /**
     * Scroll as little as possible to a row that is near, and centre one that is far.
     * @param {number} position
     */
    reveal(position) {
      const { scrollTop, clientHeight } = element;
      const top = position * height;
      const nearest = Math.min(Math.max(scrollTop, top + height - clientHeight), top);
      element.scrollTop = Math.abs(nearest - scrollTop) > 2 * height ? top - clientHeight / 2 : nearest;
      paint();
      const rows = /** @type {HTMLElement[]} */ ([...sheet.children]);
      return rows.find((row) => row.dataset.key === keyOf(items[position]));
    },
  };
}
