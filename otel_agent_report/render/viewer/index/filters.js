// The controls that choose which runs are listed.
/** @import { Filter, Row, Settings } from "../types.js" */
import { icon, searchBox, toggleButton } from "../shared/controls.js";
import { el, fill, refill } from "../shared/dom.js";
import { moment, oneLine, whole } from "../shared/format.js";
import { asText } from "../shared/json.js";
import { metaField, metaValues, OUTCOMES, termFor } from "./query.js";
import { isDay, PERIODS, timeRange } from "./runs.js";

const MAX_META_NAMES = 50;
const MAX_META_VALUES = 100;

/** @param {Settings} settings @param {Filter} filter @param {(patch: Partial<Filter>) => void} change */
export function filterBar(settings, filter, change) {
  const search = searchBox("Search runs", "Search, or filter: tenant=acme* cost_usd>0.5", (q) =>
    change({ q }),
  );
  /** @param {string} label @param {(value: string) => void} chosen */
  function menu(label, chosen) {
    const select = el("select", { "aria-label": label });
    select.onchange = () => chosen(select.value);
    return select;
  }
  const time = menu("Time", (value) => change({ time: value }));
  const day = el("input", {
    type: "date",
    class: "toggle",
    "aria-label": "Day",
    title: "Keep one day's runs",
  });
  day.onchange = () => change({ time: day.value });
  const signal = menu("Signal", (value) => change({ signal: value }));
  const meta = menu("Meta", (term) => change({ q: `${filter.q} ${term}`.trim() }));
  const [statuses, grouping] = [
    el("div", { class: "line statuses", role: "group", "aria-label": "Status" }),
    el("div", "line grouping"),
  ];

  /** @param {Row[]} rows those that pass all but the status */
  function render(rows) {
    if (search.input.value !== filter.q) search.input.value = filter.q;
    const chosenDay = isDay(filter.time) ? filter.time : "";
    if (day.value !== chosenDay) day.value = chosenDay;
    day.classList.toggle("set", !!chosenDay);
    const periods = Object.entries(PERIODS).map(([name, [label]]) => [name, label]);
    const range = timeRange(filter.time, 0);
    if (chosenDay) periods.push([chosenDay, "One day"]);
    else if (Number.isFinite(range[1]))
      periods.push([filter.time, range.map((end) => moment(end)).join(" – ")]);
    setOptions(time, [["", "All time"], ...periods], filter.time);
    setOptions(
      signal,
      [["", "Any signal"], ...Object.entries(settings.signals).map(([name, labels]) => [name, labels[1]])],
      filter.signal,
    );
    refill(statuses, statusButtons(rows, filter, change));
    refill(
      grouping,
      toggleButton("Group by session", !!filter.group, () =>
        change({ group: filter.group ? "" : "session" }),
      ),
    );
  }

  /** @param {Row[]} rows those that are listed */
  function renderMeta(rows) {
    const options = metaOptions(rows);
    setOptions(meta, [["", "Meta"], ...options], "");
    meta.hidden = !options.length;
  }
  return {
    element: el(
      "div",
      "line toolbar",
      search.element,
      el("div", "line choices", statuses, time, day, signal, meta, grouping),
    ),
    input: search.input,
    render,
    renderMeta,
  };
}

/**
 * Options that are the same stay, so that an open menu survives a live update. One with no value is a note.
 * @param {HTMLSelectElement} select @param {string[][]} options @param {string} value
 */
function setOptions(select, options, value) {
  const held = [...select.options].map((option) => option.value);
  if (held.join() !== options.map(([name]) => name).join())
    fill(
      select,
      options.map(([name, label], at) =>
        Object.assign(new Option(label, name), { disabled: at > 0 && !name }),
      ),
    );
  if (select.value !== value) select.value = value;
  select.className = value && "set";
}

/**
 * The most frequent values of each meta as terms of a query, and notes on what is left out.
 * @param {Row[]} rows
 */
function metaOptions(rows) {
  /** @type {Map<string, Map<string, number>>} */
  const seen = new Map();
  for (const row of rows) {
    for (const name in row.meta) {
      const counts = seen.get(name) ?? new Map();
      for (const value of metaValues(row, name).map((each) => asText(each)))
        counts.set(value, (counts.get(value) ?? 0) + 1);
      seen.set(name, counts);
    }
  }
  const names = [...seen.keys()].sort();
  const options = names.slice(0, MAX_META_NAMES).flatMap((name) => {
    const byCount = [...(seen.get(name) ?? [])].sort((one, other) => other[1] - one[1]);
    const terms = byCount.slice(0, MAX_META_VALUES).map(([value]) => termFor(metaField(name), value));
    const rest = byCount.length - terms.length;
    const note = rest ? [["", `…and ${whole(rest)} rarer values of ${oneLine(name, 30)}: type one`]] : [];
    return [...terms.sort().map((term) => [term, oneLine(term, 60)]), ...note];
  });
  const rest = names.length - MAX_META_NAMES;
  return rest > 0 ? [...options, ["", `…and ${whole(rest)} more names: type one`]] : options;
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
