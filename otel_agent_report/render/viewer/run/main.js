// Puts the run page together, and keeps the reader's place in its URL and its history entry.
/** @import { RunState, Settings, View } from "../types.js" */
import { fragmentFields, iconButton, remember, themeButton } from "../shared/controls.js";
import { blockText, el, fill, holdsSelection, refill } from "../shared/dom.js";
import { liveBadge, poll, startClocks } from "../shared/live.js";
import { createApp } from "./app.js";
import { contextView } from "./context-view.js";
import { detailPane } from "./detail.js";
import { graphView } from "./graph-view.js";
import { helpDialog, listenToKeys } from "./keys.js";
import { downloadRun, embeddedRun, reloadSoon, watchRun } from "./source.js";
import { splitterOf } from "./splitter.js";
import { summaryOf } from "./summary.js";
import { RUN_ID, sessionInFragment, titleOf } from "./title-bar.js";
import { toolbarOf, VIEW_LABELS } from "./toolbar.js";
import { transcriptView } from "./transcript-view.js";
import { treeView } from "./tree-view.js";
import { reading } from "./values.js";

/** @returns {Pick<RunState, "view" | "picked" | "query" | "follow">} */
function stateInFragment() {
  const fields = fragmentFields();
  const view = Object.keys(VIEW_LABELS).find((name) => name === fields.get("view")) ?? "tree";
  return {
    view,
    picked: fields.get("step") ?? undefined,
    query: fields.get("q") ?? "",
    follow: fields.has("follow"),
  };
}

