// Puts the run page together, and keeps the reader's place in its URL and its history entry.
/** @import { Child, Place, RunState, View } from "../types.js" */
import {
  fragmentFields,
  iconButton,
  outcomeLabel,
  remember,
  themeButton,
  unlessSandboxed,
} from "../shared/controls.js";
import { blockText, el, fill, holdsSelection, refill } from "../shared/dom.js";
import { liveBadge, poll, startClocks } from "../shared/live.js";
import { placeIn, returnTo } from "../shared/place.js";
import { settings } from "../shared/settings.js";
import { app, changeState, selectStep, showRun } from "./app.js";
import { contextOf } from "./context-view.js";
import { detailPane } from "./detail.js";
import { graphOf } from "./graph-view.js";
import { helpDialog, listenToKeys } from "./keys.js";
import { downloadRun, embeddedRun, reloadSoon, watchRun } from "./source.js";
import { splitterOf } from "./splitter.js";
import { signalSteps } from "./steps.js";
import { summaryOf } from "./summary.js";
import { originInFragment, RUN_ID, titleOf } from "./title-bar.js";
import { toolbarOf, VIEW_LABELS } from "./toolbar.js";
import { transcriptView } from "./transcript-view.js";
import { treeView } from "./tree-view.js";

/** @returns {Pick<RunState, "view" | "picked" | "query" | "follow">} */
function stateInFragment() {
  const fields = fragmentFields();
  const view = Object.keys(VIEW_LABELS).find((name) => name === fields.get("view")) ?? "tree";
  const [picked, query] = [fields.get("step") ?? undefined, fields.get("q") ?? ""];
  return { view, picked, query, follow: fields.has("follow") };
}

/**
 * A view that is built anew at each render.
 * @param {string} name @param {(element: HTMLElement) => Child} build @returns {View}
 */
function plainView(name, build) {
  const element = el(`div.scroller.${name}`, { tabindex: -1 });
  return { element, render: (_, place) => (refill(element, build(element)), returnTo(element, place)) };
}

