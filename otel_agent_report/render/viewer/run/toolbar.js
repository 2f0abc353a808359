// The tabs of the views, the search and the filters.
import { iconButton, searchBox, toggleButton, toggled } from "../shared/controls.js";
import { el, refill } from "../shared/dom.js";
import { whole } from "../shared/format.js";
import { app, changeState } from "./app.js";
import { KIND_FILTERS } from "./search.js";

export const VIEW_LABELS = { tree: "Tree", transcript: "Transcript", graph: "Graph", context: "Context" };

export function toolbarOf() {
  const search = searchBox("Search steps", "Search names and content", (query) => changeState({ query }));
  const count = search.element.appendChild(el("span.small", { role: "status" }));
  const tabs = el("div.tabs", { role: "tablist", "aria-label": "Views" });
  const filters = el("div.line.toolbar.filters");

  function render() {
    const { state, matches } = app;
    refill(tabs, Object.entries(VIEW_LABELS).map(viewTab));
    if (search.input.value !== state.query) search.input.value = state.query;
    count.textContent = matches ? `${whole(matches.size)} found${app.searching ? "…" : ""}` : "";
    filters.hidden = state.view !== "tree";
    refill(filters, filterButtons());
  }
  return { element: [el("div.line.toolbar", tabs, search.element), filters], input: search.input, render };
}

/** @param {[string, string]} entry */
function viewTab([view, label]) {
  const onclick = () => changeState({ view, sheet: false });
  return el("button", { role: "tab", "aria-selected": view === app.state.view, onclick }, label);
}

function filterButtons() {
  const { state, run } = app;
  const kinds = Object.entries(KIND_FILTERS).map(([kind, label]) =>
    toggleButton(label, state.kinds.includes(kind), () => changeState({ kinds: toggled(state.kinds, kind) })),
  );
  const plumbing = () => changeState({ plumbing: !state.plumbing });
  const hint = "Show the framework's own steps";
  const foldAll = () =>
    changeState({
      folded: new Set(app.run.steps.flatMap(({ parent }) => (parent?.parent ? parent.id : []))),
    });
  return [
    kinds,
    toggleButton("Errors", state.errorsOnly, () => changeState({ errorsOnly: !state.errorsOnly })),
    el("span.grow"),
    run.plumbing && toggleButton(`Plumbing ${whole(run.plumbing)}`, state.plumbing, plumbing, hint),
    iconButton("fold", "Fold all", foldAll),
    iconButton("unfold", "Unfold all", () => changeState({ folded: new Set() })),
  ];
}
