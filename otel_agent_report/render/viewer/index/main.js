// Puts the index together, and owns its filter.
/** @import { Filter, Group, Row, Settings } from "../types.js" */
import { fragmentFields, isForOthers, remember, themeButton } from "../shared/controls.js";
import { blockText, el, fill, refill } from "../shared/dom.js";
import { literalPattern, plural, whole } from "../shared/format.js";
import { parseExact } from "../shared/json.js";
import { virtualList } from "../shared/list.js";
import { liveBadge, poll, startClocks } from "../shared/live.js";
import { chartsOf } from "./charts.js";
import { contentSearch } from "./content.js";
import { filterBar } from "./filters.js";
import { parseQuery } from "./query.js";
import { duplicatesIn, groupedRows, keepRow, matchingRows, readRows, sessionsOf, sortedRows } from "./runs.js";
import { columnHeads, runRow, sessionRow } from "./table.js";
import { addressWith, showsList, TABS, tabsOf } from "./tabs.js";

const NO_FILTER = { q: "", status: "", signal: "", time: "" };
const VIEW_FIELDS = "sort group tab a b session by against variant case baseline lower".split(" ");
const NEWEST_FIRST = "-time";
const MANY_RUNS = 5000;
const TYPING_PAUSE_MS = 150;

/** @returns {Filter} */
function filterInFragment() {
  const fields = fragmentFields();
  if (!Object.hasOwn(TABS, fields.get("tab") ?? "")) fields.delete("tab");
  const names = [...Object.keys(NO_FILTER), ...VIEW_FIELDS];
  return /** @type {any} */ (Object.fromEntries(names.map((name) => [name, fields.get(name) ?? ""])));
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
  /** @type {Set<Row> | undefined} */
  let duplicates;
  let chartTimer = 0;
  let listed = /** @type {(Row | Group)[]} */ ([]);

  const bar = filterBar(settings, filter, change);
  const tabs = tabsOf(settings, filter, change);
  const content = settings.live ? contentSearch(render) : undefined;
  const [count, charts, heads, nothing, grep] = [
    el("span", { class: "muted grow", role: "status" }),
    el("div", "charts"),
    el("div", "run heads"),
    el("p", "empty"),
    el("div", "line toolbar grep"),
  ];
  const scroller = el("main", { class: "scroller rows", "aria-label": "Runs" });
  const narrow = matchMedia("(width < 820px)");
  const rowHeight = () => (narrow.matches ? 96 : 52);
  const list = virtualList(scroller, rowHeight, listRow, (row) => row.id);
  const badge = liveBadge();
  const live = settings.live && [
    badge,
    el("a", { class: "toggle", href: "latest#follow" }, waiting ? "Following latest" : "Follow latest"),
  ];

  /** @param {Row | Group} row @param {number} position */
  function listRow(row, position) {
    const element = "runs" in row ? sessionRow(row, settings, sessionAction(row)) : listedRun(row);
    element.dataset.position = String(position);
    return element;
  }

  /** @param {Group} group */
  function sessionAction({ id, name }) {
    if (filter.tab === "session") return { href: addressWith(filter, { session: name }) };
    return {
      "aria-expanded": !closed.has(id),
      onclick: () => (closed.delete(id) || closed.add(id), render()),
    };
  }

  /** @param {Row} row */
  function listedRun(row) {
    const match = content?.found[row.id];
    const word =
      match?.line && parseQuery(filter.q).words.find((each) => literalPattern(each).test(match.line ?? ""));
    const turns = sessions?.get(row.sessionId ?? "") ?? [];
    const element = runRow(row, settings, turns, !!filter.group, { ...match, word });
    if (filter.tab !== "diff") return element;
    const first = runs.get(filter.a);
    const [a, b] = first && first.startedAt > row.startedAt ? [row, first] : [first ?? row, first && row];
    element.href = addressWith(filter, a === b ? { a: "" } : { a: a.id, b: b?.id ?? "" });
    element.ariaCurrent = row.id === filter.a ? "true" : null;
    return element;
  }

  function takeRows() {
    all = [...runs.values()].sort((one, other) => other.startedAt - one.startedAt);
    [sessionsAreStale, duplicates] = [true, undefined];
    render();
  }

  /** @param {Row[]} rows @param {string} sort */
  function listedOf(rows, sort) {
    if (filter.tab === "session")
      return groupedRows(rows, currentSessions(), sort, closed).filter((row) => "runs" in row);
    if (filter.group) return groupedRows(rows, currentSessions(), sort, closed);
    return sort === NEWEST_FIRST ? rows : sortedRows(rows, sort);
  }

  /** @param {Row[]} rows */
  function whyEmpty(rows) {
    if (!all.length) return "No runs yet. They appear here once an agent has been traced.";
    if (rows.length) return "None of these runs has a session id.";
    return (
      parseQuery(filter.q, content?.found).problem ??
      (content?.isSearching ? "Searching…" : "No run matches.")
    );
  }

  function render() {
    content?.setQuery(filter.q);
    const matching = matchingRows(all, filter, Date.now(), content?.found);
    const statuses = filter.status.split(".");
    const rows = filter.status ? matching.filter((row) => statuses.includes(row.outcome)) : matching;
    const sort = filter.sort || NEWEST_FIRST;
    listed = showsList(filter) ? listedOf(rows, sort) : [];
    const clear = el("button", { class: "link", onclick: () => change(NO_FILTER) }, "Clear filters");
    fill(
      count,
      rows.length < all.length
        ? [`${whole(rows.length)} of ${plural(all.length, "run")} · `, clear]
        : plural(all.length, "run"),
      content?.isSearching && " · searching…",
    );
    app.dataset.shows = showsList(filter)
      ? filter.tab || "runs"
      : filter.a || filter.session
        ? "pick"
        : "answer";
    nothing.hidden = listed.length > 0 || !showsList(filter);
    nothing.textContent = whyEmpty(rows);
    bar.render(matching);
    tabs.render(rows);
    refill(grep, !filter.tab && tabs.grepOffer());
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
    duplicates ??= duplicatesIn(all);
    const counted = rows.filter((row) => !duplicates?.has(row));
    currentSessions();
    bar.renderMeta(rows);
    refill(
      charts,
      chartsOf(counted, settings, (time) => change({ time }), rows.length - counted.length),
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
      const hasChanged = news.reset || news.rows.length;
      if (cursor && hasChanged) (tabs.markStale(), content?.refresh());
      cursor = news.cursor;
      if (waiting && news.newest) location.replace("latest");
      if (news.reset) runs.clear();
      for (const row of news.rows) if (row.id) keepRow(runs, row);
      if (hasChanged) takeRows();
    }
    poll(() => `live?cursor=${encodeURIComponent(cursor)}`, received, badge);
    startClocks();
  }

  const top = el("header", "line top", el("h1", "", "Agent runs"), tabs.nav, count, live, themeButton());
  const loss =
    lost &&
    el("div", "notice warn", `${plural(lost, "span")} could not be written, and the figures leave them out.`);
  document.getElementById("fallback")?.remove();
  const parts = [top, loss, bar.element, grep, tabs.options, charts, heads, nothing, scroller, tabs.panel];
  const app = el("div", "app", parts);
  document.body.prepend(app);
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