function openRunPage() {
  Object.assign(settings, JSON.parse(blockText("settings")));
  const opened = embeddedRun();
  const saved = history.state ?? {};
  const origin = saved.origin ?? originInFragment();
  const asked = stateInFragment();
  // A run that was listed for a signal opens where that signal is.
  const listedFor = new URLSearchParams(saved.origin ? "" : origin.filters).get("signal");
  if (listedFor && Object.hasOwn(settings.signals, listedFor))
    asked.picked ??= signalSteps(opened, listedFor)[0]?.id;
  const sheet = Boolean(asked.picked ?? opened.root.data.focus);
  const { state } = app;
  Object.assign(state, { sheet }, saved.state, asked);
  Object.assign(app, { render, addHistoryEntry, opened: saved.opened ?? app.opened });

  const tree = treeView();
  /** @type {Record<string, View>} */
  const views = {
    tree,
    transcript: transcriptView(),
    graph: plainView("graph", graphOf),
    context: plainView("context-size", contextOf),
  };
  const [toolbar, detail, help, badge] = [toolbarOf(), detailPane(), helpDialog(), liveBadge()];
  const [title, summary] = [el("div.line.grow"), el("div.summary")];
  const viewElements = Object.values(views).map((view) => view.element);
  const stage = el("div.stage", { role: "tabpanel" }, viewElements);
  const left = el("main.left", toolbar.element, stage);
  const splitter = splitterOf(left, saved.share);
  const panes = el("div.panes", left, splitter.element, detail.element);
  const download = iconButton("download", "Download the run as JSON", () => downloadRun(app.run));
  const newer = el("span");
  let hasFollowed = state.follow;
  const keys = iconButton("keys", "Keyboard shortcuts", () => help.showModal());
  const actions = [settings.live && [newer, badge], download, themeButton(), keys];
  const shownView = () => (state.view === "tree" ? tree.scroller : views[state.view].element);
  const focusable = [toolbar.input, tree.scroller, ...viewElements, detail.element];
  const currentPlaces = () => ({
    view: placeIn(shownView(), state.picked),
    detail: placeIn(detail.element),
    step: renderedStep,
  });
  let renderedStep = "";

  /**
   * @param {boolean} reveal @param {boolean} [isUpdate] of a live run, which must move nothing that is being read
   * @param {{ view?: Place, detail?: Place, step?: string }} [places] to return to
   */
  function render(reveal, isUpdate, places = isUpdate ? currentPlaces() : {}) {
    const isFree = (/** @type {Element} */ part) => !(isUpdate && holdsSelection(part));
    const { name, data } = app.run.root;
    document.title = `${name.slice(0, 80)} · ${outcomeLabel(data.outcome ?? "ok", data.signals)}`;
    if (isFree(title)) refill(title, titleOf(origin));
    if (isFree(summary)) refill(summary, summaryOf());
    hasFollowed &&= state.follow;
    if (!state.follow) fill(newer);
    toolbar.render();
    panes.classList.toggle("with-sheet", state.sheet);
    for (const [name, view] of Object.entries(views)) view.element.hidden = name !== state.view;
    const keepsSelection = state.view === "tree" || state.view === "transcript";
    if (keepsSelection || isFree(stage)) views[state.view].render(reveal, places.view);
    renderedStep = app.selected.id;
    if (isFree(detail.element)) detail.render(places.step === renderedStep ? places.detail : undefined);
    savePlace();
  }

  function savePlace(leaving = false) {
    const fields = { step: state.picked, view: state.view === "tree" ? "" : state.view, q: state.query };
    // Folds can be many, so they are copied only when the reader leaves.
    const rest = leaving && {
      state,
      opened: app.opened,
      share: splitter.share(),
      places: currentPlaces(),
      focused: focusable.findIndex((each) => each === document.activeElement),
      caret: toolbar.input.selectionStart,
      watching: isWatching(),
    };
    remember(fields, { origin, ...rest }, { flags: state.follow ? "follow" : "", leaving });
  }

  /** Call before following a link, so that Back returns to it. */
  function addHistoryEntry() {
    savePlace(true);
    unlessSandboxed(() => history.pushState({ origin }, ""));
  }

  /** Whether the reader has turned to something: a step, a search, another view, or the details. */
  function isReading() {
    const inDetail = detail.element.scrollTop > 0 || detail.element.contains(document.activeElement);
    const hasChosen = state.picked || state.kept || app.matches || state.view !== "tree";
    return !!hasChosen || inDetail || holdsSelection(panes);
  }

  /** Until the reader turns to something or scrolls away, the page keeps up with a run in progress. */
  function isWatching() {
    const row = document.getElementById(`step-${app.selected.id}`)?.getBoundingClientRect();
    const frame = tree.scroller.getBoundingClientRect();
    return !isReading() && !!row && row.bottom > frame.top && row.top < frame.bottom;
  }

  /** Call before an update: the step that is being read stays selected. */
  function keepStep() {
    if (isReading()) state.kept = app.selected.id;
  }

  /** Move on to the newest run, or offer it to a reader who is busy. @param {string} text */
  function followLatest(text) {
    const { newest } = JSON.parse(text);
    const wasFollowing = hasFollowed; // If not, the reader has just asked for the newest run.
    hasFollowed = state.follow;
    if (!state.follow || !RUN_ID.test(newest) || newest === opened.id) return;
    const href = `../${newest}/index.html#follow`;
    // Back returns to this run, which must not send the reader forward again.
    const leave = () => changeState({ follow: false });
    if (!isReading() || !wasFollowing) return (leave(), location.assign(href));
    if (newer.querySelector("a")?.getAttribute("href") !== href)
      fill(newer, el("a.toggle", { href, onclick: leave }, "Newer run"));
  }

  let hasMoved = false;
  for (const name of ["wheel", "keydown", "pointerdown"])
    addEventListener(name, () => (hasMoved = true), { passive: true });

  /**
   * Waits for a search to end, since the list is too short to scroll until then.
   * @param {{ places?: ReturnType<typeof currentPlaces>, watching?: boolean }} entry of the history
   */
  function restorePlaces(entry) {
    if (hasMoved) return;
    if (app.searching) setTimeout(restorePlaces, 50, entry);
    else render(!entry.places || !!entry.watching, false, entry.places);
  }

  /** After Back, Forward, or an address that was typed in. */
  function followAddress() {
    const [entry, { picked, ...rest }] = [history.state ?? {}, stateInFragment()];
    changeState({ ...entry.state, ...rest });
    selectStep(picked ?? entry.state?.kept, entry.state?.sheet);
    hasMoved = false;
    if (entry.places) restorePlaces(entry);
  }

  document
    .getElementById("fallback")
    ?.replaceWith(el("div.app", el("header.line.top", title, actions), summary, panes, help));
  showRun(opened, true);
  if (saved.places) restorePlaces(saved);
  (focusable[saved.focused] ?? shownView()).focus({ preventScroll: true });
  if (saved.caret) toolbar.input.setSelectionRange(saved.caret, saved.caret);
  listenToKeys({ tree: tree.scroller, shownView, detail: detail.element, search: toolbar.input, help });
  startClocks();
  setInterval(() => app.run.root.data.state === "running" && tree.tick(), 500);
  addEventListener("beforeunload", () => savePlace(true));
  addEventListener("popstate", followAddress);
  if (!opened.text && document.readyState === "loading") {
    // The browser is still reading a large run's content: the first block comes soon, the last one at the end.
    const early = setTimeout(render, 100, false);
    addEventListener("DOMContentLoaded", () => {
      clearTimeout(early);
      render(false);
      if (saved.places || state.view === "transcript") restorePlaces(saved);
    });
  }

  if (settings.live) {
    watchRun((run) => (keepStep(), showRun(run, isWatching(), true)), badge);
    poll(() => (state.follow ? "../live?cursor=now" : ""), followLatest);
  } else if (opened.root.data.state === "running") {
    reloadSoon(opened, () => (keepStep(), savePlace(true)));
  }
}

openRunPage();
