// Puts the index together, and owns its filter.
/** @import { Filter, Group, Row, Settings } from "../types.js" */
import { fragmentFields, isForOthers, remember, themeButton } from "../shared/controls.js";
import { blockText, el, fill, refill } from "../shared/dom.js";
import { plural, whole } from "../shared/format.js";
import { parseExact } from "../shared/json.js";
import { virtualList } from "../shared/list.js";
import { liveBadge, poll, startClocks } from "../shared/live.js";
import { chartsOf } from "./charts.js";
import { filterBar } from "./filters.js";
import { parseQuery } from "./query.js";
import { groupedRows, keepRow, matchingRows, readRows, sessionsOf, sortedRows } from "./runs.js";
import { columnHeads, runRow, sessionRow } from "./table.js";

/** @type {Filter} */
const NO_FILTER = { q: "", status: "", signal: "", time: "", sort: "", group: "" };
const NEWEST_FIRST = "-time";
const MANY_RUNS = 5000;
const TYPING_PAUSE_MS = 150;

/** @returns {Filter} */
function filterInFragment() {
  const fields = fragmentFields();
  return /** @type {any} */ (
    Object.fromEntries(Object.keys(NO_FILTER).map((name) => [name, fields.get(name) ?? ""]))
  );
}

function openIndex() {
  /** @type {Settings} */
  const settings = JSON.parse(blockText("settings"));
  const { runs, lost } = readRows(
    document.getElementById("rows")?.firstChild?.nodeValue ?? "",
    settings.columns,
  );
  const filter = filterInFragment();
  const place = history.state ?? {};
  // With no run yet, "Follow latest" comes back here and waits for the first.
  const waiting = settings.live && fragmentFields().has("follow");
  /** @type {Set<string>} */
  const closed = place.closed ?? new Set();
  let all = /** @type {Row[]} */ ([]);
  /** @type {Map<string, Row[]> | undefined} */
  let sessions;
  let sessionsAreStale = true;
  function currentSessions() {
    if (sessionsAreStale || !sessions) [sessions, sessionsAreStale] = [sessionsOf(all), false];
    return sessions;
  }
  let chartTimer = 0;
  let listed = /** @type {(Row | Group)[]} */ ([]);

  const bar = filterBar(settings, filter, change);
  const [count, charts, heads, nothing] = [
    el("span", { class: "muted grow", role: "status" }),
    el("div", "charts"),
    el("div", "run heads"),
    el("p", "empty"),
  ];
  const scroller = el("main", { class: "scroller rows", "aria-label": "Runs" });
  const narrow = matchMedia("(width < 820px)");
  const rowHeight = () => (narrow.matches ? 72 : 34);
  const list = virtualList(scroller, rowHeight, listRow, (row) => row.id);
  const badge = liveBadge();
  const live = settings.live && [
    badge,
    el("a", { class: "toggle", href: "latest#follow" }, waiting ? "Following latest" : "Follow latest"),
  ];

  /** @param {Row | Group} row @param {number} position */
  function listRow(row, position) {
    const toggle = () => (closed.delete(row.id) || closed.add(row.id), render());
    const turns = sessions?.get(row.sessionId ?? "") ?? [];
    const element =
      "runs" in row
        ? sessionRow(row, settings, !closed.has(row.id), toggle)
        : runRow(row, settings, turns, !!filter.group);
    element.dataset.position = String(position);
    return element;
  }

  function takeRows() {
    all = [...runs.values()].sort((one, other) => other.startedAt - one.startedAt);
    sessionsAreStale = true;
    render();
  }

  function render() {
    const matching = matchingRows(all, filter, Date.now());
    const statuses = filter.status.split(".");
    const rows = filter.status ? matching.filter((row) => statuses.includes(row.outcome)) : matching;
    const sort = filter.sort || NEWEST_FIRST;
    listed = filter.group
      ? groupedRows(rows, currentSessions(), sort, closed)
      : sort === NEWEST_FIRST
        ? rows
        : sortedRows(rows, sort);
    const clear = el(
      "button",
      { class: "link", onclick: () => change({ ...NO_FILTER, sort: filter.sort, group: filter.group }) },
      "Clear filters",
    );
    fill(
      count,
      rows.length < all.length
        ? [`${whole(rows.length)} of ${plural(all.length, "run")} · `, clear]
        : plural(all.length, "run"),
    );
    nothing.hidden = rows.length > 0;
    nothing.textContent = all.length
      ? (parseQuery(filter.q).problem ?? "No run matches.")
      : "No runs yet. They appear here once an agent has been traced.";
    bar.render(matching);
    refill(
      heads,
      columnHeads(settings, sort, (chosen) => change({ sort: chosen === NEWEST_FIRST ? "" : chosen })),
    );
    if (all.length < MANY_RUNS) return renderCharts(rows);
    // Among many runs the list comes first, and the rest once the reader stops typing.
    if (!charts.firstChild)
      fill(
        charts,
        chartsOf([], settings, () => {}),
      );
    list.show(listed);
    clearTimeout(chartTimer);
    chartTimer = setTimeout(renderCharts, TYPING_PAUSE_MS, rows);
  }

  /**
   * What needs every row parsed: the charts, the Meta menu, and each run's turn in its session.
   * @param {Row[]} rows
   */
  function renderCharts(rows) {
    currentSessions();
    bar.renderMeta(rows);
    refill(
      charts,
      chartsOf(rows, settings, (time) => change({ time })),
    );
    list.show(listed);
  }

  /** @param {Partial<Filter>} patch */
  function change(patch) {
    remember({ ...Object.assign(filter, patch) }, null);
    scroller.scrollTop = 0;
    render();
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const { key } = event;
    const target = /** @type {HTMLElement} */ (event.target);
    if (isForOthers(event) && !(target === bar.input && key === "ArrowDown")) return;
    const at = Number(target.dataset.position ?? -1);
    const next = {
      ArrowDown: at + 1,
      j: at + 1,
      ArrowUp: at - 1,
      k: at - 1,
      Home: 0,
      End: listed.length - 1,
    }[key];
    if (key === "/") bar.input.select();
    else if (next !== undefined) list.reveal(Math.max(Math.min(next, listed.length - 1), 0))?.focus();
    else return;
    event.preventDefault();
  }

  function watch() {
    let cursor = "";
    /** @param {string} text */
    function received(text) {
      const news = parseExact(text);
      cursor = news.cursor;
      if (waiting && news.newest) location.replace("latest");
      if (news.reset) runs.clear();
      for (const row of news.rows) if (row.id) keepRow(runs, row);
      if (news.reset || news.rows.length) takeRows();
    }
    poll(() => `live?cursor=${encodeURIComponent(cursor)}`, received, badge);
    startClocks();
  }

  const top = el("header", "line top", el("h1", "", "Agent runs"), count, live, themeButton());
  const loss =
    lost &&
    el("div", "notice warn", `${plural(lost, "span")} could not be written, and the figures leave them out.`);
  document.getElementById("fallback")?.remove();
  document.body.prepend(el("div", "app", top, loss, charts, bar.element, heads, nothing, scroller));
  takeRows();
  scroller.scrollTop = place.scroll ?? 0;
  addEventListener("keydown", onKey);
  addEventListener("hashchange", () => change(filterInFragment()));
  addEventListener("beforeunload", () =>
    remember({ ...filter }, { scroll: scroller.scrollTop, closed }, { leaving: true }),
  );
  narrow.addEventListener("change", render);
  if (settings.live) watch();
}

// The rows come after this script, so that more can be added to the end of the file.
addEventListener("DOMContentLoaded", openIndex);
