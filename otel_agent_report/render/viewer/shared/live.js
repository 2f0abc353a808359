// Asking the server for changes, and clocks that tick while a step is open.
import { el } from "./dom.js";
import { duration } from "./format.js";

const POLL_MS = 400;
const AWAY_POLL_MS = 1500;
let pointerIsDown = false;
// A menu can swallow the release, so any later move says how the buttons stand.
for (const name of ["pointerdown", "pointerup", "pointermove", "pointercancel", "blur"]) {
  addEventListener(name, (event) => (pointerIsDown = /** @type {PointerEvent} */ (event).buttons > 0));
}

/** Rendering between a press and its release would lose the click. */
export const isPressing = () => pointerIsDown;

/**
 * @param {() => string} address empty while there is nothing to ask
 * @param {(text: string, headers: Headers) => void} changed
 * @param {HTMLElement} [badge] says whether the server answers
 */
export async function poll(address, changed, badge) {
  let wait = POLL_MS;
  if (!document.hidden && address()) {
    const answer = await ask(address());
    const began = performance.now();
    if (answer?.text && !pointerIsDown) changed(answer.text, answer.headers);
    // A run that takes long to render is rendered less often.
    wait = answer ? Math.max(POLL_MS, 4 * (performance.now() - began)) : AWAY_POLL_MS;
    if (badge) {
      badge.className = `pill live ${answer ? "ok" : "warn"}`;
      badge.textContent = answer ? "Live" : "Reconnecting";
    }
  }
  setTimeout(poll, wait, address, changed, badge);
}

/** @param {string} address */
async function ask(address) {
  try {
    const response = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(60_000) });
    return response.ok ? { text: await response.text(), headers: response.headers } : undefined;
  } catch {
    return undefined;
  }
}

export const liveBadge = () => el("span", "pill live ok", "Live");

/** @param {number} epochMs */
const timeSince = (epochMs) => duration(Math.max(Date.now() - epochMs, 0));

/** @param {number} epochMs */
export const clock = (epochMs) => el("span", { class: "clock", "data-since": epochMs }, timeSince(epochMs));

export function startClocks() {
  const clocks = /** @type {HTMLCollectionOf<HTMLElement>} */ (document.getElementsByClassName("clock"));
  setInterval(() => {
    for (const each of clocks)
      /** @type {Text} */ (each.firstChild).data = timeSince(Number(each.dataset.since));
  }, 200);
}
