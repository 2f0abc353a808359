// The commands' pages: sorting a table by the heading that is clicked, and being a tab of the index.
import { el } from "../shared/dom.js";
import { moment } from "../shared/format.js";

/**
 * Python gives each figure's number in `data-number`.
 * @param {HTMLTableCellElement} cell @returns {number | string | null} null for an unknown figure
 */
function sortKey(cell) {
  if (cell.dataset.number !== undefined) return Number(cell.dataset.number);
  return cell.classList.contains("muted") ? null : (cell.textContent ?? "");
}

/** @type {any} */
const keeper = window.frameElement ? parent : window; // The index outlasts a refresh of its tab.
/** Each sorted table's heading, and whether it descends. @type {Map<string, [string, boolean]>} */
const sorts = (keeper.tableSorts ??= new Map());

/** @param {HTMLTableElement} table */
const tableName = (table) =>
  `${location.pathname} ${table.closest("section")?.querySelector("h2")?.textContent}`;

/** @param {HTMLTableElement} table @param {HTMLTableCellElement} heading @param {boolean} descending */
function sortBy(table, heading, descending) {
  sorts.set(tableName(table), [heading.textContent, descending]);
  for (const each of table.querySelectorAll("th")) each.ariaSort = null;
  heading.ariaSort = descending ? "descending" : "ascending";
  const rows = [...table.tBodies[0].rows].map((row) => ({ row, key: sortKey(row.cells[heading.cellIndex]) }));
  rows.sort(({ key: a }, { key: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    const areNumbers = typeof a === "number" && typeof b === "number";
    const order = areNumbers ? a - b : `${a}`.localeCompare(`${b}`, undefined, { numeric: true });
    return descending ? -order : order;
  });
  table.tBodies[0].append(...rows.map(({ row }) => row));
}

for (const table of document.querySelectorAll("table")) {
  if (!table.matches(".sortable")) continue;
  const [sortedBy, wasDescending] = sorts.get(tableName(table)) ?? [];
  for (const heading of table.querySelectorAll("th")) {
    const descends = () => (heading.ariaSort ? heading.ariaSort === "ascending" : heading.matches(".number"));
    heading.append(
      el("button", { onclick: () => sortBy(table, heading, descends()) }, ...heading.childNodes),
    );
    if (heading.textContent === sortedBy) sortBy(table, heading, !!wasDescending);
  }
}

// The page states times in UTC, and the index beside it in the reader's zone.
for (const time of document.querySelectorAll("time")) time.textContent = moment(Date.parse(time.dateTime));

// In a tab of the index, a link to a run leaves the frame with the index's filters, and the theme is the index's.
if (window.frameElement) {
  const filters = window.frameElement.getAttribute("data-filters");
  for (const link of document.links) {
    if (link.pathname === location.pathname) continue;
    link.target = "_top";
    if (filters) link.hash += `${link.hash && "&"}${new URLSearchParams({ filters })}`;
  }
  const outer = parent.document.documentElement;
  const copyTheme = () => (document.documentElement.dataset.theme = outer.dataset.theme ?? "");
  new MutationObserver(copyTheme).observe(outer, { attributeFilter: ["data-theme"] });
  copyTheme();
}
