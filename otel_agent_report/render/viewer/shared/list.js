// A scrolling list that holds elements only for the rows in view.
import { el } from "./dom.js";

const OVERSCAN_ROWS = 8;

/**
 * @template T
 * @param {HTMLElement} scroller @param {() => number} rowHeight
 * @param {(item: T, position: number) => HTMLElement} build @param {(item: T) => string} keyOf
 */
export function virtualList(scroller, rowHeight, build, keyOf) {
  const sheet = el("div", { class: "sheet", role: "presentation" });
  /** @type {Map<number, HTMLElement>} */
  const rendered = new Map();
  /** @type {T[]} */
  let items = [];
  let height = rowHeight();

  function paint(changed = false) {
    const first = Math.max(Math.floor(scroller.scrollTop / height) - OVERSCAN_ROWS, 0);
    const end = Math.min(
      Math.ceil((scroller.scrollTop + scroller.clientHeight) / height) + OVERSCAN_ROWS,
      items.length,
    );
    for (const [position, row] of rendered) {
      if (position < first || position >= end) {
        row.remove();
        rendered.delete(position);
      }
    }
    for (let position = end - 1; position >= first; position--) {
      const old = rendered.get(position);
      if (old && !changed) continue;
      const row = build(items[position], position);
      row.style.top = `${position * height}px`;
      // A row that stays keeps its focus and its tooltip.
      if (old?.isEqualNode(row)) continue;
      const focused = old === document.activeElement;
      old?.remove();
      sheet.insertBefore(row, rendered.get(position + 1) ?? null);
      rendered.set(position, row);
      if (focused) row.focus({ preventScroll: true });
    }
  }

  scroller.append(sheet);
  scroller.addEventListener("scroll", () => paint());
  new ResizeObserver(() => paint()).observe(scroller);
  return {
    /**
     * Rows that arrive above those in view do not move them.
     * @param {T[]} next
     */
    show(next) {
      const { scrollTop } = scroller;
      const top = Math.floor(scrollTop / height);
      const key = scrollTop && next !== items && items[top] && keyOf(items[top]);
      const moved = key ? next.findIndex((item) => keyOf(item) === key) : -1;
      [items, height] = [next, rowHeight()];
      sheet.style.height = `${items.length * height}px`;
      if (moved >= 0 && moved !== top) scroller.scrollTop = scrollTop + (moved - top) * height;
      paint(true);
    },
    /**
     * Scroll as little as possible to a row that is near, and centre one that is far.
     * @param {number} position
     */
    reveal(position) {
      const { scrollTop, clientHeight } = scroller;
      const top = position * height;
      const nearest = Math.min(Math.max(scrollTop, top + height - clientHeight), top);
      scroller.scrollTop = Math.abs(nearest - scrollTop) > 2 * height ? top - clientHeight / 2 : nearest;
      paint();
      return rendered.get(position);
    },
  };
}
