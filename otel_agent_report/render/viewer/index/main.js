// Puts the index together, and owns its filter.
/** @import { Filter, Group, Place, Row } from "../types.js" */
import { fragmentFields, isForOthers, queryOf, remember, themeButton } from "../shared/controls.js";
import { blockText, el, fill, refill } from "../shared/dom.js";
import { plural, whole } from "../shared/format.js";
import { parseExact } from "../shared/json.js";
import { virtualList } from "../shared/list.js";
import { liveBadge, poll, startClocks } from "../shared/live.js";
import { placeIn, scrollByKey } from "../shared/place.js";
import { searchPattern } from "../shared/search.js";
import { settings } from "../shared/settings.js";
import { chartsOf } from "./charts.js";
import { contentSearch } from "./content.js";
import { filterBar } from "./filters.js";
import { fieldWarning, parseQuery } from "./query.js";
import { groupedRows, keepRow, matchingRows, readRows, sessionsOf, sortedRows } from "./runs.js";
import { columnHeads, runRow, sessionRow } from "./table.js";
import { addressWith, listFilters, showsList, TABS, tabsOf } from "./tabs.js";

const NO_FILTER = { q: "", status: "", signal: "", time: "" };
const VIEW_FIELDS = "sort group tab a b session by against variant case baseline lower margin".split(" ");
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
  Object.assign(settings, JSON.parse(blockText("settings")));
  const lines = document.getElementById("rows")?.firstChild?.nodeValue ?? "";
  const { runs, lost } = readRows(lines, settings.columns);
  const filter = filterInFragment();
  const saved = history.state ?? {};
  // With no run yet, "Follow latest" comes back here and waits for the first.
  const waiting = settings.live && fragmentFields().has("follow");
  /** @type {Set<string>} */
  const closed = saved.closed ?? new Set();
  /** Where the reader was in each list and each answer. @type {Map<string, Place>} */
  const places = saved.places ?? new Map();
  const listName = () => `${filter.tab === "session"} ${listFilters(filter)}`;
  let all = /** @type {Row[]} */ ([]);
  /** Finding them parses every row, so it is put off until they are needed. @type {Map<string, Row[]>} */
  let sessions = new Map();
  let chartTimer = 0;
  let listed = /** @type {(Row | Group)[]} */ ([]);

  const sortBy = (/** @type {string} */ sort) => change({ sort: sort === NEWEST_FIRST ? "" : sort });
  const keepTime = (/** @type {string} */ time) => change({ time });
  const bar = filterBar(filter, change);
  const tabs = tabsOf(filter, change, places);
  const content = settings.live ? contentSearch(update) : undefined;
  const count = el("span.muted.grow", { role: "status" });
  const [charts, heads, nothing] = [el("div.charts"), el("div.run.heads"), el("p.empty")];
  const [warning, grep] = [el("p.toolbar.toned.warn", { role: "note" }), el("div.line.toolbar.grep")];
  const scroller = el("main.scroller.rows", { "aria-label": "Runs" });
  const narrow = matchMedia("(width < 820px)");
  const rowHeight = () => (narrow.matches ? 96 : 52);
  const list = virtualList(scroller, rowHeight, listRow, (row) => row.id);
  const badge = liveBadge();
  const live = settings.live && [
    badge,
    el("a.toggle", { href: "latest#follow" }, waiting ? "Following latest" : "Follow latest"),
  ];

  /** @param {Row | Group} row */
  function listRow(row) {
    return "runs" in row ? sessionRow(row, sessionAction(row)) : listedRun(row);
  }

  /** @param {Group} group */
  function sessionAction({ id, name }) {
    if (filter.tab === "session") return { href: addressWith(filter, { session: name }) };
    return {
      "aria-expanded": !closed.has(id),
      onclick: () => (closed.delete(id) || closed.add(id), update()),
    };
  }

  /** @param {Row} row */
  function listedRun(row) {
    const match = content?.found[row.id];
    const word =
      match?.line && parseQuery(filter.q).words.find((each) => searchPattern(each).test(match.line ?? ""));
    const turns = sessions.get(row.sessionId ?? "") ?? [];
    const element = runRow(row, turns, filter, { ...match, word });
    if (filter.tab !== "diff") return element;
    const first = runs.get(filter.a);
    const [a, b] = first && first.startedAt > row.startedAt ? [row, first] : [first ?? row, first && row];
    element.href = addressWith(filter, a === b ? { a: "" } : { a: a.id, b: b?.id ?? "" });
    element.ariaCurrent = row.id === filter.a ? "true" : null;
    return element;
  }

  function sortRows() {
    all = [...runs.values()].filter(({ outcome }) => outcome !== "duplicate");
    all.sort((one, other) => other.startedAt - one.startedAt);
  }

  /** @param {Row[]} rows @param {string} sort */
  function listedOf(rows, sort) {
    if (filter.tab !== "session" && !filter.group)
      return sort === NEWEST_FIRST ? rows : sortedRows(rows, sort);
    const grouped = groupedRows(rows, (sessions = sessionsOf(all)), sort, closed);
    return filter.tab === "session" ? grouped.filter((row) => "runs" in row) : grouped;
  }

  /** @param {Row[]} rows */
  function whyEmpty(rows) {
    if (!all.length) return "No runs yet. They appear here once an agent has been traced.";
    if (rows.length) return "None of these runs has a session id.";
    const problem = parseQuery(filter.q, content?.found).problem ?? content?.problem;
    return problem ?? (content?.isSearching ? "Searching…" : "No run matches.");
  }

  function currentPlace() {
    const focused = scroller.querySelector(":focus")?.getAttribute("data-key");
    return placeIn(scroller, filter.a || focused || undefined);
  }

  /** Show a change that leaves the reader in the same list. */
  function update() {
    render(currentPlace());
  }

  /** @param {Place} [place] */
  function render(place) {
    content?.setQuery(filter.q);
    const matching = matchingRows(all, filter, Date.now(), content?.found);
    const statuses = filter.status.split(".");
    const rows = filter.status ? matching.filter((row) => statuses.includes(row.outcome)) : matching;
    const sort = filter.sort || NEWEST_FIRST;
    listed = showsList(filter) ? listedOf(rows, sort) : [];
    const clear = el("button.link", { onclick: () => change(NO_FILTER) }, "Clear filters");
    warning.textContent = fieldWarning(filter.q, all) ?? "";
    warning.hidden = !warning.textContent;
    fill(
      count,
      rows.length < all.length
        ? [`${whole(rows.length)} of ${plural(all.length, "run")} · `, clear]
        : plural(all.length, "run"),
      content?.problem
        ? el("span.toned.warn", { title: content.problem }, " · content not searched")
        : content?.isSearching && " · searching…",
    );
    const answer = filter.a || filter.session ? "pick" : "answer";
    app.dataset.shows = showsList(filter) ? filter.tab || "runs" : answer;
    nothing.hidden = listed.length > 0 || !showsList(filter);
    nothing.textContent = whyEmpty(rows);
    bar.render(matching);
    tabs.render(rows);
    refill(grep, !filter.tab && tabs.grepOffer());
    refill(heads, columnHeads(sort, sortBy));
    if (all.length < MANY_RUNS) return renderCharts(rows, place);
    // Among many runs the list comes first, and the rest once the reader stops typing.
    if (!charts.firstChild) fill(charts, chartsOf([], keepTime));
    list.show(listed, place);
    clearTimeout(chartTimer);
    chartTimer = setTimeout(() => renderCharts(rows, currentPlace()), TYPING_PAUSE_MS);
  }

  /**
   * The parts that need every row parsed: the charts, the Meta menu, and each run's turn in its session.
   * @param {Row[]} rows @param {Place} [place]
   */
  function renderCharts(rows, place) {
    // As in the commands' figures, a replay counts only if it went live or a condition names replays.
    const counted = parseQuery(filter.q).fields.includes("replay_of")
      ? rows
      : rows.filter((row) => !row.replayOf || row.wentLive);
    const others = Object.entries({ duplicate: runs.size - all.length, replay: rows.length - counted.length })
      .filter(([, number]) => number)
      .map(([noun, number]) => plural(number, noun));
    sessions = sessionsOf(all);
    bar.renderMeta(rows);
    refill(charts, chartsOf(counted, keepTime, others.join(" and ")));
    list.show(listed, place);
  }

  function notePlaces() {
    const place = currentPlace();
    if (place) places.set(listName(), place);
    tabs.notePlace();
  }

  /** Back undoes each change, other than typing. @param {Partial<Filter>} patch */
  function change(patch) {
    notePlaces();
    const isNew = queryOf({ ...filter }) !== queryOf({ ...Object.assign(filter, patch) });
    remember({ ...filter }, null, { push: isNew && document.activeElement !== bar.input });
    scroller.scrollTop = 0;
    render();
  }

  /** After a link within the page, or Back or Forward. */
  function followAddress() {
    notePlaces();
    remember({ ...Object.assign(filter, filterInFragment()) }, null);
    const place = places.get(listName());
    if (!place) scroller.scrollTop = 0;
    render(place);
  }

  /** @param {KeyboardEvent} event */
  function onKey(event) {
    const { key } = event;
    const target = /** @type {HTMLElement} */ (event.target);
    if (isForOthers(event) && !(target === bar.input && key === "ArrowDown")) return;
    const at = target.dataset.key ? list.positionOf(target.dataset.key) : -1;
    const last = listed.length - 1;
    const next = { ArrowDown: at + 1, j: at + 1, ArrowUp: at - 1, k: at - 1, Home: 0, End: last }[key];
    if (key === "/") bar.input.select();
    else if (next !== undefined && listed.length) list.reveal(Math.max(Math.min(next, last), 0))?.focus();
    else if (!scrollByKey(tabs.scroller() ?? scroller, event)) return;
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
      if (hasChanged) (sortRows(), update());
    }
    poll(() => `live?cursor=${encodeURIComponent(cursor)}`, received, badge);
    startClocks();
  }

  const top = el("header.line.top", el("h1", "Agent runs"), tabs.nav, count, live, themeButton());
  const loss =
    lost &&
    el("div.notice.warn", `${plural(lost, "span")} could not be written, and the figures leave them out.`);
  document.getElementById("fallback")?.remove();
  const controls = [bar.element, warning, grep, tabs.options];
  const app = el("div.app", top, loss, controls, charts, heads, nothing, scroller, tabs.panel);
  document.body.prepend(app);
  sortRows();
  render(places.get(listName()));
  addEventListener("keydown", onKey);
  addEventListener("hashchange", followAddress);
  addEventListener("beforeunload", () => {
    notePlaces();
    remember({ ...filter }, { places, closed }, { leaving: true });
  });
  narrow.addEventListener("change", update);
  if (settings.live) watch();
}

// The rows come after this script, so that more can be added to the end of the file.
addEventListener("DOMContentLoaded", openIndex);
