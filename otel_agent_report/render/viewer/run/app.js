// The run page's one state, and every way in which it changes.
/** @import { App, Run, RunState, Settings } from "../types.js" */
import { searchPattern } from "../shared/search.js";
import { treeRows } from "./rows.js";
import { matchIn, stepFilter } from "./search.js";

const SEARCH_SLICE_MS = 30;

/**
 * @param {Run} first @param {Settings} settings @param {RunState} state
 * @param {(reveal: boolean, isUpdate?: boolean) => void} render called after each change or live update
 * @param {() => void} addHistoryEntry
 * @returns {App & { start(): void, replaceRun(run: Run, reveal: boolean): void }}
 */
export function createApp(first, settings, state, render, addHistoryEntry) {
  let searchTimer = 0;
  const chosenStep = () =>
    app.run.byId.get(state.picked ?? state.kept ?? "") ??
    app.run.byId.get(app.run.root.data.focus ?? "") ??
    app.run.root;

  function layOut() {
    app.rows = treeRows(app.run.steps, { ...state, matches: app.matches, selected: app.selected });
  }

  /**
   * In slices, so that the page answers while a large run is searched.
   * @param {boolean} reveal
   * @param {boolean} [isUpdate] of a live run: the earlier matches stay listed while it is searched again
   */
  function search(reveal, isUpdate) {
    clearTimeout(searchTimer);
    const { run } = app;
    const pattern = (app.pattern = state.query.trim() ? searchPattern(state.query.trim()) : undefined);
    const earlier = [...((isUpdate && app.matches) || [])].flatMap(({ id }) => run.byId.get(id) ?? []);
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
      render(reveal && rendered < 0, isUpdate);
      rendered = until;
    }
    slice();
  }

  /** @type {ReturnType<typeof createApp>} */
  const app = {
    run: first,
    settings,
    state,
    selected: first.root,
    rows: [],
    matches: undefined,
    pattern: undefined,
    searching: false,
    start: () => app.replaceRun(first, true),
    replaceRun(run, reveal) {
      app.run = run;
      app.selected = chosenStep();
      search(reveal, run !== first);
    },
    select({ id }, sheet = true) {
      Object.assign(state, { picked: id, kept: undefined, sheet });
      const step = (app.selected = chosenStep());
      for (let above = step.parent; above; above = above.parent) state.folded.delete(above.id);
      if (!app.rows.some((row) => row.step === step)) {
        if (app.matches && !app.matches.has(step))
          return app.change({ query: "", kinds: [], errorsOnly: false });
        layOut();
      }
      render(true);
    },
    followLink(step) {
      if (step !== app.selected) addHistoryEntry();
      app.select(step);
    },
    selectNext(steps, backwards = false) {
      const ordered = steps.toSorted((one, other) =>
        backwards ? other.index - one.index : one.index - other.index,
      );
      const { index } = app.selected;
      const next =
        ordered.find((step) => (backwards ? step.index < index : step.index > index)) ?? ordered[0];
      if (next) app.select(next);
    },
    change(patch) {
      Object.assign(state, patch);
      if ("query" in patch || "kinds" in patch || "errorsOnly" in patch) return search(true);
      if ("folded" in patch || "plumbing" in patch) layOut();
      render("view" in patch || "plumbing" in patch);
    },
    fold(step, folded) {
      state.folded[folded ? "add" : "delete"](step.id);
      app.change({ folded: state.folded });
    },
  };
  return app;
}
