// The controls that choose which runs are listed.
/** @import { Filter, Row, Settings } from "../types.js" */
import { icon, searchBox, toggleButton } from "../shared/controls.js";
import { el, fill, refill } from "../shared/dom.js";
import { moment, oneLine, whole } from "../shared/format.js";
import { asText } from "../shared/json.js";
import { OUTCOMES, PERIODS, termFor, timeRange } from "./runs.js";

const META_NAMES = 20;
const META_VALUES = 20;
const META_RUNS = 1000;

/** @param {Settings} settings @param {Filter} filter @param {(patch: Partial<Filter>) => void} change */
export function filterBar(settings, filter, change) {
  const search = searchBox("Search runs", "Search, or filter: model=gpt-4o tenant=acme", (q) =>
    change({ q }),
  );
  /** @param {string} label @param {(value: string) => void} chosen */
  function menu(label, chosen) {
    const select = el("select", { "aria-label": label });
    select.onchange = () => chosen(select.value);
    return select;
  }
  const time = menu("Time", (value) => change({ time: value }));
  const signal = menu("Signal", (value) => change({ signal: value }));
  const meta = menu("Meta", (term) => change({ q: `${filter.q} ${term}`.trim() }));
  const [statuses, grouping] = [
    el("div", { class: "line statuses", role: "group", "aria-label": "Status" }),
    el("div", "line"),
  ];

  /** @param {Row[]} rows those that pass all but the status */
  function render(rows) {
    if (search.input.value !== filter.q) search.input.value = filter.q;
    const periods = Object.entries(PERIODS).map(([name, [label]]) => [name, label]);
    const range = timeRange(filter.time, 0);
    if (Number.isFinite(range[1])) periods.push([filter.time, range.map((end) => moment(end)).join(" – ")]);
    setOptions(time, [["", "All time"], ...periods], filter.time);
    setOptions(
      signal,
      [["", "Any signal"], ...Object.entries(settings.signals).map(([name, labels]) => [name, labels[1]])],
      filter.signal,
    );
    const terms = metaTerms(rows);
    setOptions(meta, [["", "Meta"], ...terms.map((term) => [term, oneLine(term, 60)])], "");
    meta.hidden = !terms.length;
    refill(statuses, statusButtons(rows, filter, change));
    refill(
      grouping,
      toggleButton("Group by session", !!filter.group, () =>
        change({ group: filter.group ? "" : "session" }),
      ),
    );
  }
  return {
    element: el("div", "line toolbar", search.element, statuses, time, signal, meta, grouping),
    input: search.input,
    render,
  };
}

/**
 * Options that are the same stay, so that an open menu survives a live update.
 * @param {HTMLSelectElement} select @param {string[][]} options @param {string} value
 */
function setOptions(select, options, value) {
  const held = [...select.options].map((option) => option.value);
  if (held.join() !== options.map(([name]) => name).join())
    fill(
      select,
      options.map(([name, label]) => new Option(label, name)),
    );
  if (select.value !== value) select.value = value;
  select.className = value && "set";
}

/**
 * The meta of the newest runs, as terms of a query.
 * @param {Row[]} rows
 */
function metaTerms(rows) {
  /** @type {Map<string, Set<string>>} */
  const seen = new Map();
  for (const { meta } of rows.slice(0, META_RUNS)) {
    for (const name in meta) {
      const values = seen.get(name) ?? new Set();
      if (values.size < META_VALUES) seen.set(name, values.add(asText(meta[name])));
    }
  }
  return [...seen]
    .slice(0, META_NAMES)
    .flatMap(([name, values]) => [...values].map((value) => termFor(name, value)))
    .sort();
}

/** @param {Row[]} rows @param {Filter} filter @param {(patch: Partial<Filter>) => void} change */
function statusButtons(rows, filter, change) {
  const chosen = filter.status.split(".").filter(Boolean);
  const counts = new Map();
  for (const { outcome } of rows) counts.set(outcome, (counts.get(outcome) ?? 0) + 1);
  return OUTCOMES.map((outcome) => {
    const on = chosen.includes(outcome);
    const label = [
      el("span", `line toned ${outcome}`, icon(outcome)),
      `${whole(counts.get(outcome) ?? 0)} ${outcome}`,
    ];
    const toggle = () =>
      change({ status: (on ? chosen.filter((each) => each !== outcome) : [...chosen, outcome]).join(".") });
    return (on || counts.has(outcome)) && toggleButton(label, on, toggle);
  });
}
