// The tabs of the views, the search and the filters.
/** @import { App } from "../types.js" */
import { iconButton, searchBox, toggleButton } from "../shared/controls.js";
import { el, refill } from "../shared/dom.js";
import { whole } from "../shared/format.js";
import { KIND_FILTERS } from "./search.js";

export const VIEW_LABELS = { tree: "Tree", transcript: "Transcript", graph: "Graph", context: "Context" };

/** @param {App} app */
export function toolbarOf(app) {
  const search = searchBox("Search steps", "Search names and content", (query) => app.change({ query }));
  const count = search.element.appendChild(el("span", { class: "small", role: "status" }));
  const tabs = el("div", { class: "tabs", role: "tablist", "aria-label": "Views" });
  const filters = el("div", "line toolbar filters");

  function render() {
    const { state, matches } = app;
    /** @param {[string, string]} entry */
    const tab = ([view, label]) =>
      el(
        "button",
        {
          role: "tab",
          "aria-selected": view === state.view,
          onclick: () => app.change({ view, sheet: false }),
        },
        label,
      );
    refill(tabs, Object.entries(VIEW_LABELS).map(tab));
    if (search.input.value !== state.query) search.input.value = state.query;
    count.textContent = matches ? `${whole(matches.size)} found${app.searching ? "…" : ""}` : "";
    filters.hidden = state.view !== "tree";
    refill(filters, filterButtons(app));
  }
  return { element: [el("div", "line toolbar", tabs, search.element), filters], input: search.input, render };
}

/** @param {App} app */
function filterButtons(app) {
  const { state, run } = app;
  const kinds = Object.entries(KIND_FILTERS).map(([kind, label]) => {
    const on = state.kinds.includes(kind);
    return toggleButton(label, on, () =>
      app.change({ kinds: on ? state.kinds.filter((each) => each !== kind) : [...state.kinds, kind] }),
    );
  });
  const plumbing = () => app.change({ plumbing: !state.plumbing });
  const foldAll = () =>
    app.change({ folded: new Set(app.run.steps.flatMap(({ parent }) => (parent?.parent ? parent.id : []))) });
  return [
    kinds,
    toggleButton("Errors", state.errorsOnly, () => app.change({ errorsOnly: !state.errorsOnly })),
    el("span", "grow"),
    run.plumbing &&
      toggleButton(
        `Plumbing ${whole(run.plumbing)}`,
        state.plumbing,
        plumbing,
        "Show the framework's own steps",
      ),
    iconButton("fold", "Fold all", foldAll),
    iconButton("unfold", "Unfold all", () => app.change({ folded: new Set() })),
  ];
}
