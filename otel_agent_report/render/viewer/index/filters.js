// The controls that choose which runs are listed.
/** @import { Filter, Row } from "../types.js" */
import { icon, searchBox, toggleButton, toggled } from "../shared/controls.js";
import { el, refill } from "../shared/dom.js";
import { moment, oneLine, whole } from "../shared/format.js";
import { settings } from "../shared/settings.js";
import { metaField, OUTCOMES, termFor } from "./query.js";
import { isDay, metaCounts, PERIODS, timeRange } from "./runs.js";

const MAX_META_NAMES = 50;
const MAX_META_VALUES = 100;

/** @param {Filter} filter @param {(patch: Partial<Filter>) => void} change */
export function filterBar(filter, change) {
  const placeholder = "Search, or filter: tenant=acme* cost_usd>0.5";
  const search = searchBox("Search runs", placeholder, (q) => change({ q }));
  /** @param {string} label @param {(value: string) => void} chosen */
  function menu(label, chosen) {
    const select = el("select", { "aria-label": label });
    select.onchange = () => chosen(select.value);
    return select;
  }
  const time = menu("Time", (value) => change({ time: value }));
  const day = el("input.toggle", { type: "date", "aria-label": "Day", title: "Keep one day's runs" });
  day.onchange = () => change({ time: day.value });
  const signal = menu("Signal", (value) => change({ signal: value }));
  const meta = menu("Meta", (term) => change({ q: `${filter.q} ${term}`.trim() }));
  const statuses = el("div.line.statuses", { role: "group", "aria-label": "Status" });
  const grouping = toggleButton("Group by session", false, () =>
    change({ group: filter.group ? "" : "session" }),
  );
  const signals = Object.entries(settings.signals).map(([name, labels]) => [name, labels[1]]);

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
    setOptions(signal, [["", "Any signal"], ...signals], filter.signal);
    refill(statuses, statusButtons(rows, filter, change));
    grouping.ariaPressed = String(!!filter.group);
  }

  /** @param {Row[]} rows those that are listed */
  function renderMeta(rows) {
    const options = metaOptions(rows);
    setOptions(meta, [["", "Meta"], ...options], "");
    meta.hidden = !options.length;
  }
  const choices = el(
    "div.line.choices",
    statuses,
    time,
    day,
    signal,
    meta,
    el("div.line.grouping", grouping),
  );
  return {
    element: el("div.line.toolbar", search.element, choices),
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
  if (held.join() !== options.map(([name]) => name).join()) {
    select.replaceChildren(...options.map(([name, label]) => new Option(label, name)));
    for (const option of select.options) option.disabled = option.index > 0 && !option.value;
  }
  if (select.value !== value) select.value = value;
  select.className = value && "set";
}

/**
 * The most frequent values of each meta as terms of a query, and notes on what is left out.
 * @param {Row[]} rows
 */
function metaOptions(rows) {
  const seen = metaCounts(rows);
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
  const byOutcome = Map.groupBy(rows, (row) => row.outcome);
  return OUTCOMES.map((outcome) => {
    const [on, count] = [chosen.includes(outcome), byOutcome.get(outcome)?.length ?? 0];
    const label = [el(`span.line.toned.${outcome}`, icon(outcome)), `${whole(count)} ${outcome}`];
    const toggle = () => change({ status: toggled(chosen, outcome).join(".") });
    return (on || count) && toggleButton(label, on, toggle);
  });
}
