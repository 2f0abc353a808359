// The handle between the two panes.
import { el } from "../shared/dom.js";

/** @param {HTMLElement} left the pane to size @param {number} share its percentage of the width */
export function splitterOf(left, share = 58) {
  const aria = { role: "separator", "aria-orientation": "vertical", "aria-label": "Width of the panes" };
  const element = el("div.splitter", { ...aria, tabindex: 0 });
  /** @param {number} percent */
  function resize(percent) {
    share = Math.min(Math.max(percent, 25), 80);
    left.style.setProperty("--share", `${share}%`);
    element.setAttribute("aria-valuenow", share.toFixed(0));
  }
  element.onpointerdown = (event) => (event.preventDefault(), element.setPointerCapture(event.pointerId));
  element.onpointermove = (event) =>
    element.hasPointerCapture(event.pointerId) && resize((event.clientX / innerWidth) * 100);
  element.onkeydown = (event) => resize(share + ({ ArrowLeft: -4, ArrowRight: 4 }[event.key] ?? 0));
  resize(share);
  return { element, share: () => share };
}
