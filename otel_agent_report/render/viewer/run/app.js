// The run page's one state, and every way in which it changes.
/** @import { Run, RunState, Step, TreeRow } from "../types.js" */
import { searchPattern } from "../shared/search.js";
import { treeRows } from "./rows.js";
import { matchIn, stepFilter } from "./search.js";

const SEARCH_SLICE_MS = 30;

let searchTimer = 0;

export const app = {
  run: /** @type {Run} */ ({}),
  selected: /** @type {Step} */ ({}),
  /** @type {RunState} */
  state: {
    view: "tree",
    query: "",
    kinds: [],
    errorsOnly: false,
    plumbing: false,
    folded: new Set(),
    sheet: false,
    follow: false,
  },
  /** What the reader opened or closed, by key. @type {Map<string, boolean | number | string>} */
  opened: new Map(),
  /** @type {TreeRow[]} */
  rows: [],
  /** The steps that pass the search and the filters, while there are any of those. @type {Set<Step> | undefined} */
  matches: undefined,
  /** @type {RegExp | undefined} */
  pattern: undefined,
  searching: false,
  /** main.js supplies these two. @type {(reveal: boolean, isUpdate?: boolean) => void} */
  render() {},
  addHistoryEntry() {},
};

/** @param {string | undefined} id */
export const stepById = (id) => app.run.byId.get(id ?? "");

const chosenStep = () =>
  stepById(app.state.picked ?? app.state.kept) ?? stepById(app.run.root.data.focus) ?? app.run.root;

function layOut() {
  app.rows = treeRows(app.run.steps, { ...app.state, matches: app.matches, selected: app.selected });
}

/**
 * Works in slices, so that the page answers while a large run is searched.
 * @param {boolean} reveal
 * @param {boolean} [isUpdate] of a live run: the earlier matches stay listed while it is searched again
 */
function searchRun(reveal, isUpdate) {
  clearTimeout(searchTimer);
  const { run, state } = app;
  const pattern = (app.pattern = state.query.trim() ? searchPattern(state.query.trim()) : undefined);
  const earlier = [...((isUpdate && app.matches) || [])].flatMap(({ id }) => stepById(id) ?? []);
  const isFiltered = pattern || state.errorsOnly || state.kinds.length;
  const matches = (app.matches = isFiltered ? new Set(earlier) : undefined);
  let next = matches ? 0 : run.steps.length;
  let rendered = -Infinity;
  const passesFilters = stepFilter(run, state);
  function slice() {
    const until = performance.now() + SEARCH_SLICE_MS;
    for (; next < run.steps.length && (!pattern || performance.now() < until); next++) {
      const step = run.steps[next];
      const passes = passesFilters(step);
      if (passes && pattern && !run.load(step)) break;
      matches?.[passes && (!pattern || matchIn(run, step, pattern)) ? "add" : "delete"](step);
    }
    app.searching = next < run.steps.length;
    if (app.searching) searchTimer = setTimeout(slice);
    if (app.searching && until - rendered < 300) return;
    layOut();
    app.render(reveal && rendered < 0, isUpdate);
    rendered = until;
  }
  slice();
}

/** @param {Run} run @param {boolean} reveal @param {boolean} [isUpdate] */
export function showRun(run, reveal, isUpdate) {
  app.run = run;
  app.selected = chosenStep();
  searchRun(reveal, isUpdate);
}

/** @param {Partial<RunState>} patch */
export function changeState(patch) {
  Object.assign(app.state, patch);
  if ("query" in patch || "kinds" in patch || "errorsOnly" in patch) return searchRun(true);
  if ("folded" in patch || "plumbing" in patch) layOut();
  app.render("view" in patch || "plumbing" in patch);
}

/**
 * With no id, the run's focus is selected. The details open at phone width, unless `sheet` is false.
 * @param {string | undefined} id
 */
export function selectStep(id, sheet = true) {
  Object.assign(app.state, { picked: id, kept: undefined, sheet });
  const step = (app.selected = chosenStep());
  for (let above = step.parent; above; above = above.parent) app.state.folded.delete(above.id);
  if (!app.rows.some((row) => row.step === step)) {
    if (app.matches && !app.matches.has(step))
      return changeState({ query: "", kinds: [], errorsOnly: false });
    layOut();
  }
  app.render(true);
}

/**
 * Select the first of these after the selected one, or before it, going round.
 * @param {Iterable<Step>} steps
 */
export function selectNext(steps, backwards = false) {
  const direction = backwards ? -1 : 1;
  const ordered = [...steps].sort((one, other) => direction * (one.index - other.index));
  const next = ordered.find((step) => direction * (step.index - app.selected.index) > 0) ?? ordered[0];
  if (next) selectStep(next.id);
}

/** @param {string} id @param {boolean} isFolded */
export function foldStep(id, isFolded) {
  app.state.folded[isFolded ? "add" : "delete"](id);
  changeState({ folded: app.state.folded });
}
