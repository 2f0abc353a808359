// Keeping the reader's place in a scroller, by the identity of what is read: an element's `data-key`.
/** @import { Place } from "../types.js" */
import { holdsSelection } from "./dom.js";

const LINE_PX = 40;

/**
 * Anchors on selected text, or else on the `picked` key, if either is in view. Otherwise it anchors a third
 * of the way down, where the reader usually looks.
 * @param {Element} element @param {string} [picked] @returns {Place | undefined} none while it is hidden
 */
export function placeIn(element, picked) {
  if (!element.clientHeight) return;
  const frame = element.getBoundingClientRect();
  const visible = [...element.querySelectorAll("[data-key]")].filter((each) => {
    const { top, bottom } = each.getBoundingClientRect();
    return bottom > frame.top && top < frame.bottom;
  });
  const pinned =
    visible.find(holdsSelection) ?? visible.find((each) => each.getAttribute("data-key") === picked);
  /** @param {Element} each */
  const isBelowEye = (each) => each.getBoundingClientRect().bottom > frame.top + frame.height / 3;
  // A reader at the very top wants to see what arrives there.
  const anchor = pinned ?? (element.scrollTop ? visible.find(isBelowEye) : undefined);
  return {
    left: element.scrollLeft,
    top: element.scrollTop,
    key: anchor?.getAttribute("data-key") ?? undefined,
    y: anchor?.getBoundingClientRect().top ?? 0,
    isPinned: !!pinned,
  };
}

/**
 * Scroll so that what was being read is where it was.
 * @param {Element} element @param {Place | undefined} place
 * @param {HTMLElement} [content] is lengthened if it is too short to scroll that far
 * @param {(key: string) => number | undefined} [topOf] for content that has no element yet
 */
export function returnTo(element, place, content, topOf) {
  if (!place) return;
  topOf ??= (key) => element.querySelector(`[data-key="${CSS.escape(key)}"]`)?.getBoundingClientRect().top;
  const y = place.key === undefined ? undefined : topOf(place.key);
  const top = y === undefined ? place.top : element.scrollTop + y - place.y;
  if (content && place.isPinned && top > element.scrollHeight - element.clientHeight + 1)
    content.style.minHeight = `${top + element.clientHeight}px`;
  element.scrollTo(place.left, top);
}

/**
 * Scroll an element that lacks the focus as if it had it. Returns whether the key was one that scrolls.
 * @param {Element} element @param {KeyboardEvent} event
 */
export function scrollByKey(element, { key, shiftKey, target }) {
  const { clientHeight, scrollHeight } = element;
  const page = clientHeight - LINE_PX;
  const distance = {
    ArrowDown: LINE_PX,
    ArrowUp: -LINE_PX,
    PageDown: page,
    PageUp: -page,
    " ": /** @type {Element} */ (target).matches("button, summary") ? 0 : shiftKey ? -page : page,
    Home: -scrollHeight,
    End: scrollHeight,
  }[key];
  if (distance) element.scrollBy(0, distance);
  return !!distance;
}
