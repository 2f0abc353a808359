// The commands' pages: sorting a table by the heading that is clicked, and being a tab of the index.
import { moment } from "../shared/format.js";

/**
 * Python gives each figure's number in `data-number`.
 * @param {HTMLTableCellElement} cell @returns {number | string | null} null for an unknown figure
 */
function sortKey(cell) {
  if (cell.dataset.number !== undefined) return Number(cell.dataset.number);
  return cell.classList.contains("muted") ? null : (cell.textContent ?? "");
}

/** @param {HTMLTableElement} table @param {HTMLTableCellElement} heading */
function sortBy(table, heading) {
  const before = heading.ariaSort;
  const descending = before ? before === "ascending" : heading.classList.contains("number");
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

for (const table of /** @type {NodeListOf<HTMLTableElement>} */ (
  document.querySelectorAll("table.sortable")
)) {
  for (const heading of table.querySelectorAll("th")) {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    button.addEventListener("click", () => sortBy(table, heading));
    heading.append(button);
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