function openRunPage() {
  /** @type {Settings} */
  const settings = JSON.parse(blockText("settings"));
  const opened = embeddedRun(settings);
  const place = history.state ?? {};
  const session = sessionInFragment() ?? place.session;
  const otherIndexName = fragmentFields().has("spare") || place.otherIndexName;
  const asked = stateInFragment();
  const sheet = Boolean(asked.picked ?? opened.root.data.focus);
  /** @type {RunState} */
  const state = {
    kinds: [],
    errorsOnly: false,
    plumbing: false,
    folded: new Set(),
    sheet,
    ...place.state,
    ...asked,
  };
  reading.opened = place.opened ?? reading.opened;

  const app = createApp(opened, settings, state, render);
  const tree = treeView(app);
  /** @type {Record<string, View>} */
  const views = { tree, transcript: transcriptView(app), graph: graphView(app), context: contextView(app) };
  const [toolbar, detail, help, badge] = [toolbarOf(app), detailPane(app), helpDialog(), liveBadge()];
  const [title, summary] = [el("div", "line grow"), el("div", "summary")];
  const stage = el(
    "div",
    { class: "stage", role: "tabpanel" },
    Object.values(views).map((view) => view.element),
  );
  const left = el("main", "left", toolbar.element, stage);
  const splitter = splitterOf(left, place.share);
  const panes = el("div", "panes", left, splitter.element, detail.element);
  const download = iconButton("download", "Download the run as JSON", () => downloadRun(app.run));
  const newer = el("span");
  let hasFollowed = state.follow;
  const actions = [
    settings.live && newer,
    settings.live && badge,
    download,
    themeButton(),
    iconButton("keys", "Keyboard shortcuts", () => help.showModal()),
  ];
  const scrollers = [tree.scroller, ...Object.values(views).map((view) => view.element), detail.element];
  const shownView = () => (state.view === "tree" ? tree.scroller : views[state.view].element);
  const focusable = [toolbar.input, ...scrollers];

  /** @param {boolean} reveal @param {boolean} [isUpdate] of a live run, which must not clear selected text */
  function render(reveal, isUpdate) {
    const isFree = (/** @type {Element} */ part) => !(isUpdate && holdsSelection(part));
    reading.pattern = app.pattern;
    document.title = `${app.run.root.name.slice(0, 80)} · ${app.run.root.data.outcome}`;
    if (isFree(title)) refill(title, titleOf(app, session, otherIndexName));
    if (isFree(summary)) refill(summary, summaryOf(app));
    hasFollowed &&= state.follow;
    if (!state.follow) fill(newer);
    toolbar.render();
    panes.classList.toggle("with-sheet", state.sheet);
    for (const [name, view] of Object.entries(views)) view.element.hidden = name !== state.view;
    if (state.view === "transcript" || isFree(stage)) views[state.view].render(reveal);
    if (isFree(detail.element)) detail.render();
    savePlace();
  }

  function savePlace(leaving = false) {
    const fields = { step: state.picked, view: state.view === "tree" ? "" : state.view, q: state.query };
    // Folds can be many, so they are copied only when the page is left.
    const rest = leaving && {
      state,
      opened: reading.opened,
      share: splitter.share(),
      scrolls: scrollers.map((each) => [each.scrollLeft, each.scrollTop]),
      focused: focusable.findIndex((each) => each === document.activeElement),
      caret: toolbar.input.selectionStart,
      selected: app.selected.id,
      watching: isWatching(),
    };
    remember(fields, { session, otherIndexName, ...rest }, { flags: state.follow ? "follow" : "", leaving });
  }

  /** Whether the reader has turned to something: a step, a search, another view, or the details. */
  function isReading() {
    const inDetail = detail.element.scrollTop > 0 || detail.element.contains(document.activeElement);
    return !!(state.picked || app.matches || state.view !== "tree" || inDetail || holdsSelection(panes));
  }

  /** Until the reader turns to something or scrolls away, the page keeps up with a run in progress. */
  function isWatching() {
    const row = document.getElementById(`step-${app.selected.id}`)?.getBoundingClientRect();
    const frame = tree.scroller.getBoundingClientRect();
    return !isReading() && !!row && row.bottom > frame.top && row.top < frame.bottom;
  }

  /** Call before an update: the step that is being read stays selected. */
  function keepStep() {
    if (isReading()) state.picked = app.selected.id;
  }

  /** Move on to the newest run, or offer it to a reader who is busy. @param {string} text */
  function followLatest(text) {
    const { newest } = JSON.parse(text);
    const wasFollowing = hasFollowed; // If not, the reader has just asked for the newest run.
    hasFollowed = state.follow;
    if (!state.follow || !RUN_ID.test(newest) || newest === opened.id) return;
    const href = `../${newest}/index.html#follow`;
    // Back returns to this run, which must not send the reader forward again.
    const leave = () => app.change({ follow: false });
    if (!isReading() || !wasFollowing) return (leave(), location.assign(href));
    if (newer.querySelector("a")?.getAttribute("href") !== href)
      fill(newer, el("a", { class: "toggle", href, onclick: leave }, "Newer run"));
  }

  function restoreScroll() {
    scrollers.forEach((each, at) => {
      if (each !== detail.element || place.selected === app.selected.id)
        each.scrollTo(...(place.scrolls?.[at] ?? [each.scrollLeft, each.scrollTop]));
    });
    views[state.view].render(!place.scrolls || place.watching);
  }

  document
    .getElementById("fallback")
    ?.replaceWith(el("div", "app", el("header", "line top", title, actions), summary, panes, help));
  app.start();
  if (place.scrolls) restoreScroll();
  (focusable[place.focused] ?? shownView()).focus({ preventScroll: true });
  if (place.caret) toolbar.input.setSelectionRange(place.caret, place.caret);
  listenToKeys(app, { tree: tree.scroller, shownView, detail: detail.element, search: toolbar.input, help });
  startClocks();
  setInterval(() => app.run.root.data.state === "running" && tree.tick(), 500);
  addEventListener("beforeunload", () => savePlace(true));
  addEventListener("hashchange", () => {
    const { picked, ...rest } = stateInFragment();
    app.change(rest);
    app.select({ id: picked });
  });
  if (document.readyState === "loading") {
    // The browser is still reading a large run's content: the first block comes soon, the last one at the end.
    setTimeout(render, 100, false);
    let hasMoved = false;
    for (const name of ["wheel", "keydown", "pointerdown"])
      addEventListener(name, () => (hasMoved = true), { once: true, passive: true });
    addEventListener("DOMContentLoaded", () => {
      render(false);
      restoreOnceSearched();
    });
    /** The details, the transcript and a search's results get their height only with the content. */
    const restoreOnceSearched = () => {
      if (app.searching) setTimeout(restoreOnceSearched, 50);
      else if (!hasMoved && (place.scrolls || state.view === "transcript")) restoreScroll();
    };
  }

  if (settings.live) {
    watchRun(settings, (run) => (keepStep(), app.replaceRun(run, isWatching())), badge);
    poll(() => (state.follow ? "../live?cursor=now" : ""), followLatest);
  } else if (opened.root.data.state === "running") {
    reloadSoon(opened, () => (keepStep(), savePlace(true)));
  }
}

openRunPage();
