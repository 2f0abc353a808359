// Asking the server for changes, and clocks that tick while a step is open.
import { el } from "./dom.js";
import { duration } from "./format.js";

const POLL_MS = 400;
export const AWAY_POLL_MS = 1500;
const PATIENCE_MS = 3000;
/** What the badge says for a status. With 0, nothing answered. @type {Record<number, string>} */
const TROUBLE = { 0: "Reconnecting", 401: "Needs the token", 404: "Run was removed" };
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
    const patience = setTimeout(setBadge, PATIENCE_MS, badge, "warn", "Server not answering");
    const { ok, status, text, headers } = await ask(address());
    clearTimeout(patience);
    const began = performance.now();
    if (ok && text && !pointerIsDown) changed(text, headers);
    // A run that takes long to render is rendered less often.
    wait = ok ? Math.max(POLL_MS, 4 * (performance.now() - began)) : AWAY_POLL_MS;
    if (ok) setBadge(badge, "ok", "Live");
    else setBadge(badge, status ? "error" : "warn", TROUBLE[status] ?? `Error ${status}`, text);
  }
  setTimeout(poll, wait, address, changed, badge);
}

/** @param {string} address */
export async function ask(address) {
  try {
    const response = await fetch(address, { cache: "no-store", signal: AbortSignal.timeout(60_000) });
    const { ok, status, headers } = response;
    return { ok, status, headers, text: await response.text() };
  } catch {
    return { ok: false, status: 0, headers: new Headers(), text: "" };
  }
}

/** @param {HTMLElement | undefined} badge @param {string} tone @param {string} label */
function setBadge(badge, tone, label, title = "") {
  if (badge && badge.textContent !== label)
    Object.assign(badge, { className: `pill live ${tone}`, textContent: label, title });
}

export const liveBadge = () => el("span.pill.live.ok", "Live");

/** @param {number} epochMs */
const timeSince = (epochMs) => duration(Math.max(Date.now() - epochMs, 0));

/** @param {number} epochMs */
export const clock = (epochMs) => el("span.clock", { "data-since": epochMs }, timeSince(epochMs));

export function startClocks() {
  const clocks = /** @type {HTMLCollectionOf<HTMLElement>} */ (document.getElementsByClassName("clock"));
  setInterval(() => {
    for (const each of clocks)
      /** @type {Text} */ (each.firstChild).data = timeSince(Number(each.dataset.since));
  }, 200);
}
