// The keyboard, and the dialog that lists its keys.
/** @import { Step } from "../types.js" */
import { iconButton, isForOthers } from "../shared/controls.js";
import { el } from "../shared/dom.js";
import { scrollByKey } from "../shared/place.js";
import { app, changeState, foldStep, selectNext, selectStep } from "./app.js";
import { errorSteps } from "./steps.js";
import { VIEW_LABELS } from "./toolbar.js";
import { TREE_ROW_PX } from "./tree-view.js";

const KEY_HELP = {
  "↓ ↑ or j k": "Next and previous step",
  "→ ←": "Unfold or go in; fold or go out",
  "Home End": "First and last step",
  "Enter Esc": "To the details, and back",
  "/": "Search",
  "n N": "Next and previous match",
  "e E": "Next and previous error",
  p: "Show or hide plumbing",
  "1 2 3 4": "Tree, transcript, graph, context",
  "[ ]": "Previous and next turn of the session",
  "?": "This list",
};

export function helpDialog() {
  const lines = Object.entries(KEY_HELP).map(([keys, action]) =>
    el("tr", el("td", el("code", keys)), el("td", action)),
  );
  const close = iconButton("close", "Close", () => dialog.close());
  const head = el("div.line", el("h2.grow", "Keyboard"), close);
  /** @type {HTMLDialogElement} */
  const dialog = el("dialog", { "aria-label": "Keyboard" }, head, el("table", lines));
  return dialog;
}

/**
 * @param {{ tree: HTMLElement, shownView: () => HTMLElement,
 *   detail: HTMLElement, search: HTMLInputElement, help: HTMLDialogElement }} parts
 */
export function listenToKeys({ tree, shownView, detail, search, help }) {
  const selectedRow = () => app.rows.find((row) => row.step === app.selected);
  // At phone width the details cover the tree, so moving through it leaves them open or closed.
  /** @param {Step} step */
  const moveTo = (step) => selectStep(step.id, app.state.sheet);
  /** @param {number} by */
  function move(by) {
    const position = (selectedRow()?.position ?? -1) + by;
    const row = app.rows[Math.min(Math.max(position, 0), app.rows.length - 1)];
    if (row) moveTo(row.step);
  }
  /** @param {boolean} inwards */
  function moveAcross(inwards) {
    const row = selectedRow();
    if (row?.children && row.open !== inwards && !app.matches) foldStep(row.step.id, !inwards);
    else if (inwards && row?.children) move(1);
    else if (!inwards && row?.parent) moveTo(row.parent.step);
  }
  const pageRows = () => Math.floor(tree.clientHeight / TREE_ROW_PX) - 1;
  const nextMatch = (backwards = false) => selectNext(app.matches ?? [], backwards);
  /** @param {string} rel */
  const turn = (rel) => /** @type {HTMLElement | null} */ (document.querySelector(`a[rel=${rel}]`))?.click();

  /** @type {Record<string, () => void>} */
  const inTree = {
    ArrowDown: () => move(1),
    ArrowUp: () => move(-1),
    ArrowRight: () => moveAcross(true),
    ArrowLeft: () => moveAcross(false),
    PageDown: () => move(pageRows()),
    PageUp: () => move(-pageRows()),
    Home: () => move(-Infinity),
    End: () => move(Infinity),
  };
  const openDetails = () => (changeState({ sheet: true }), detail.focus());
  /** @type {Record<string, () => void>} */
  const anywhere = {
    j: () => move(1),
    k: () => move(-1),
    n: () => nextMatch(),
    N: () => nextMatch(true),
    e: () => selectNext(errorSteps(app.run)),
    E: () => selectNext(errorSteps(app.run), true),
    p: () => changeState({ plumbing: !app.state.plumbing }),
    "/": () => search.select(),
    "[": () => turn("prev"),
    "]": () => turn("next"),
    "?": () => help.showModal(),
    Escape: () => (changeState({ sheet: false }), shownView().focus()),
  };
  Object.keys(VIEW_LABELS).forEach(
    (view, at) => (anywhere[at + 1] = () => (changeState({ view }), shownView().focus())),
  );

  addEventListener("keydown", (event) => {
    const { key, target } = event;
    /** @type {Record<string, () => void>} */
    const inSearch = {
      Enter: () => nextMatch(event.shiftKey),
      ArrowDown: () => (shownView().focus(), nextMatch()),
      Escape: () => (changeState({ query: "" }), search.blur(), shownView().focus()),
    };
    const isOurs = !isForOthers(event) && !help.open && !event.isComposing;
    const onView = target === shownView() || target === document.body;
    // After a click on a tab or a filter, the keys still work on the view.
    const forView = isOurs && !(/** @type {Element} */ (target).closest(".detail, .splitter"));
    const isTree = app.state.view === "tree";
    if (forView && !isTree && scrollByKey(shownView(), event)) return event.preventDefault();
    const inView = key === "Enter" ? onView && openDetails : forView && isTree && inTree[key];
    const action =
      target === search ? !event.isComposing && inSearch[key] : isOurs && (inView || anywhere[key]);
    if (!action) return;
    event.preventDefault();
    action();
  });
}
