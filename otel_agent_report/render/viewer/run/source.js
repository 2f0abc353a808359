// Where the run comes from: the page's own blocks, the server, or the file read again.
/** @import { Run } from "../types.js" */
import { blockText, el, holdsSelection } from "../shared/dom.js";
import { jsonOf, parseExact } from "../shared/json.js";
import { isPressing, poll } from "../shared/live.js";
import { createRun } from "./steps.js";

const RELOAD_MS = 2500;
const RELOAD_MS_PER_STEP = 0.5;
const QUIET_MS = 1500;

const isSelecting = () => holdsSelection(document.body);

/** @param {string} text @returns {Run} */
const runFromText = (text) => ({ ...createRun(parseExact(text)), text });

export function embeddedRun() {
  const text = blockText("report");
  if (text) return runFromText(text);
  return createRun(parseExact(blockText("tree")), (number) => {
    // A block is whole once the browser has gone on to what follows it.
    const isWhole = document.getElementById(`content-${number}`)?.nextSibling;
    return isWhole ? parseExact(blockText(`content-${number}`)) : undefined;
  });
}

/** @param {Run} run */
export function downloadRun(run) {
  if (!run.steps.every(run.load)) return addEventListener("DOMContentLoaded", () => downloadRun(run));
  const text = run.text ?? jsonOf(run.root.node);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  el("a", { href, download: `${run.id}.json` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {(run: Run) => void} changed @param {HTMLElement} badge */
export function watchRun(changed, badge) {
  let revision = "0";
  let wasSelecting = false;
  /** @param {string} text @param {Headers} headers */
  function received(text, headers) {
    revision = headers.get("X-Revision") ?? revision;
    changed(runFromText(text));
  }
  // Parts of the page that hold selected text are not updated, so they catch up once it is deselected.
  document.addEventListener("selectionchange", () => {
    if (wasSelecting && !isSelecting()) revision = "0";
    wasSelecting = isSelecting();
  });
  poll(() => `live?revision=${encodeURIComponent(revision)}`, received, badge);
}

/**
 * Read the file again, once the reader is not in the middle of something.
 * @param {Run} run @param {() => void} beforehand
 */
export function reloadSoon(run, beforehand) {
  let lastInput = -Infinity;
  for (const name of ["keydown", "input", "wheel", "touchmove"]) {
    addEventListener(name, () => (lastInput = performance.now()), { passive: true });
  }
  function attempt() {
    const busy =
      isSelecting() ||
      isPressing() ||
      performance.now() - lastInput < QUIET_MS ||
      document.querySelector("dialog[open]");
    if (busy || document.hidden) return void setTimeout(attempt, 500);
    beforehand();
    location.reload();
  }
  // The time that this page took to load is a measure of its content.
  const pause = () =>
    RELOAD_MS + run.steps.length * RELOAD_MS_PER_STEP + 4 * Math.min(performance.now(), 5000);
  const schedule = () => setTimeout(attempt, pause());
  if (document.readyState === "loading") addEventListener("DOMContentLoaded", schedule);
  else schedule();
}
